"""Draws the axes of each kind of plot."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from inspect_tasks.core.bounds import ANY_SCORE
from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.report.figures import Interval, MrcrRun
from inspect_tasks.report.logs import outcome_metadata, score_of
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.references import Reference
from inspect_tasks.report.render.cells import text_of
from inspect_tasks.report.render.retries import other_curves
from inspect_tasks.report.render.scores import score_name
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import (
    RowScore,
    RunReport,
    bins_in_order,
    cells_by_bin,
    mean_of,
    shown_mean,
    values_of,
)

# DeepMind's estimate of the score of a needle picked at random: a wrong one still earns a little.
_CHANCE = {2: 0.51, 4: 0.27, 8: 0.15}
_DEPTH_STEPS = 5
_MOST_WRITTEN_CELLS = 8
_LEAST_INCHES_SIDE_BY_SIDE = 6
_LEGEND_CHARS_PER_INCH = 13
_AXIS_CHARS_PER_INCH = 15
_LEGEND_LINE_INCHES = 0.19
_GREY = "#555555"
_WARNING_LABEL = "hollow: has a warning"
_RUN_MARKERS = "os^D"
_REFERENCE_MARKERS = "x+12"
_OTHER_CURVES: dict[str, dict[str, Any]] = {
    "majority": {"linestyle": "-.", "marker": "v", "markersize": 4},
    "any solved": {"linestyle": (0, (1, 1)), "marker": "^", "markersize": 4},
}
_OUTCOME_COLOURS = {
    "exact": "#1b7837",
    "inexact": "#a6dba0",
    "bad_prefix": "#fee090",
    "output_cut": "#fdae61",
    "input_cut": "#9970ab",
    "overflow": "#2166ac",
    "blocked": "#92c5de",
    "wrong_nth": "#d73027",
    "distractor": "#7f1d1d",
    "other": "#999999",
}


def score(
    figure: Figure,
    runs: Sequence[MrcrReport],
    percent: bool,
    references: Sequence[Reference],
    colours: Mapping[str, int],
) -> None:
    """Draw each run's score against context length, with chance, and beside official runs the references."""
    cells = [cell for run in runs for cell in run.fields["cells"]]
    panels = _panels(figure, (cell["needles"] for cell in cells), share_y=True)
    official = {cell["needles"] for run in runs if run.fields["official"] for cell in run.fields["cells"]}
    references = [reference for reference in references if reference.needles in official]
    is_mixed = any(run.unofficial for run in runs) and bool(official)
    measured_bins = [cell["bin"] for cell in cells]
    published_bins = [bin for reference in references for bin in reference.scores]
    bins = bins_in_order(measured_bins + published_bins)
    reference_labels = list(dict.fromkeys(reference.label for reference in references))
    for count, axes in panels.items():
        # Side by side, so that the runs' intervals do not hide each other.
        spacing = min(0.06, 0.4 / len(runs))
        for index, run in enumerate(runs):
            x = np.arange(len(bins)) + (index - (len(runs) - 1) / 2) * spacing
            by_bin = cells_by_bin(run.fields, count)
            points = [by_bin.get(bin) for bin in bins]
            warned = [cell is not None and bool(cell["warnings"]) for cell in points]
            name = run.fields["label"]
            label = f"{name} (official)" if is_mixed and run.fields["official"] else name
            _line(axes, x=list(x), points=points, warned=warned, label=label, index=colours[name])
        for reference in references:
            if reference.needles == count:
                _published_line(axes, reference, bins, index=reference_labels.index(reference.label))
        if count:
            chance = _CHANCE.get(count, 1 / count)
            axes.axhline(chance, color=_GREY, linestyle=":", label="chance: a random needle")
        _label_bins(axes, bins)
    _label_scores(figure, f"{score_name(runs)}, with 95% interval", percent)
    _legend(figure)


def depth(figure: Figure, runs: Sequence[RunReport[MrcrRun]], percent: bool) -> None:
    """Draw a heat map of one run's score, by the needle's depth and the context's length."""
    rows = runs[0].measures["ratio"]
    bins = bins_in_order(row.metadata["bin"] for row in rows)
    panels = _panels(figure, (row.metadata["needles"] for row in rows), share_y=True)
    steps = [f"{step / _DEPTH_STEPS:.0%} to {(step + 1) / _DEPTH_STEPS:.0%}" for step in range(_DEPTH_STEPS)]
    for count, axes in panels.items():
        scores: defaultdict[tuple[int, int], list[RowScore]] = defaultdict(list)
        for row in rows:
            has_result = row.bounds != ANY_SCORE
            if has_result and row.metadata["needles"] == count and row.metadata.get("depth") is not None:
                step = min(int(row.metadata["depth"] * _DEPTH_STEPS), _DEPTH_STEPS - 1)
                scores[step, bins.index(row.metadata["bin"])].append(row)
        cells = {position: (fmean(values_of(own)), len(own)) for position, own in scores.items()}
        image = _heat_map(axes, shape=(_DEPTH_STEPS, len(bins)), cells=cells, percent=percent)
        axes.set_yticks(range(_DEPTH_STEPS), steps)
        _label_bins(axes, bins)
    figure.axes[0].set_ylabel("depth of the needle, from the start")
    _colour_bar(figure, image, "score (blank: no rows)", percent)


def outcomes(figure: Figure, runs: Sequence[RunReport[MrcrRun]], percent: bool) -> None:
    """Draw the share of each outcome in one run, as a stacked bar for each bin."""
    counts = Counter(
        (sample.metadata["needles"], sample.metadata["bin"], score_of("outcome", sample))
        for sample in runs[0].samples
        if score_of("outcome", sample)
    )
    bins = bins_in_order(bin for _, bin, _ in counts)
    panels = _panels(figure, (needles for needles, _, _ in counts), share_y=True)
    for count, axes in panels.items():
        stack = np.array([[counts[count, bin, name] for bin in bins] for name in _OUTCOME_COLOURS])
        shares = stack / np.maximum(stack.sum(axis=0), 1)
        tops = shares.cumsum(axis=0)
        for (name, colour), share, top in zip(_OUTCOME_COLOURS.items(), shares, tops, strict=True):
            if share.any():
                axes.bar(range(len(bins)), share, bottom=top - share, color=colour, label=name)
        _label_bins(axes, bins)
    _label_scores(figure, "share of samples", percent)
    _legend(figure)


def needles(figure: Figure, runs: Sequence[RunReport[MrcrRun]], percent: bool) -> None:
    """Draw a heat map of which needle one run returned, for each needle that was asked for."""
    samples = runs[0].samples
    answered = [
        sample for sample in samples if score_of("outcome", sample) not in (None, "overflow", "blocked")
    ]
    panels = _panels(figure, (sample.metadata["needles"] for sample in samples), share_y=False)
    for count, axes in panels.items():
        pairs = Counter(
            (sample.metadata["ordinal"], outcome_metadata(sample).get("returned"))
            for sample in answered
            if sample.metadata["needles"] == count and sample.metadata.get("ordinal")
        )
        ordinals = [ordinal for pair in pairs for ordinal in pair if ordinal]
        size = max([count, 1, *ordinals])
        times_asked = Counter(asked for asked, _ in pairs.elements())
        cells = {}
        for (asked, returned), times in pairs.items():
            # The last column is for the replies that are no needle.
            column = returned - 1 if returned else size
            cells[asked - 1, column] = (times / times_asked[asked], times)
        image = _heat_map(axes, shape=(size, size + 1), cells=cells, percent=percent)
        ticks = range(0, size, math.ceil(size / 8))
        labels = [str(tick + 1) for tick in ticks]
        axes.set_xticks([*ticks, size], [*labels, "none"])
        axes.set_yticks(ticks, labels)
        axes.set_xlabel("needle returned")
    figure.axes[0].set_ylabel("needle asked for")
    _colour_bar(figure, image, "share of the row (blank: none)", percent)


def solved(figure: Figure, runs: Sequence[RetryReport], percent: bool, colours: Mapping[str, int]) -> None:
    """Draw the share that each retry solved, against attempts and against tokens."""
    by_attempt, by_tokens = _subplots(figure, 2, share_y=True)
    for run in runs:
        label = run.fields["label"]
        index = colours[label]
        attempts = run.fields["attempts"]
        numbers = [attempt["attempt"] for attempt in attempts]
        spent = [attempt["spent"] or 0 for attempt in attempts]
        warned = [bool(run.fields["warnings"])] * len(attempts)
        _line(by_attempt, x=numbers, points=attempts, warned=warned, label=label, index=index)
        _line(by_tokens, x=spent, points=attempts, warned=warned, label=label, index=index)
        for name, curve in other_curves(run).items():
            shares = np.array([mean_of(rows) for rows in curve], float)
            for axes, x in ((by_attempt, numbers), (by_tokens, spent)):
                axes.plot(
                    x, shares, color=f"C{index}", label=text_of(f"{label}: {name}"), **_OTHER_CURVES[name]
                )
        if attempts[0]["elimination"] is not None:
            elimination = np.array([attempt["elimination"] for attempt in attempts], float)
            guessing = np.array([attempt["guessing"] for attempt in attempts], float)
            by_attempt.plot(numbers, elimination, "--", color=_GREY, label="elimination alone")
            by_attempt.plot(numbers, guessing, ":", color=_GREY, label="guessing alone")
    by_tokens.set_xlabel("mean tokens spent on a sample")
    most_attempts = max(len(run.fields["attempts"]) for run in runs)
    by_attempt.set_xticks(range(1, most_attempts + 1))
    by_attempt.set_xlabel("attempt")
    _label_scores(figure, "share solved, with 95% interval", percent)
    _legend(figure)


def _panels(figure: Figure, needle_counts: Iterable[int], share_y: bool) -> dict[int, Axes]:
    """Add a titled panel for each needle count, and return them by that count. 0 stands for not known."""
    counts = sorted(set(needle_counts)) or [0]
    panels = dict(zip(counts, _subplots(figure, len(counts), share_y), strict=True))
    for count, axes in panels.items():
        axes.set_title(f"{count} needles" if count else "needles not known")
    return panels


def _subplots(figure: Figure, count: int, share_y: bool) -> list[Axes]:
    """Add axes side by side, or in a narrow figure one below the other."""
    shape = 1, count
    if figure.get_figwidth() < _LEAST_INCHES_SIDE_BY_SIDE:
        shape = count, 1
        figure.set_figheight(figure.get_figheight() * count)
    return list(figure.subplots(*shape, sharey=share_y, squeeze=False).flat)


def _label_bins(axes: Axes, bins: list[str]) -> None:
    rotation = 45 if len(bins) > 6 else 0
    axes.set_xticks(range(len(bins)), [BY_LABEL[bin].edge for bin in bins], rotation=rotation)
    axes.set_xlabel("tokens, up to")


def _label_scores(figure: Figure, name: str, percent: bool) -> None:
    height = figure.get_figheight() * figure.axes[0].get_position().height
    figure.axes[0].set_ylabel(textwrap.fill(name, round(_AXIS_CHARS_PER_INCH * height)))
    if percent:
        figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1))


def _line(
    axes: Axes,
    x: Sequence[float],
    points: Sequence[Interval | None],
    warned: list[bool],
    label: str,
    index: int,
) -> None:
    """Draw a run's means with their intervals. A missing point leaves a gap, and a warned one is hollow."""

    def series(name: str) -> np.ndarray:
        return np.array([None if point is None else point.get(name) for point in points], float)

    mean = np.array([None if point is None else shown_mean(point) for point in points], float)
    # Matplotlib has ten colours, so each ten runs get another marker.
    marker = _RUN_MARKERS[index // 10 % len(_RUN_MARKERS)]
    style: dict[str, Any] = {"marker": marker, "color": f"C{index}"}
    axes.plot(x, mean, ms=4, label=text_of(label), **style)
    axes.vlines(x, series("low"), series("high"), color=style["color"], alpha=0.35)
    if any(warned):
        axes.plot(x, np.where(warned, mean, np.nan), ms=7, ls="", mfc="white", zorder=3, **style)
        axes.plot([], [], "o", ms=7, mfc="white", color=_GREY, label=_WARNING_LABEL)
    axes.set_ylim(-0.02, 1.04)
    axes.grid(axis="y", alpha=0.25)


def _published_line(axes: Axes, reference: Reference, bins: list[str], index: int) -> None:
    scores = np.array([reference.scores.get(bin) for bin in bins], float)
    marker = _REFERENCE_MARKERS[index % len(_REFERENCE_MARKERS)]
    axes.plot(scores, "--", marker=marker, color=_GREY, lw=1, label=f"{text_of(reference.label)} (published)")


def _heat_map(
    axes: Axes, shape: tuple[int, int], cells: dict[tuple[int, int], tuple[float, int]], percent: bool
) -> Any:
    """Draw a heat map, and return its image.

    `cells` holds a value and the number of rows behind it, by y and x. Both are written in if there is room.
    """
    grid = np.full(shape, np.nan)
    for (y, x), (value, rows) in cells.items():
        grid[y, x] = value
        if shape[0] <= _MOST_WRITTEN_CELLS:
            text = f"{100 * value:.0f}" if percent else f"{value:.2f}".removeprefix("0")
            colour = "black" if value > 0.6 else "white"
            axes.text(
                x, y, f"{text}\nn={rows}", ha="center", va="center", size=6, color=colour, in_layout=False
            )
    return axes.imshow(grid, vmin=0, vmax=1, cmap="viridis", aspect="auto")


def _colour_bar(figure: Figure, image: Any, name: str, percent: bool) -> None:
    figure.colorbar(image, ax=figure.axes, label=name, format=PercentFormatter(1) if percent else None)


def _legend(figure: Figure) -> None:
    """Add one legend below all the panels, and make the figure taller to hold it."""
    # Matplotlib's own search would drop a label that starts with `_`. It calls an unlabelled line `_child0`.
    artists: list[Any] = [artist for axes in figure.axes for artist in (*axes.lines, *axes.containers)]
    by_label = {str(artist.get_label()): artist for artist in artists}
    labels = [label for label in by_label if not label.startswith("_child")]
    # The entry that explains hollow points comes last.
    labels.sort(key=lambda label: label == _WARNING_LABEL)
    handles = [by_label[label] for label in labels]
    line_chars = round(_LEGEND_CHARS_PER_INCH * figure.get_figwidth())
    texts = [textwrap.fill(label, line_chars) for label in labels]
    longest = max(map(len, texts), default=0)
    columns = max(1, line_chars // (longest + 6))
    lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / columns)
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE_INCHES * lines)
    figure.legend(handles, texts, loc="outside lower center", ncols=columns, frameon=False)
