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

# Model names are text, not TeX, and stay text that can be searched and edited in an SVG and a PDF.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42, "font.size": 9}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "font.family": "sans-serif"}
_INCHES = 9, 3.8

Draw = Callable[[Figure, Sequence[RunReport[Any]], bool], None]


class Plot(NamedTuple):
    name: str
    title: str
    provenance: list[str]
    """What must be published with it: a line for each run."""
    images: dict[str, bytes]
    """By file format."""


def draw_plots(report: Report, formats: Sequence[str], percent: bool) -> Iterator[Plot]:
    plot = partial(_plot, formats=formats, percent=percent)
    for pool in report.pools():
        scored = {number: run for number, run in pool.items() if run.fields["scored"]}
        if not (runs := list(scored.values())):
            continue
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
    return Plot(name, title, [_provenance(run) for run in runs], images)


def _provenance(run: RunReport[Any]) -> str:
    told = [f"{name}: {value}" for name, value in facts(run.fields).items() if name != "log"]
    told += [f"{warning['kind']} in {warning['rows']} rows" for warning in run.fields["warnings"]]
    return text_of(f"Run {run.fields['label']}. {'; '.join(told)}.")
