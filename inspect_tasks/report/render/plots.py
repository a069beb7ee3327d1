"""Which plots a report has, and the frame that they share."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from inspect_tasks.report.assembly import Report
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.render import charts
from inspect_tasks.report.render.cells import text_of
from inspect_tasks.report.render.scores import with_published_questions
from inspect_tasks.report.render.tables import facts
from inspect_tasks.report.runs import AnyReport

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
_NARROW_INCHES = 4, 2.8

Draw = Callable[..., None]
"""Draws `runs` on a figure, in `percent` or not."""


class Plot(NamedTuple):
    name: str
    title: str
    provenance: list[str]
    """What must be published with it: a line for each run."""
    images: dict[str, bytes]
    """By file format."""
    narrow: bytes
    """An SVG for a phone, with the panels one below the other."""


def draw_plots(report: Report, formats: Sequence[str], percent: bool, for_a_page: bool) -> Iterator[Plot]:
    """A plot of all the runs on the same data, and three more for each MRCR run."""
    colours = _colours(report)

    def plot(name: str, title: str, draw: Draw, runs: Sequence[AnyReport]) -> Plot:
        on_figure = partial(draw, runs=runs, percent=percent)
        return Plot(
            name=name,
            title=title,
            provenance=[_provenance(run) for run in runs],
            images=_images(on_figure, _INCHES, formats),
            narrow=_images(on_figure, _NARROW_INCHES, ["svg"])["svg"] if for_a_page else b"",
        )

    for pool in report.pools():
        scored = {number: run for number, run in pool.items() if run.fields["scored"]}
        if not scored:
            continue
        runs = list(scored.values())
        if runs[0].fields["task"] == "retry":
            solved = partial(charts.solved, colours=colours)
            yield plot(f"solved-{min(pool)}", "Share solved, by attempts and by tokens", solved, runs)
            continue
        curve = partial(charts.score, references=report.references, colours=colours)
        yield plot(f"score-{min(pool)}", "MRCR score against context length", curve, _curves(runs))
        for number, run in scored.items():
            yield plot(f"depth-{number}", "Score by needle depth and length", charts.depth, [run])
            yield plot(f"outcomes-{number}", "Outcomes by length", charts.outcomes, [run])
            yield plot(f"needles-{number}", "Needle asked against needle returned", charts.needles, [run])


def _curves(runs: Sequence[AnyReport]) -> Sequence[AnyReport]:
    """What gets a curve, of runs on the same data: each line of their first table."""
    mrcr_runs = [run for run in runs if isinstance(run, MrcrReport)]
    return with_published_questions(mrcr_runs) or runs


def _colours(report: Report) -> dict[str, int]:
    """The number of each run's colour, by its label. A model has the same in the plots of all data."""
    numbers: dict[tuple[str, int], int] = {}
    colours = {}
    for pool in report.pools():
        runs_of_model: Counter[str] = Counter()
        for run in _curves(list(pool.values())):
            model = run.fields["model"]
            runs_of_model[model] += 1
            colours[run.fields["label"]] = numbers.setdefault((model, runs_of_model[model]), len(numbers))
    return colours


def _images(
    draw: Callable[[Figure], None], inches: tuple[float, float], formats: Sequence[str]
) -> dict[str, bytes]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=inches, layout="constrained")
        draw(figure)
        # Laid out once, not again for each format.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        images = {}
        for format in formats:
            image = io.BytesIO()
            figure.savefig(image, format=format, dpi=130)
            images[format] = image.getvalue()
    return images


def _provenance(run: AnyReport) -> str:
    """A run's facts and warnings on one line."""
    parts = [f"{name}: {value}" for name, value in facts(run.fields).items() if name != "log"]
    parts += [f"{warning['kind']} in {warning['rows']} rows" for warning in run.fields["warnings"]]
    return text_of(f"Run {run.fields['label']}. {'; '.join(parts)}.")
