"""Putting the retry loop and its reward around a task."""

from collections.abc import Sequence
from copy import copy
from importlib.metadata import version

from inspect_ai import Task, task_with
from inspect_ai.log import HeadlineMetric
from inspect_ai.scorer import Scorer
from inspect_ai.util import registry_info
from inspect_ai.viewer import ScoreColorScale, TaskSamplesColumn, TaskSamplesView, ViewerConfig

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.internals.registry import unregistered_copy
from inspect_tasks.internals.scoring import given_score_names
from inspect_tasks.logs.names import NO_RETRY
from inspect_tasks.logs.retry_records import BaseRecord
from inspect_tasks.scorers.reward import retry_reward
from inspect_tasks.scorers.solved import Solved
from inspect_tasks.solvers.attempts.direction import check_the_direction
from inspect_tasks.solvers.attempts.feedback import Feedback
from inspect_tasks.solvers.attempts.graders import Grader
from inspect_tasks.solvers.attempts.limits import Limits
from inspect_tasks.solvers.attempts.replay import step_name
from inspect_tasks.solvers.attempts.settings import Settings
from inspect_tasks.solvers.attempts.solver import retry, retry_base, steps_of

VERSION = 2
_LOOPS = (registry_info(retry).name, registry_info(retry_base).name)


def with_retry(
    task: Task,
    max_attempts: int = 3,
    accept_threshold: float | None = None,
    retry_penalty: float = 1.0,
    feedback: Feedback | None = None,
    score_key: str | None = None,
    mode: str = "feedback",
    verifier: str | Scorer | None = None,
    stop_early: bool = True,
    feedback_from: str | None = None,
    solved: Solved | None = None,
) -> Task:
    """A copy of a task in which the model gets further attempts.

    Args:
        task: The base. It keeps its data, set-up, sandbox, configuration, scorers and metrics.
        max_attempts: Attempts in all.
        accept_threshold: The score from which an attempt is accepted, and counts as solved; by default 1.
        retry_penalty: What each attempt after the first multiplies the reward by, from 0 to 1.
        feedback: A user message, or a function of the state and the list of scores that returns one. The
            default says that the response was incorrect, or under `stop_early=False` asks for a revision.
        score_key: The score that gives the reward: `scorer`, `key` or `scorer.key`. By default, the first.
        mode: `feedback`, or `resample` for independent attempts with no history.
        verifier: What decides to stop, if not that score: another of the base's, or a scorer, also as
            `package/name` or `file.py@name`.
        stop_early: False makes every attempt, and asks for a revision of right answers too.
        feedback_from: `explanation` adds the verifier's explanation to the feedback. `file.py@function`
            names a function that writes it.
        solved: What counts as solved, where a high score does not: values of the deciding score, a bound such
            as `<=0.2`, or a function of the base's scores by name, also as `file.py@function`.
    """
    settings = Settings(
        max_attempts, accept_threshold, feedback, score_key, mode, verifier, stop_early, feedback_from, solved
    )
    return wrap(task, settings, retry_reward(retry_penalty))


def wrap(task: Task, settings: Settings, reward: Scorer, passed_on: Sequence[str] = ()) -> Task:
    """A copy of a task with the loop around its solver and the reward after its scorers.

    `passed_on` names the retry's arguments that went to the base, for the log.
    """
    steps = steps_of(task.solver)
    if not task.scorer:
        raise InputError(f"base={task.name} has no scorer, so nothing could tell whether to try again.")
    if reason := getattr(task.sample_source, NO_RETRY, None):
        raise InputError(f"base={task.name} {reason}")
    if any(step_name(step) in _LOOPS for step in steps):
        raise InputError(f"base={task.name} is itself a retry. Wrap the task inside it instead.")
    names = given_score_names(task)
    grader = Grader(task.scorer, names, reward)
    limits = Limits(copy(task))
    if settings.verifier:
        settings.verifier.check(grader.base)
    have_targets = any(sample.target for sample in task.dataset)
    metadata = next((sample.metadata for sample in task.dataset), None) or {}
    check_the_direction(settings, grader.base, have_targets, metadata, task.name)
    scorers = [registry_info(scorer).name for scorer in task.scorer]
    base = dict(
        BaseRecord(
            base=task.name,
            base_version=task.version,
            scorers=scorers,
            release=version("inspect-tasks"),
            passed_on=list(passed_on),
        )
    )
    return task_with(
        unregistered_copy(task),
        name=f"retry_{task.name.rpartition('/')[2]}",
        version=f"{VERSION}+base.{task.version}",
        solver=retry_base(steps, settings, grader, limits, base=base, **settings.for_the_log()),
        # The base's scorers come first, as react and basic_agent look at the first score only.
        scorer=grader.scorers() if names else list(grader.scorers().values()),
        # Task-level metrics are on the base's scorers already, and must not reach the reward.
        metrics=None,
        headline_metric=HeadlineMetric(scorer="retry_reward", metric="reward"),
        metadata=(task.metadata or {}) | {"retry": base},
        viewer=_retry_view(task.viewer),
        message_limit=None,
        token_limit=None,
        turn_limit=None,
        time_limit=None,
        working_limit=None,
        cost_limit=None,
    )


def _retry_view(base: ViewerConfig | None) -> ViewerConfig | None:
    """The base's view in `inspect view`, if it lists its columns, with the reward and attempts added."""
    view = base.task_samples_view if base else None
    if base is None or not isinstance(view, TaskSamplesView) or view.columns is None:
        return base
    added = [TaskSamplesColumn.score("retry_reward", key) for key in ("reward", "attempts_used")]
    scales = dict(view.score_color_scales or {})
    scales["reward"] = ScoreColorScale(palette="good-high", min=0, max=1)
    view = view.model_copy(update={"columns": view.columns + added, "score_color_scales": scales})
    return base.model_copy(update={"task_samples_view": view})
