"""The scorer that applies a retry's penalty, and its metrics."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from statistics import fmean, stdev
from typing import Any

from inspect_ai.log import transcript
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_tasks.core.arguments import InputError, number
from inspect_tasks.state.retry import History, deciding_score, looping, named_numbers, numbers

logger = logging.getLogger(__name__)


@metric(scores="unreduced")
def retry_means() -> Metric:
    """The mean of each key, the reward's standard error, and the share solved by each attempt.

    It averages each sample's epochs itself, since reducers such as `pass_at` would garble the counts.
    """

    def compute(scores: list[SampleScore]) -> Value:
        columns: defaultdict[str, defaultdict[object, list[float]]] = defaultdict(lambda: defaultdict(list))
        for sample in scores:
            for key, value in (sample.score.as_dict() | _solved(sample.score.metadata or {})).items():
                column = columns[key]
                if isinstance(value, int | float) and not math.isnan(value):
                    column[sample.sample_id].append(value)
        rewards = [fmean(epochs) for epochs in columns["reward"].values()]
        means = {key: fmean(map(fmean, rows.values())) if rows else math.nan for key, rows in columns.items()}
        stderr = stdev(rewards) / math.sqrt(len(rewards)) if len(rewards) > 1 else 0.0
        errors = sum((sample.score.metadata or {}).get("stop") == "error" for sample in scores)
        counts = {"scored": len(rewards)} | ({"errors": errors} if errors else {})
        return {"reward": means["reward"], "stderr": stderr} | means | counts

    return compute


def _solved(metadata: dict[str, Any]) -> dict[str, float]:
    attempts = metadata.get("attempts") or [{"score": None}]
    if attempts[0]["score"] is None:
        return {}
    standing = {k: attempts[:k][-1]["score"] for k in range(1, metadata["max_attempts"] + 1)}
    threshold = metadata["accept_threshold"]
    return {f"solved@{k}": float(score is not None and score >= threshold) for k, score in standing.items()}


@scorer(metrics=[retry_means()])
def retry_reward(retry_penalty: float = 1.0) -> Scorer:
    """The final attempt's deciding score, times the penalty for each attempt after the first.

    List it after the scorers that the `retry` solver grades with.

    Args:
        retry_penalty: From 0 to 1.
    """
    penalty = number("retry_penalty", retry_penalty, 0, 1)
    warned: list[bool] = []

    def warn_once(message: str) -> None:
        if not warned:
            warned.append(True)
            logger.warning(message)

    async def score(state: TaskState, target: Target) -> Score | None:
        if looping.get():
            return None
        history = History.load(state)
        if history is None:
            return _without_loop()
        values = _final_values(state, history)
        _update_final_attempt(history, deciding_score(values, history.score_key), state, warn_once)
        history.attempts[-1].scores = named_numbers(values)
        first, raw = (
            math.nan if a.score is None else a.score for a in (history.attempts[0], history.attempts[-1])
        )
        used = len(history.attempts)
        finals = {"_".join(("final", *path)): value for path, value in numbers(values).items()}
        reward = raw * penalty ** (used - 1)
        return Score(
            value={"reward": reward, "raw_final_score": raw, "attempts_used": used, "first_score": first}
            | finals,
            explanation=f"Attempt {used} of {history.max_attempts} is final. Stop: {history.stop}.",
            metadata={key: value for key, value in asdict(history).items() if key != "final"}
            | {"retry_penalty": penalty},
        )

    return score


def _without_loop() -> Score:
    if transcript().history.find_last(lambda event: event.event == "sample_limit"):
        return Score.unscored(explanation="A limit ended the sample before the retry loop began.")
    raise InputError(
        "The retry loop never ran, so this is not a retry. --solver replaces the loop together with the "
        "base's solver. Leave --solver out, or from Python wrap your solver: retry(my_solver)."
    )


def _final_values(state: TaskState, history: History) -> dict[str, Value | None]:
    """The base's scores as they stand now, which under `inspect score` are new."""
    scores = {name: score.value for name, score in (state.scores or {}).items()}
    rewards = [index for index, name in enumerate(scores, 1) if name.startswith("retry_reward")]
    fresh = list(scores.values())[rewards[-1] :] if rewards else []
    if history.final is None:
        earlier = list(scores)[: rewards[0] - 1] if rewards else list(scores)
        recorded: dict[str, Value | None] = {name: scores[name] for name in earlier}
    else:
        recorded = {name: scores.get(name, value) for name, value in history.final.items()}
    # Appended scores come after the old reward, under numbered names.
    given = [name for name, value in recorded.items() if value is not None]
    return recorded | dict(zip(given, fresh, strict=True)) if len(fresh) == len(given) else recorded


def _update_final_attempt(
    history: History, score: float | None, state: TaskState, warn: Callable[[str], None]
) -> None:
    attempt = history.attempts[-1]
    if history.final is not None and score != attempt.score:
        warn(
            f"The final attempt of sample {state.sample_id} scored {attempt.score} in the retry loop and "
            f"{score} when graded again. The reward uses the latter. The scorer is not deterministic, "
            "has changed, or reads state.messages, which now hold every attempt."
        )
    attempt.score = score
