"""Which plots a report has, and the frame that they share."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from inspect_tasks.report.assembly import Report
from inspect_tasks.report.render import charts
from inspect_tasks.report.render.cells import text_of
from inspect_tasks.report.render.tables import facts
from inspect_tasks.report.runs import RunReport

_STYLE: Any = {
    # Model names are text, not TeX, and stay text that can be searched and edited in an SVG and a PDF.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_INCHES = 9, 3.8

Draw = Callable[[Figure, Sequence[Any], bool], None]
"""Draws runs on a figure, in percent or not."""


class Plot(NamedTuple):
    name: str
    title: str
    provenance: list[str]
    """What must be published with it: a line for each run."""
    images: dict[str, bytes]
    """By file format."""


def draw_plots(report: Report, formats: Sequence[str], percent: bool) -> Iterator[Plot]:
    """A plot of all the runs on the same data, and three more for each MRCR run."""
    plot = partial(_plot, formats=formats, percent=percent)
    for pool in report.pools():
        scored = {number: run for number, run in pool.items() if run.fields["scored"]}
        if not scored:
            continue
        runs = list(scored.values())
        if runs[0].fields["task"] == "retry":
            yield plot(f"solved-{min(pool)}", "Share solved, by attempts and by tokens", charts.solved, runs)
            continue
        curve = partial(charts.score, references=report.references)
        yield plot(f"score-{min(pool)}", "MRCR score against context length", curve, runs)
        for number, run in scored.items():
            yield plot(f"depth-{number}", "Score by needle depth and length", charts.depth, [run])
            yield plot(f"outcomes-{number}", "Outcomes by length", charts.outcomes, [run])
            yield plot(f"needles-{number}", "Needle asked against needle returned", charts.needles, [run])


def _plot(
    name: str, title: str, draw: Draw, runs: Sequence[RunReport[Any]], formats: Sequence[str], percent: bool
) -> Plot:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=_INCHES, layout="constrained")
        draw(figure, runs, percent)
        # Laid out once, not again for each format.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        images = {}
        for format in formats:
            image = io.BytesIO()
            figure.savefig(image, format=format, dpi=130)
            images[format] = image.getvalue()
    return Plot(name=name, title=title, provenance=[_provenance(run) for run in runs], images=images)


def _provenance(run: RunReport[Any]) -> str:
    """A run's facts and warnings on one line."""
    parts = [f"{name}: {value}" for name, value in facts(run.fields).items() if name != "log"]
    parts += [f"{warning['kind']} in {warning['rows']} rows" for warning in run.fields["warnings"]]
    return text_of(f"Run {run.fields['label']}. {'; '.join(parts)}.")
