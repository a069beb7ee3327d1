"""The parts that plots are drawn from. Matplotlib is slow to import, so only its types are named here."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from inspect_tasks.commands.formats.tables import text_of
from inspect_tasks.stats.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GREY = "#555555"

_MOST_WRITTEN_CELLS = 8
_LEAST_INCHES_SIDE_BY_SIDE = 6
_LEGEND_CHARS_PER_INCH = 13
_AXIS_CHARS_PER_INCH = 15
_BAR_SHARE = 0.7
_LEGEND_LINE_INCHES = 0.19
_WARNING_LABEL = "hollow points have a warning"
_RANGE_LABEL = "thick lines are ranges, where too many rows are unknown"
_PERCENT = "{x:.0%}"
_RUN_MARKERS = "os^D"


def add_panels(figure: "Figure", count: int, share_y: bool) -> list["Axes"]:
    """Add axes side by side, or in a narrow figure one below the other."""
    shape = 1, count
    if figure.get_figwidth() < _LEAST_INCHES_SIDE_BY_SIDE:
        shape = count, 1
        figure.set_figheight(figure.get_figheight() * count)
    return list(figure.subplots(*shape, sharey=share_y, squeeze=False).flat)


def label_scores(figure: "Figure", name: str, percent: bool) -> None:
    height = figure.get_figheight() * figure.axes[0].get_position().height
    figure.axes[0].set_ylabel(textwrap.fill(name, round(_AXIS_CHARS_PER_INCH * height)))
    if percent:
        figure.axes[0].yaxis.set_major_formatter(_PERCENT)


def draw_line(
    axes: "Axes",
    x: Sequence[float],
    points: Sequence[Estimate],
    warned: list[bool],
    label: str,
    index: int,
    linestyle: Any = "-",
    marker: str | None = None,
) -> None:
    """Draw a run's means with their intervals. A withheld one is its range, and a warned one is hollow."""
    figures = [(each.mean, each.low, each.high, each.at_least, each.at_most) for each in points]
    mean, low, high, at_least, at_most = np.array(figures, float).T
    # Matplotlib has ten colours, so each ten runs get another marker.
    marker = marker or _RUN_MARKERS[index // 10 % len(_RUN_MARKERS)]
    style: dict[str, Any] = {"marker": marker, "color": f"C{index}"}
    axes.plot(x, mean, ms=4, ls=linestyle, label=text_of(label), **style)
    axes.vlines(x, low, high, color=style["color"], alpha=0.35)
    if not np.isnan(at_least).all():
        axes.vlines(x, at_least, at_most, color=style["color"], linewidth=4)
        axes.plot([], [], "|", ms=9, mew=4, color=GREY, label=_RANGE_LABEL)
    if any(warned):
        axes.plot(x, np.where(warned, mean, np.nan), ms=7, ls="", mfc="white", zorder=3, **style)
        axes.plot([], [], "o", ms=7, mfc="white", color=GREY, label=_WARNING_LABEL)
    axes.set_ylim(-0.02, 1.04)
    axes.grid(axis="y", alpha=0.25)


def draw_heat_map(
    axes: "Axes", shape: tuple[int, int], cells: dict[tuple[int, int], tuple[float, int]], percent: bool
) -> Any:
    """Draw a heat map, and return its image.

    `cells` holds a value and the number of rows behind it, by y and x. Both are written in if there is room.
    """
    grid = np.full(shape, np.nan)
    for (y, x), (value, rows) in cells.items():
        grid[y, x] = value
        if shape[0] <= _MOST_WRITTEN_CELLS:
            text = f"{100 * value:.0f}" if percent else f"{value:.2f}".removeprefix("0")
            colour = "black" if value > 0.45 else "white"
            axes.text(
                x, y, f"{text}\nn={rows}", ha="center", va="center", size=6.5, color=colour, in_layout=False
            )
    return axes.imshow(grid, vmin=0, vmax=1, cmap="viridis", aspect="auto")


def add_colour_bar(figure: "Figure", image: Any, name: str, percent: bool) -> None:
    label = textwrap.fill(name, round(_AXIS_CHARS_PER_INCH * figure.get_figheight() * _BAR_SHARE))
    figure.colorbar(image, ax=figure.axes, label=label, format=_PERCENT if percent else None)


def add_legend(figure: "Figure") -> None:
    """Add one legend below all the panels, and make the figure taller to hold it."""
    # Matplotlib's own search would drop a label that starts with `_`. It calls an unlabelled line `_child0`.
    artists: list[Any] = [artist for axes in figure.axes for artist in (*axes.lines, *axes.containers)]
    by_label = {str(artist.get_label()): artist for artist in artists}
    labels = [label for label in by_label if not label.startswith("_child")]
    # The entries that explain hollow points and ranges come last.
    labels.sort(key=lambda label: label in (_WARNING_LABEL, _RANGE_LABEL))
    handles = [by_label[label] for label in labels]
    line_chars = round(_LEGEND_CHARS_PER_INCH * figure.get_figwidth())
    texts = [textwrap.fill(label, line_chars) for label in labels]
    longest = max(map(len, texts), default=0)
    columns = max(1, line_chars // (longest + 6))
    lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / columns)
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE_INCHES * lines)
    figure.legend(handles, texts, loc="outside lower center", ncols=columns, frameon=False)
