"""Which plots a report has, and the frame that they share."""

import io
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from inspect_tasks.report.assembly import Report
from inspect_tasks.report.render import charts
from inspect_tasks.report.render.tables import facts, text_of
from inspect_tasks.report.runs import AnyReport, RunReport

# Model names are text, not TeX.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
_WIDTH_INCHES, _PLOT_INCHES, _LINE_INCHES = 10, 3.8, 0.15
_CAPTION_CHARS = 165

Draw = Callable[[SubFigure, Sequence[RunReport[Any]]], None]


class Plot(NamedTuple):
    name: str
    title: str
    images: dict[str, bytes]
    """By file format."""


def draw_plots(report: Report, formats: Sequence[str]) -> Iterator[Plot]:
    pools = defaultdict(list)
    for number, run in enumerate(report.runs, 1):
        if run.fields["scored"]:
            pools[run.pool].append((number, run))
    for members in pools.values():
        first, runs = members[0][0], [run for _, run in members]
        if runs[0].fields["task"] == "retry":
            yield _plot(
                f"solved-{first}", "Share solved, by attempts and by tokens", charts.solved, runs, formats
            )
            continue
        yield _plot(f"score-{first}", "MRCR score against context length", charts.score, runs, formats)
        for number, run in members:
            yield _plot(f"depth-{number}", "Score by needle depth and length", charts.depth, [run], formats)
            yield _plot(f"outcomes-{number}", "Outcomes by length", charts.outcomes, [run], formats)
            yield _plot(
                f"needles-{number}", "Needle asked against needle returned", charts.needles, [run], formats
            )


def _plot(name: str, title: str, draw: Draw, runs: Sequence[AnyReport], formats: Sequence[str]) -> Plot:
    caption = [line for run in runs for line in textwrap.wrap(_caption(run), _CAPTION_CHARS)]
    heights = [_PLOT_INCHES, _LINE_INCHES * (len(caption) + 1)]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(_WIDTH_INCHES, sum(heights)), layout="constrained")
        grid = figure.add_gridspec(2, height_ratios=heights)
        top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        top.suptitle(title, fontweight="bold")
        draw(top, runs)
        bottom.text(0.01, 0.9, "\n".join(caption), va="top", fontsize=7.5, color="#444444")
        # Laid out once, not again for each format.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        images = {}
        for format in formats:
            image = io.BytesIO()
            figure.savefig(image, format=format, dpi=130)
            images[format] = image.getvalue()
    return Plot(name, title, images)


def _caption(run: AnyReport) -> str:
    told = [f"{name}: {value}" for name, value in facts(run.fields).items() if name not in ("model", "log")]
    return text_of(f"Run {run.fields['label']}. {'; '.join(told)}.")
