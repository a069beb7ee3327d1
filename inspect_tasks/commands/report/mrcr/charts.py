"""Draws MRCR's plots."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from inspect_tasks.commands.formats.axes import (
    GREY,
    add_colour_bar,
    add_legend,
    add_panels,
    draw_heat_map,
    draw_line,
    label_scores,
)
from inspect_tasks.commands.formats.tables import text_of
from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.mrcr.official import score_name
from inspect_tasks.commands.report.mrcr.references import Reference
from inspect_tasks.logs.statuses import REFUSALS
from inspect_tasks.mrcr_data.bins import Bin, Cell
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.scorers.mrcr.view import LOOKS
from inspect_tasks.stats.intervals import Estimate
from inspect_tasks.stats.scores import RowScore, mean_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# DeepMind's estimate of the score of a needle picked at random: a wrong one still earns a little.
_CHANCE = {2: 0.51, 4: 0.27, 8: 0.15}
_DEPTH_STEPS = 5
_REFERENCE_MARKERS = "x+12"


def draw_scores(
    figure: "Figure", reports: Sequence[MrcrReport], references: Sequence[Reference], percent: bool
) -> None:
    """Draw each run's score against context length, with chance, and beside official runs the references."""
    cells = [cell for report in reports for cell in report.cells]
    official = {cell.needles for report in reports if not report.unofficial for cell in report.cells}
    references = [reference for reference in references if reference.needles in official]
    is_mixed = any(report.unofficial for report in reports) and bool(official)
    bins = sorted(
        {cell.bin for cell in cells} | {bin for reference in references for bin in reference.scores}
    )
    reference_labels = list(dict.fromkeys(reference.label for reference in references))
    for needles, axes in _panels(figure, cells, share_y=True).items():
        # Side by side, so that the runs' intervals do not hide each other.
        spacing = min(0.06, 0.4 / len(reports))
        for index, report in enumerate(reports):
            x = np.arange(len(bins)) + (index - (len(reports) - 1) / 2) * spacing
            own = report.bins(needles)
            points = [own[bin].estimate if bin in own else Estimate() for bin in bins]
            warned = [bool(report.warnings_in([Cell(needles, bin)])) for bin in bins]
            label = f"{report.name}, official" if is_mixed and not report.unofficial else report.name
            draw_line(axes, x=list(x), points=points, warned=warned, label=label, index=report.colour)
        for reference in references:
            if reference.needles == needles:
                _published_line(axes, reference, bins, index=reference_labels.index(reference.label))
        if needles:
            axes.axhline(
                _CHANCE.get(needles, 1 / needles), color=GREY, linestyle=":", label="chance: a random needle"
            )
        _label_bins(axes, bins)
    label_scores(
        figure,
        f"{score_name([report.unofficial for report in reports])}, with 95% confidence interval",
        percent,
    )
    add_legend(figure)


def draw_depths(figure: "Figure", run: MrcrRun, percent: bool) -> None:
    """Draw a heat map of a run's score, by the needle's depth and the context's length."""
    cells = [cell for cell, rows in run.cells.items() if run.scores(rows)]
    bins = sorted({cell.bin for cell in cells})
    steps = [f"{step / _DEPTH_STEPS:.0%} to {(step + 1) / _DEPTH_STEPS:.0%}" for step in range(_DEPTH_STEPS)]
    for needles, axes in _panels(figure, cells, share_y=True).items():
        scores: defaultdict[tuple[int, int], list[RowScore]] = defaultdict(list)
        for row in run.rows:
            if row.cell.needles == needles and row.cell in cells and row.place.depth is not None:
                step = min(int(row.place.depth * _DEPTH_STEPS), _DEPTH_STEPS - 1)
                scores[step, bins.index(row.cell.bin)] += run.scores([row])
        means = {at: (mean, len(own)) for at, own in scores.items() if (mean := mean_of(own)) is not None}
        image = draw_heat_map(axes, shape=(_DEPTH_STEPS, len(bins)), cells=means, percent=percent)
        axes.set_yticks(range(_DEPTH_STEPS), steps)
        _label_bins(axes, bins)
    figure.axes[0].set_ylabel("depth of the needle, from the start")
    add_colour_bar(figure, image, "score (blank: no rows, or too many unknown)", percent)


def draw_outcomes(figure: "Figure", run: MrcrRun, percent: bool) -> None:
    """Draw the share of each outcome in a run, as a stacked bar for each bin."""
    counts = Counter((sample.row.cell, sample.label) for sample in run.samples if sample.label)
    bins = sorted({cell.bin for cell, _ in counts})
    for needles, axes in _panels(figure, (cell for cell, _ in counts), share_y=True).items():
        stack = np.array([[counts[Cell(needles, bin), name] for bin in bins] for name in LOOKS])
        shares = stack / np.maximum(stack.sum(axis=0), 1)
        tops = shares.cumsum(axis=0)
        for (name, look), share, top in zip(LOOKS.items(), shares, tops, strict=True):
            if share.any():
                axes.bar(range(len(bins)), share, bottom=top - share, color=look.in_a_plot, label=name)
        _label_bins(axes, bins)
    label_scores(figure, "share of samples", percent)
    add_legend(figure)


def draw_needles(figure: "Figure", run: MrcrRun, percent: bool) -> None:
    """Draw a heat map of which needle a run returned, for each needle that was asked for."""
    answered = [sample for sample in run.samples if sample.label and sample.label not in REFUSALS]
    for needles, axes in _panels(figure, (sample.row.cell for sample in run.samples), share_y=False).items():
        pairs = Counter(
            (sample.row.ordinal, sample.outcome.returned)
            for sample in answered
            if sample.row.needles == needles and sample.row.ordinal
        )
        size = max([needles, 1, *(ordinal for pair in pairs for ordinal in pair if ordinal)])
        times_asked = Counter(asked for asked, _ in pairs.elements())
        cells = {}
        for (asked, returned), times in pairs.items():
            # The last column is for the replies that are no needle.
            column = returned - 1 if returned else size
            cells[asked - 1, column] = (times / times_asked[asked], times)
        image = draw_heat_map(axes, shape=(size, size + 1), cells=cells, percent=percent)
        ticks = range(0, size, math.ceil(size / 8))
        labels = [str(tick + 1) for tick in ticks]
        axes.set_xticks([*ticks, size], [*labels, "none"])
        axes.set_yticks(ticks, labels)
        axes.set_xlabel("needle returned")
    figure.axes[0].set_ylabel("needle asked for")
    add_colour_bar(figure, image, "share of the answers to that needle", percent)


def _panels(figure: "Figure", cells: Iterable[Cell], share_y: bool) -> dict[int, "Axes"]:
    """Add a titled panel for each needle count, and return them by that count. 0 stands for not known."""
    counts = sorted({cell.needles for cell in cells}) or [0]
    panels = dict(zip(counts, add_panels(figure, len(counts), share_y), strict=True))
    for count, axes in panels.items():
        axes.set_title(f"{count} needles" if count else "needles not known")
    return panels


def _label_bins(axes: "Axes", bins: list[Bin]) -> None:
    labels = [bin.label for bin in bins]
    if len(bins) > 3:
        axes.set_xticks(range(len(bins)), labels, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(bins)), labels)
    axes.set_xlabel("length of the prompt, in tokens")


def _published_line(axes: "Axes", reference: Reference, bins: list[Bin], index: int) -> None:
    scores = np.array([reference.scores.get(bin) for bin in bins], float)
    marker = _REFERENCE_MARKERS[index % len(_REFERENCE_MARKERS)]
    axes.plot(scores, "--", marker=marker, color=GREY, lw=1, label=f"{text_of(reference.label)} (published)")
