"""Draws the axes of each kind of plot."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.report.figures import Interval, MrcrRun, RetryRun
from inspect_tasks.report.logs import outcome_metadata, score_of
from inspect_tasks.report.render.tables import text_of
from inspect_tasks.report.runs import AnyReport, RunReport

# DeepMind's estimate of the score of a needle picked at random: a wrong one still earns a little.
_CHANCE = {2: 0.51, 4: 0.27, 8: 0.15}
_DEPTH_STEPS = 5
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


def score(figure: SubFigure, runs: Sequence[RunReport[MrcrRun]]) -> None:
    cells = [cell for run in runs for cell in run.fields["cells"]]
    bins = _bins(cell["bin"] for cell in cells)
    panels = _panels(figure, (cell["needles"] for cell in cells), share=True)
    for count, axes in panels.items():
        for index, run in enumerate(runs):
            own = {cell["bin"]: cell for cell in run.fields["cells"] if cell["needles"] == count}
            _line(axes, range(len(bins)), [own.get(bin) for bin in bins], run, index)
        if count:
            chance = _CHANCE.get(count, 1 / count)
            axes.axhline(chance, color="#555555", linestyle=":", label="chance: a random needle")
        _label_bins(axes, bins)
    figure.axes[0].set_ylabel("official score, with 95% interval")
    _legend(figure)


def depth(figure: SubFigure, runs: Sequence[RunReport[MrcrRun]]) -> None:
    rows = runs[0].measures["ratio"]
    bins = _bins(row.metadata["bin"] for row in rows)
    for count, axes in _panels(figure, (row.metadata["needles"] for row in rows), share=True).items():
        cells = defaultdict(list)
        for row in rows:
            if row.metadata["needles"] == count and row.metadata.get("depth") is not None:
                step = min(int(row.metadata["depth"] * _DEPTH_STEPS), _DEPTH_STEPS - 1)
                cells[step, bins.index(row.metadata["bin"])].append(row.value)
        image = _heat(axes, (_DEPTH_STEPS, len(bins)), {at: fmean(values) for at, values in cells.items()})
        steps = [
            f"{step / _DEPTH_STEPS:.0%} to {(step + 1) / _DEPTH_STEPS:.0%}" for step in range(_DEPTH_STEPS)
        ]
        axes.set_yticks(range(_DEPTH_STEPS), steps)
        _label_bins(axes, bins)
    figure.axes[0].set_ylabel("depth of the needle, from the start")
    figure.colorbar(image, ax=figure.axes, label="official score (white: no rows)")


def outcomes(figure: SubFigure, runs: Sequence[RunReport[MrcrRun]]) -> None:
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
    figure.axes[0].set_ylabel("share of samples")
    _legend(figure, columns=len(_OUTCOME_COLOURS))


def needles(figure: SubFigure, runs: Sequence[RunReport[MrcrRun]]) -> None:
    samples = [s for s in runs[0].samples if score_of("outcome", s) not in (None, "overflow", "blocked")]
    for count, axes in _panels(figure, (s.metadata["needles"] for s in runs[0].samples), share=False).items():
        pairs = Counter(
            (sample.metadata["ordinal"], outcome_metadata(sample).get("returned"))
            for sample in samples
            if sample.metadata["needles"] == count and sample.metadata.get("ordinal")
        )
        size = max([count, 1, *(number for pair in pairs for number in pair if number)])
        asked = Counter(ordinal for ordinal, _ in pairs.elements())
        cells = {(a - 1, r - 1 if r else size): n / asked[a] for (a, r), n in pairs.items()}
        image = _heat(axes, (size, size + 1), cells)
        names = [str(number) for number in range(1, size + 1)]
        axes.set_xticks(range(size + 1), [*names, "none"])
        axes.set_yticks(range(size), names)
        axes.set_xlabel("needle returned")
    figure.axes[0].set_ylabel("needle asked for")
    figure.colorbar(image, ax=figure.axes, label="share of the row (white: none)")


def solved(figure: SubFigure, runs: Sequence[RunReport[RetryRun]]) -> None:
    axes, by_tokens = figure.subplots(1, 2, sharey=True)
    for index, run in enumerate(runs):
        attempts = run.fields["attempts"]
        numbers = [attempt["attempt"] for attempt in attempts]
        _line(axes, numbers, attempts, run, index)
        _line(by_tokens, [attempt["spent"] or 0 for attempt in attempts], attempts, run, index)
        if attempts[0]["elimination"] is not None:
            levels = np.array([[attempt["elimination"], attempt["guessing"]] for attempt in attempts])
            axes.plot(numbers, levels[:, 0], "--", color="#555555", label="elimination alone")
            axes.plot(numbers, levels[:, 1], ":", color="#555555", label="guessing alone")
    by_tokens.set_xlabel("mean tokens spent on a sample")
    axes.set_xticks(range(1, max(len(run.fields["attempts"]) for run in runs) + 1))
    axes.set(xlabel="attempt", ylabel="share solved, with 95% interval")
    _legend(figure)


def _bins(labels: Iterable[str]) -> list[str]:
    return sorted(set(labels), key=BY_LABEL.__getitem__)


def _panels(figure: SubFigure, counts: Iterable[int], share: bool) -> dict[int, Axes]:
    ordered = sorted(set(counts)) or [0]
    panels = dict(zip(ordered, figure.subplots(1, len(ordered), sharey=share, squeeze=False)[0], strict=True))
    for count, axes in panels.items():
        axes.set_title(f"{count} needles" if count else "needles not known")
    return panels


def _label_bins(axes: Axes, bins: list[str]) -> None:
    axes.set_xticks(range(len(bins)), [BY_LABEL[bin].edge for bin in bins], rotation=45 * (len(bins) > 6))
    axes.set_xlabel("tokens, up to")


def _line(
    axes: Axes, x: Sequence[float], points: Sequence[Interval | None], run: AnyReport, index: int
) -> None:
    """A missing point leaves a gap. The bars show the interval where a point has no neighbour for a band."""
    mean, low, high = (
        np.array([p and p.get(name) for p in points], float) for name in ("mean", "low", "high")
    )
    colour = f"C{index}"
    axes.plot(x, mean, marker="os^D"[index // 10 % 4], ms=4, color=colour, label=text_of(run.fields["label"]))
    axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.vlines(x, low, high, color=colour, alpha=0.3)
    axes.set_ylim(-0.02, 1.02)
    axes.grid(axis="y", alpha=0.25)


def _heat(axes: Axes, shape: tuple[int, int], cells: dict[tuple[int, int], float]) -> Any:
    grid = np.full(shape, np.nan)
    for (y, x), value in cells.items():
        grid[y, x] = value
        colour = "black" if value > 0.6 else "white"
        axes.text(
            x,
            y,
            f"{value:.2f}".removeprefix("0"),
            ha="center",
            va="center",
            size=6.5,
            color=colour,
            in_layout=False,
        )
    return axes.imshow(grid, vmin=0, vmax=1, cmap="viridis", aspect="auto")


def _legend(figure: SubFigure, columns: int = 3) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False)
