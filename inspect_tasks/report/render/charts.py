"""Draws the axes of each kind of plot."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.report.figures import Interval, MrcrRun, RetryRun
from inspect_tasks.report.logs import outcome_metadata, score_of
from inspect_tasks.report.references import Reference
from inspect_tasks.report.render.cells import text_of
from inspect_tasks.report.runs import AnyReport, RunReport

# DeepMind's estimate of the score of a needle picked at random: a wrong one still earns a little.
_CHANCE = {2: 0.51, 4: 0.27, 8: 0.15}
_DEPTH_STEPS = 5
_MOST_WRITTEN_CELLS = 8
_LEGEND_CHARS, _LINE_INCHES = 120, 0.19
_GREY, _WARNED = "#555555", "hollow: has a warning"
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
    figure: Figure, runs: Sequence[RunReport[MrcrRun]], percent: bool, references: Sequence[Reference]
) -> None:
    cells = [cell for run in runs for cell in run.fields["cells"]]
    panels = _panels(figure, (cell["needles"] for cell in cells), share=True)
    references = [reference for reference in references if reference.needles in panels]
    bins = _bins([*(cell["bin"] for cell in cells), *(bin for each in references for bin in each.scores)])
    names = list(dict.fromkeys(reference.label for reference in references))
    for count, axes in panels.items():
        for index, run in enumerate(runs):
            own = {cell["bin"]: cell for cell in run.fields["cells"] if cell["needles"] == count}
            # Side by side, so that the runs' intervals do not hide each other.
            x = np.arange(len(bins)) + (index - (len(runs) - 1) / 2) * min(0.06, 0.4 / len(runs))
            warned = [bin in own and bool(own[bin]["warnings"]) for bin in bins]
            _line(axes, list(x), [own.get(bin) for bin in bins], warned, run, index)
        for label, _, scores in (reference for reference in references if reference.needles == count):
            published, marker = (
                np.array([scores.get(bin) for bin in bins], float),
                "x+12"[names.index(label) % 4],
            )
            axes.plot(
                published, "--", marker=marker, color=_GREY, lw=1, label=f"{text_of(label)} (published)"
            )
        if count:
            axes.axhline(
                _CHANCE.get(count, 1 / count), color=_GREY, linestyle=":", label="chance: a random needle"
            )
        _label_bins(axes, bins)
    official = "score on dealt rows" if runs[0].fields["deal"] is not None else "official score"
    _label_scores(figure.axes[0], f"{official}, with 95% interval", percent)
    _legend(figure)


def depth(figure: Figure, runs: Sequence[RunReport[MrcrRun]], percent: bool) -> None:
    rows = runs[0].measures["ratio"]
    bins = _bins(row.metadata["bin"] for row in rows)
    for count, axes in _panels(figure, (row.metadata["needles"] for row in rows), share=True).items():
        cells = defaultdict(list)
        for row in rows:
            if row.metadata["needles"] == count and row.metadata.get("depth") is not None:
                step = min(int(row.metadata["depth"] * _DEPTH_STEPS), _DEPTH_STEPS - 1)
                cells[step, bins.index(row.metadata["bin"])].append(row.value)
        image = _heat(
            axes,
            (_DEPTH_STEPS, len(bins)),
            {at: (fmean(own), len(own)) for at, own in cells.items()},
            percent,
        )
        steps = [
            f"{step / _DEPTH_STEPS:.0%} to {(step + 1) / _DEPTH_STEPS:.0%}" for step in range(_DEPTH_STEPS)
        ]
        axes.set_yticks(range(_DEPTH_STEPS), steps)
        _label_bins(axes, bins)
    figure.axes[0].set_ylabel("depth of the needle, from the start")
    _colour_bar(figure, image, "score (blank: no rows)", percent)


def outcomes(figure: Figure, runs: Sequence[RunReport[MrcrRun]], percent: bool) -> None:
    samples = [sample for sample in runs[0].samples if score_of("outcome", sample)]
    counts = Counter((s.metadata["needles"], s.metadata["bin"], score_of("outcome", s)) for s in samples)
    bins = _bins(bin for _, bin, _ in counts)
    for count, axes in _panels(figure, (needles for needles, _, _ in counts), share=True).items():
        stack = np.array([[counts[count, bin, name] for bin in bins] for name in _OUTCOME_COLOURS])
        shares = stack / np.maximum(stack.sum(axis=0), 1)
        for (name, colour), share, top in zip(
            _OUTCOME_COLOURS.items(), shares, shares.cumsum(0), strict=True
        ):
            if share.any():
                axes.bar(range(len(bins)), share, bottom=top - share, color=colour, label=name)
        _label_bins(axes, bins)
    _label_scores(figure.axes[0], "share of samples", percent)
    _legend(figure)


def needles(figure: Figure, runs: Sequence[RunReport[MrcrRun]], percent: bool) -> None:
    samples = [s for s in runs[0].samples if score_of("outcome", s) not in (None, "overflow", "blocked")]
    for count, axes in _panels(figure, (s.metadata["needles"] for s in runs[0].samples), share=False).items():
        pairs = Counter(
            (sample.metadata["ordinal"], outcome_metadata(sample).get("returned"))
            for sample in samples
            if sample.metadata["needles"] == count and sample.metadata.get("ordinal")
        )
        size = max([count, 1, *(number for pair in pairs for number in pair if number)])
        asked = Counter(ordinal for ordinal, _ in pairs.elements())
        cells = {(a - 1, r - 1 if r else size): (n / asked[a], n) for (a, r), n in pairs.items()}
        image = _heat(axes, (size, size + 1), cells, percent)
        ticks = range(0, size, math.ceil(size / 8))
        axes.set_xticks([*ticks, size], [*(str(tick + 1) for tick in ticks), "none"])
        axes.set_yticks(ticks, [str(tick + 1) for tick in ticks])
        axes.set_xlabel("needle returned")
    figure.axes[0].set_ylabel("needle asked for")
    _colour_bar(figure, image, "share of the row (blank: none)", percent)


def solved(figure: Figure, runs: Sequence[RunReport[RetryRun]], percent: bool) -> None:
    axes, by_tokens = figure.subplots(1, 2, sharey=True)
    for index, run in enumerate(runs):
        attempts = run.fields["attempts"]
        numbers = [attempt["attempt"] for attempt in attempts]
        warned = [bool(run.fields["warnings"])] * len(attempts)
        _line(axes, numbers, attempts, warned, run, index)
        _line(by_tokens, [attempt["spent"] or 0 for attempt in attempts], attempts, warned, run, index)
        if attempts[0]["elimination"] is not None:
            levels = np.array([[attempt["elimination"], attempt["guessing"]] for attempt in attempts])
            axes.plot(numbers, levels[:, 0], "--", color=_GREY, label="elimination alone")
            axes.plot(numbers, levels[:, 1], ":", color=_GREY, label="guessing alone")
    by_tokens.set_xlabel("mean tokens spent on a sample")
    axes.set_xticks(range(1, max(len(run.fields["attempts"]) for run in runs) + 1))
    axes.set_xlabel("attempt")
    _label_scores(axes, "share solved, with 95% interval", percent)
    _legend(figure)


def _bins(labels: Iterable[str]) -> list[str]:
    return sorted(set(labels), key=BY_LABEL.__getitem__)


def _panels(figure: Figure, counts: Iterable[int], share: bool) -> dict[int, Axes]:
    ordered = sorted(set(counts)) or [0]
    panels = dict(zip(ordered, figure.subplots(1, len(ordered), sharey=share, squeeze=False)[0], strict=True))
    for count, axes in panels.items():
        axes.set_title(f"{count} needles" if count else "needles not known")
    return panels


def _label_bins(axes: Axes, bins: list[str]) -> None:
    axes.set_xticks(range(len(bins)), [BY_LABEL[bin].edge for bin in bins], rotation=45 * (len(bins) > 6))
    axes.set_xlabel("tokens, up to")


def _label_scores(axes: Axes, name: str, percent: bool) -> None:
    axes.set_ylabel(name)
    if percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _line(
    axes: Axes,
    x: Sequence[float],
    points: Sequence[Interval | None],
    warned: list[bool],
    run: AnyReport,
    index: int,
) -> None:
    """A missing point leaves a gap, and one with a warning is hollow."""
    mean, low, high = (
        np.array([p and p.get(name) for p in points], float) for name in ("mean", "low", "high")
    )
    style: dict[str, Any] = {"marker": "os^D"[index // 10 % 4], "color": f"C{index}"}
    axes.plot(x, mean, ms=4, label=text_of(run.fields["label"]), **style)
    axes.vlines(x, low, high, color=style["color"], alpha=0.35)
    if any(warned):
        axes.plot(x, np.where(warned, mean, np.nan), ms=7, ls="", mfc="white", zorder=3, **style)
        axes.plot([], [], "o", ms=7, mfc="white", color=_GREY, label=_WARNED)
    axes.set_ylim(-0.02, 1.04)
    axes.grid(axis="y", alpha=0.25)


def _heat(
    axes: Axes, shape: tuple[int, int], cells: dict[tuple[int, int], tuple[float, int]], percent: bool
) -> Any:
    """Each cell has a value and the number of its rows, which are written into it if there is room."""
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
    """The figure grows to hold it. Matplotlib's own search would drop a label that starts with `_`."""
    artists: list[Any] = [artist for axes in figure.axes for artist in (*axes.lines, *axes.containers)]
    found = {
        str(artist.get_label()): artist
        for artist in artists
        if not str(artist.get_label()).startswith("_child")
    }
    ordered = sorted(found, key=lambda label: label == _WARNED)
    handles, labels = (
        [found[label] for label in ordered],
        [textwrap.fill(label, _LEGEND_CHARS) for label in ordered],
    )
    columns = max(1, _LEGEND_CHARS // (max(map(len, labels), default=0) + 6))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + _LINE_INCHES * lines)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
