"""The retry solver: alone, and around a base task's chain."""

from collections.abc import Sequence
from typing import Any, cast

from inspect_ai.agent import Agent
from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver, chain, generate
from inspect_ai.solver import solver as register

from inspect_tasks.scorers.solved import Solved
from inspect_tasks.solvers.attempts.feedback import Feedback
from inspect_tasks.solvers.attempts.graders import Grader
from inspect_tasks.solvers.attempts.limits import Limits
from inspect_tasks.solvers.attempts.loop import Loop
from inspect_tasks.solvers.attempts.settings import Settings


@register
def retry(
    solver: Solver | Agent | Sequence[Solver] | None = None,
    max_attempts: int = 3,
    accept_threshold: float | None = None,
    feedback: Feedback | None = None,
    score_key: str | None = None,
    mode: str = "feedback",
    verifier: str | Scorer | None = None,
    stop_early: bool = True,
    feedback_from: str | None = None,
    solved: Solved | None = None,
) -> Solver:
    """Run a solver, grade it with the task's scorers, and on a miss run it again with feedback.

    It applies no penalty, which `retry_reward` does, and Inspect grades the last attempt a second time.
    `with_retry` has neither limit.

    `solver` is what each attempt runs, by default `generate()`. The other arguments are `with_retry`'s.
    """
    settings = Settings(
        max_attempts, accept_threshold, feedback, score_key, mode, verifier, stop_early, feedback_from, solved
    )
    steps = steps_of(solver or generate())
    return Loop(steps, settings).as_solver()


@register
def retry_base(
    solver: list[Solver], settings: Settings, grader: Grader, limits: Limits, **logged: Any
) -> Solver:
    """The loop as `with_retry` runs it. `logged` holds its base and settings as plain values, for the log."""
    return Loop(solver, settings, grader, limits).as_solver()


def steps_of(solver: Solver | Agent | Sequence[Solver]) -> list[Solver]:
    """A chain's steps, nested chains included."""
    return list(cast(Sequence[Solver], chain(solver)))
