"""Draws the retries' plots."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from inspect_tasks.commands.formats.axes import GREY, add_legend, add_panels, draw_line, label_scores
from inspect_tasks.commands.formats.tables import text_of
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.stats.intervals import estimate
from inspect_tasks.stats.scores import mean_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The labels of more would overlap on a phone.
_MOST_TICKS = 4
_OTHER_CURVES: dict[str, dict[str, Any]] = {
    "majority": {"linestyle": "-.", "marker": "v", "markersize": 4},
    "any solved": {"linestyle": (0, (1, 1)), "marker": "^", "markersize": 4},
}


def draw_solved(figure: "Figure", reports: Sequence[RetryReport], percent: bool) -> None:
    """Draw the share that each retry solved, against attempts and against tokens."""
    by_attempt, by_tokens = add_panels(figure, 2, share_y=True)
    for report in reports:
        numbers = list(report.numbers)
        spent = [attempt["spent"] for attempt in report.attempts]
        _draw_run(by_attempt, numbers, report)
        _draw_run(by_tokens, spent, report)
        for name, words, style in (("elimination", "no repeats", "--"), ("guessing", "with repeats", ":")):
            if report.attempts[0][name] is not None:
                chances = [attempt[name] for attempt in report.attempts]
                by_attempt.plot(numbers, chances, style, color=GREY, label=f"guessing, {words}")
    by_tokens.set_xlabel("mean tokens spent on a sample")
    by_tokens.locator_params("x", nbins=_MOST_TICKS)
    by_attempt.set_xticks(max((report.numbers for report in reports), key=len))
    by_attempt.set_xlabel("attempt")
    label_scores(figure, "share solved, with 95% confidence interval", percent)
    add_legend(figure)


def draw_dollars(figure: "Figure", reports: Sequence[RetryReport], percent: bool) -> None:
    """Draw the share that each retry solved against its dollars. A run of one attempt is a point."""
    (axes,) = add_panels(figure, 1, share_y=True)
    for report in reports:
        _draw_run(axes, [attempt["dollars"] for attempt in report.attempts], report)
    axes.set_xlabel("mean dollars spent on a sample")
    axes.set_xlim(left=0)
    axes.locator_params("x", nbins=_MOST_TICKS)
    label_scores(figure, "share solved, with 95% confidence interval", percent)
    add_legend(figure)


def _draw_run(axes: "Axes", places: Sequence[float | None], report: RetryReport) -> None:
    """Draw a run's curves at these places on the x axis. A place that is not known gets no point."""
    x = list(np.array(places, float))
    points = [estimate(rows) for rows in report.solved]
    warned = [bool(report.warnings)] * len(points)
    draw_line(axes, x=x, points=points, warned=warned, label=report.name, index=report.colour)
    for name, curve in report.other_curves().items():
        shares = np.array([mean_of(rows) for rows in curve], float)
        label = text_of(f"{report.name}: {name}")
        axes.plot(x, shares, color=f"C{report.colour}", label=label, **_OTHER_CURVES[name])
