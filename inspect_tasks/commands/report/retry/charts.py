"""Draws the retries' plots."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from inspect_tasks.commands.formats.axes import GREY, add_legend, add_panels, draw_line, label_scores
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.retry.methods import NAMES, Method, least_cost
from inspect_tasks.stats.intervals import estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The labels of more would overlap on a phone.
_MOST_TICKS = 4
_STYLES: dict[str, dict[str, Any]] = {
    "any_solved": {"linestyle": (0, (1, 1)), "marker": "^"},
    "majority": {"linestyle": "-.", "marker": "v"},
    "best_of": {"linestyle": "--", "marker": "s"},
    "weighted_vote": {"linestyle": "-", "marker": "D"},
    "until_accepted": {"linestyle": (0, (5, 1, 1, 1, 1, 1)), "marker": "P"},
}


def draw_solved(figure: "Figure", reports: Sequence[RetryReport], percent: bool) -> None:
    """Draw the share that each retry solved, against attempts and against tokens."""
    by_attempt, by_tokens = add_panels(figure, 2, share_y=True)
    for report in reports:
        numbers = list(report.numbers)
        _draw_run(by_attempt, report, lambda method: range(1, len(method.solved) + 1))
        _draw_run(by_tokens, report, lambda method: map(least_cost, method.spent))
        for name, words, style in (("elimination", "no repeats", "--"), ("guessing", "with repeats", ":")):
            if report.attempts[0][name] is not None:
                chances = [attempt[name] for attempt in report.attempts]
                by_attempt.plot(numbers, chances, style, color=GREY, label=f"guessing, {words}")
    by_tokens.set_xlabel("mean tokens spent on a sample")
    by_tokens.locator_params("x", nbins=_MOST_TICKS)
    by_attempt.locator_params("x", integer=True)
    by_attempt.set_xlabel("attempt")
    label_scores(figure, "share solved, with 95% confidence interval", percent)
    add_legend(figure)


def draw_dollars(figure: "Figure", reports: Sequence[RetryReport], percent: bool) -> None:
    """Draw the share that each retry solved against its dollars. A run of one attempt is a point."""
    (axes,) = add_panels(figure, 1, share_y=True)
    for report in reports:
        _draw_run(axes, report, lambda method: map(least_cost, method.dollars))
    axes.set_xlabel("mean dollars spent on a sample")
    axes.set_xlim(left=0)
    axes.ticklabel_format(axis="x", style="plain")
    axes.locator_params("x", nbins=_MOST_TICKS)
    label_scores(figure, "share solved, with 95% confidence interval", percent)
    add_legend(figure)


def _draw_run(axes: "Axes", report: RetryReport, places: Callable[[Method], Iterable[float | None]]) -> None:
    """Draw a run's loop, or each method on its draws. A place on the x axis that is unknown gets no point."""
    for name, method in (report.methods or {"": report.loop}).items():
        if x := list(np.array(list(places(method)), float)):
            points = [estimate(rows) for rows in method.solved]
            label = f"{report.name}: {NAMES[name]}" if name else report.name
            warned = [bool(report.warnings)] * len(x)
            draw_line(axes, x, points, warned, label, report.colour, **_STYLES.get(name, {}))
