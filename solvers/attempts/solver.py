"""The retry solver: alone, and around a base task's chain."""

from collections.abc import Sequence
from typing import Any, cast

from inspect_ai.agent import Agent
from inspect_ai.solver import Solver, chain, generate
from inspect_ai.solver import solver as register

from inspect_tasks.solvers.attempts.graders import BaseGrader, TaskGrader
from inspect_tasks.solvers.attempts.limits import Limits
from inspect_tasks.solvers.attempts.loop import Loop
from inspect_tasks.solvers.attempts.settings import DEFAULT_FEEDBACK, Feedback, Settings


@register
def retry(
    solver: Solver | Agent | Sequence[Solver] | None = None,
    max_attempts: int = 3,
    accept_threshold: float = 1.0,
    feedback: Feedback = DEFAULT_FEEDBACK,
    score_key: str | None = None,
    mode: str = "feedback",
) -> Solver:
    """Run a solver, grade it with the task's scorers, and on a miss run it again with feedback.

    It applies no penalty, which `retry_reward` does, and Inspect grades the last attempt a second time.
    `with_retry` has neither limit.

    Args:
        solver: What each attempt runs. The default is `generate()`.
        max_attempts: Attempts in all.
        accept_threshold: Stop once the deciding score is at least this.
        feedback: A user message, or a function of the state and the list of scores that returns one.
        score_key: The score that decides: `scorer`, `key` or `scorer.key`. The default is the first scorer.
        mode: `feedback`, or `resample` for independent attempts with no history.
    """
    settings = Settings.parse(max_attempts, accept_threshold, feedback, score_key, mode)
    return Loop(steps_of(solver or generate()), settings, TaskGrader()).as_solver()


@register
def retry_base(solver: list[Solver], grader: BaseGrader, limits: dict[str, Any], **settings: Any) -> Solver:
    """The loop as `with_retry` runs it. Its arguments are plain values so that the log records them."""
    return Loop(solver, Settings(**settings), grader, Limits(**limits)).as_solver()


def steps_of(solver: Solver | Agent | Sequence[Solver]) -> list[Solver]:
    """A chain's steps, nested chains included."""
    return list(cast(Sequence[Solver], chain(solver)))
