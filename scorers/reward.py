"""The scorer that applies a retry's penalty, and its metrics."""

import logging
import math
from contextvars import ContextVar
from dataclasses import asdict, replace
from functools import partial
from typing import Any
from weakref import WeakSet

from inspect_ai.log import transcript
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_tasks.inputs.arguments import InputError, number
from inspect_tasks.internals.scoring import running_scorers
from inspect_tasks.logs.retry_records import History
from inspect_tasks.logs.retry_rows import RetryRows
from inspect_tasks.logs.statuses import statuses_of
from inspect_tasks.scorers.deciding_score import deciding_score, named_numbers, numbers
from inspect_tasks.scorers.scales import on_its_scale
from inspect_tasks.scorers.scored_run import ScoredRun, failed_with_nothing_to_grade, standard_error
from inspect_tasks.scorers.solved import SolvedRule
from inspect_tasks.stats.scores import (
    mean_of,
    supported_mean,
    values_of,
)

looping: ContextVar[bool] = ContextVar("retry_looping", default=False)
"""True inside the loop, where `score(state)` calls the reward scorer before there is a reward."""

running_rule: ContextVar[SolvedRule | None] = ContextVar("retry_solved", default=None)
"""The running sample's `solved`, for a first attempt that a limit ended before the loop could grade it."""

graded_by_the_loop: WeakSet[TaskState] = WeakSet()
"""The running samples whose loop has ended. Under `inspect score`, a sample's state is not among them."""

logger = logging.getLogger(__name__)


@metric(scores="unreduced")
def retry_means() -> Metric:
    """The mean of each key, the reward's standard error, and the share solved by each attempt.

    It averages each sample's epochs itself, since reducers such as `pass_at` would garble the counts.
    """

    def compute(scores: list[SampleScore]) -> Value:
        rows = _rows_of(scores)
        histories = [each.history for each in rows.retried]
        if not histories:
            return {"reward": math.nan, "scored": 0}
        last = histories[0].max_attempts
        rewards = rows.measured(lambda each: each.reward(each.retry_penalty, last), last)
        metrics = supported_mean([rewards]).as_metrics("reward") | {"stderr": standard_error(rewards)}
        values: dict[int, Any] = {
            id(each): sample.scores["retry_reward"].value for sample, each in rows.retried
        }
        for key in dict.fromkeys(key for own in values.values() for key in own if key != "reward"):
            of_the_key = partial(_value_of, values=values, key=key)
            metrics[key] = _or_nan(mean_of(rows.measured(of_the_key, 1 if key == "first_score" else last)))
        for k in range(1, last + 1):
            solved = rows.measured(partial(History.solved, by=k), k)
            metrics |= supported_mean([solved]).as_metrics(f"solved@{k}", suffix=f"@{k}")
        errors = sum(each.stop == "error" for each in histories)
        return metrics | {"scored": len(values_of(rewards)), "errors": errors or None}

    return compute


def _rows_of(scores: list[SampleScore]) -> RetryRows:
    run = ScoredRun(scores, as_scorer="retry_reward")
    is_mrcr = any(sample.is_mrcr for sample in run.samples)
    absent = {f"absent row {number}": 1 for number in range(run.absent.total())}
    # MRCR gives a refusal no score only if the user chose to leave it out.
    return RetryRows(
        run.samples, statuses_of(run.samples) if is_mrcr else [], run.epochs | absent, not is_mrcr
    )


def _value_of(history: History, values: dict[int, dict[str, float]], key: str) -> float | None:
    """One key of the reward that a history belongs to. `values` has each reward by its history's `id`."""
    return values[id(history)].get(key)


@scorer(metrics=[retry_means()])
def retry_reward(retry_penalty: float = 1.0) -> Scorer:
    """The final attempt's deciding score, times the penalty for each attempt after the first.

    List it after the scorers that the `retry` solver grades with. In a run it takes the loop's own grade,
    and under `inspect score` the new one, if the log holds the attempt as the scorers saw it.

    Args:
        retry_penalty: From 0 to 1.
    """
    penalty = number("retry_penalty", retry_penalty, 0, 1)
    warned = False

    def warn_once(message: str) -> None:
        nonlocal warned
        if not warned:
            warned = True
            logger.warning(message)

    async def score(state: TaskState, target: Target) -> Score | None:
        if looping.get():
            return None
        history = History.load(state)
        if history is None:
            return None if failed_with_nothing_to_grade(state) else _without_loop()
        first_attempt_failed = history.final is None and history.stop == "error"
        values = {} if first_attempt_failed else _final_values(state, history)
        if history.final is None:
            history.take_the_bases_score_key(state, values)
        in_the_loop = history.attempts[-1].score
        again = _graded_again(state, history, values)
        # A log lacks the marks on a sample's choices, and its messages hold every attempt.
        is_changed = bool(state.choices) or (history.scorers_read_messages and len(history.attempts) > 1)
        keeps_own_grade = state in graded_by_the_loop or is_changed
        if history.final is not None and again != in_the_loop:
            warn_once(_two_grades(state, in_the_loop, again, keeps_own_grade))
        if history.final is not None and keeps_own_grade:
            values, again = history.final, in_the_loop
        history.attempts[-1].score = again
        history.attempts[-1].scores = named_numbers(values)
        used = len(history.attempts)
        own = {
            "reward": _or_nan(history.reward(penalty, used)),
            "raw_final_score": _or_nan(history.attempts[-1].score),
            "attempts_used": used,
            "first_score": _or_nan(history.attempts[0].score),
        }
        finals = {"_".join(("final", *path)): value for path, value in numbers(values).items()}
        metadata = asdict(replace(history, retry_penalty=penalty))
        del metadata["final"], metadata["rescaled"], metadata["scorers_read_messages"]
        return Score(
            value=own | finals,
            explanation=f"Attempt {used} of {history.max_attempts} is final. Stop: {history.stop}.",
            metadata=metadata,
        )

    return score


def _graded_again(state: TaskState, history: History, values: dict[str, Value | None]) -> float | None:
    """The final attempt's deciding score by these values, which are the base's scores as they stand now."""
    if history.solved_if is None:
        return deciding_score(values, history.score_key)
    rule = running_rule.get() or SolvedRule(history.solved_if)
    if rule.text.endswith("()") and (history.final is not None or rule.function is None):
        # A log holds only the function's name.
        return history.attempts[-1].score
    scores = state.scores or {}
    as_given = {name: scores.get(name) if history.final is None else None for name in values}
    for name, value in values.items():
        if history.final is not None and value is not None:
            as_given[name] = Score(value=history.rescaled.get(name, value))
    return rule.score(as_given, history.score_key)


def _or_nan(score: float | None) -> float:
    return math.nan if score is None else score


def _without_loop() -> Score:
    """No reward if a limit came before the loop. Otherwise the loop was replaced, which is an error."""
    if transcript().history.find_last(lambda event: event.event == "sample_limit"):
        return Score(
            value={"reward": math.nan}, explanation="A limit ended the sample before the retry loop began."
        )
    raise InputError(
        "The retry loop never ran, so this is not a retry. --solver replaces the loop together with the "
        "base's solver. Leave --solver out, or from Python wrap your solver: retry(my_solver)."
    )


def _final_values(state: TaskState, history: History) -> dict[str, Value | None]:
    """The base's scores as they stand now, on their metrics' scales. Under `inspect score` they are new."""
    scores = state.scores or {}
    names = list(scores)
    reward_places = [at for at, name in enumerate(names) if name.startswith("retry_reward")]
    values: dict[str, Value | None]
    if history.final is None:
        # A limit came before the loop could grade, so Inspect has.
        scorers = running_scorers()
        values = {
            name: on_its_scale(scores[name], scorers[name], state) if name in scorers else scores[name].value
            for name in (names[: reward_places[0]] if reward_places else names)
        }
    else:
        as_given = history.final | history.rescaled
        values = {name: scores[name].value if name in scores else value for name, value in as_given.items()}

    # `inspect score --action append` adds new scores after the old reward. Their names are numbered, such as
    # match1, so only their order tells which of the base's scores each replaces.
    appended = names[reward_places[-1] + 1 :] if reward_places else []
    originals = [name for name, value in values.items() if value is not None]
    if len(appended) == len(originals):
        for original, new in zip(originals, appended, strict=True):
            values[original] = scores[new].value
    # A log does not hold a metric's scale, so only the grade that the loop saw can be put on it.
    for name, given in history.rescaled.items():
        values[name] = history.final[name] if history.final and values[name] == given else None
    return values


def _two_grades(state: TaskState, in_the_loop: float | None, again: float | None, keeps_own: bool) -> str:
    """The warning that a final attempt got two different grades."""
    said = (
        f"The final attempt of sample {state.sample_id} scored {in_the_loop} in the retry loop and "
        f"{again} when graded again."
    )
    if not keeps_own:
        return f"{said} The reward uses the latter. The scorer has changed, or is not deterministic."
    return (
        f"{said} The reward uses the former. A scorer may not be deterministic, and after the loop it finds "
        "every attempt in state.messages, and in a log no marks on state.choices."
    )
