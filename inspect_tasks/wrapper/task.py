"""Putting the retry loop and its reward around a task."""

from copy import copy
from dataclasses import asdict

from inspect_ai import Task, task_with
from inspect_ai.log import HeadlineMetric
from inspect_ai.util import RegistryInfo, registry_info

from inspect_tasks.core.arguments import InputError
from inspect_tasks.scorers.reward import retry_reward
from inspect_tasks.solvers.attempts.graders import BaseGrader
from inspect_tasks.solvers.attempts.limits import Limits
from inspect_tasks.solvers.attempts.replay import step_name
from inspect_tasks.solvers.attempts.settings import DEFAULT_FEEDBACK, Feedback, Settings
from inspect_tasks.solvers.attempts.solver import retry, retry_base, steps_of
from inspect_tasks.wrapper.view import retry_view

VERSION = 1
_LOOPS = (registry_info(retry).name, registry_info(retry_base).name)


def with_retry(
    task: Task,
    max_attempts: int = 3,
    accept_threshold: float = 1.0,
    retry_penalty: float = 1.0,
    feedback: Feedback = DEFAULT_FEEDBACK,
    score_key: str | None = None,
    mode: str = "feedback",
) -> Task:
    """A copy of a task in which the model gets further attempts.

    Args:
        task: The base. It keeps its data, set-up, sandbox, configuration, scorers and metrics.
        max_attempts: Attempts in all.
        accept_threshold: Stop once the deciding score is at least this.
        retry_penalty: What each attempt after the first multiplies the reward by, from 0 to 1.
        feedback: A user message, or a function of the state and the list of scores that returns one.
        score_key: The score that decides: `scorer`, `key` or `scorer.key`. The default is the first scorer.
        mode: `feedback`, or `resample` for independent attempts with no history.
    """
    settings = Settings.parse(max_attempts, accept_threshold, feedback, score_key, mode)
    reward = retry_reward(retry_penalty)
    steps = steps_of(task.solver)
    if not task.scorer:
        raise InputError(f"base={task.name} has no scorer, so nothing could tell whether to try again.")
    if any(step_name(step) in _LOOPS for step in steps):
        raise InputError(f"base={task.name} is itself a retry. Wrap the task inside it instead.")
    grader = BaseGrader(task.scorer)
    scorers = [registry_info(scorer).name for scorer in task.scorer]
    base = {"base": task.name, "base_version": task.version, "scorers": scorers}
    return task_with(
        _anonymous_copy(task),
        name=f"retry_{task.name.rpartition('/')[2]}",
        version=f"{VERSION}+base.{task.version}",
        solver=retry_base(steps, grader, asdict(Limits.from_task(task)), **vars(settings)),
        # The base's scorers come first, as react and basic_agent look at the first score only.
        scorer=[*grader.scorers(), reward],
        # Task-level metrics are on the base's scorers already, and must not reach the reward.
        metrics=None,
        headline_metric=HeadlineMetric(scorer="retry_reward", metric="reward"),
        metadata=(task.metadata or {}) | {"retry": base},
        viewer=retry_view(task.viewer),
        message_limit=None,
        token_limit=None,
        turn_limit=None,
        time_limit=None,
        working_limit=None,
        cost_limit=None,
    )


def _anonymous_copy(task: Task) -> Task:
    """With the base's registration, `eval-retry` would finish a retry's log with the bare task."""
    anonymous = copy(task)
    for name, value in vars(task).items():
        if isinstance(value, RegistryInfo):
            delattr(anonymous, name)
    return anonymous
