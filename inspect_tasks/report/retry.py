"""The figures of a retry log."""

import json
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import Any, get_args

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.report.logs import Log, reward_metadata
from inspect_tasks.report.runs import (
    Fields,
    RunReport,
    data_pool,
    describe_run,
    estimate,
    mean_of,
    mrcr_metadata,
    row_scores,
)
from inspect_tasks.state.retry import Stop

_OTHER_PENALTIES = (1.0, 0.9, 0.75, 0.5)
_LOOP_SETTINGS = ("mode", "max_attempts", "accept_threshold", "retry_penalty", "score_key")


def retry_report(log: Log) -> RunReport:
    samples = [sample for sample in log.samples if _attempts(sample)]
    loop = {name: reward_metadata(samples[0])[name] for name in _LOOP_SETTINGS} if samples else {}
    numbers, penalty = range(1, loop.get("max_attempts", 0) + 1), loop.get("retry_penalty", 1.0)
    graded = [sample for sample in samples if _attempts(sample)[0]["score"] is not None]
    solved = {k: row_scores(graded, partial(_solved, k)) for k in numbers}
    rewards = {k: row_scores(samples, partial(_reward, penalty, k)) for k in numbers}
    reward = rewards.get(len(numbers), [])

    def level(chance: Callable[[int, int], float], attempts: int) -> float | None:
        options = [_options(sample) for sample in graded]
        return fmean(chance(n, attempts) for n in options) if options and all(options) else None

    def attempt(k: int) -> Fields:
        tokens = [_attempts(sample)[k - 1]["tokens"] for sample in samples if len(_attempts(sample)) >= k]
        return {
            "attempt": k,
            **estimate(solved[k]),
            "elimination": level(lambda options, tries: min(1, tries / options), k),
            "guessing": level(lambda options, tries: 1 - (1 - 1 / options) ** tries, k),
            "made": len(tokens),
            "mean_tokens": round(fmean(tokens)) if tokens else None,
            "tokens": sum(tokens),
        }

    tools = any(reward_metadata(sample)["tools"] for sample in samples)
    feedback = log.header.eval.task_args_passed.get("feedback")
    stops = Counter(reward_metadata(sample)["stop"] for sample in samples)
    fields = describe_run(log, tools, len(reward), loop | {"feedback": feedback}) | {
        **estimate(reward),
        "attempts": [attempt(k) for k in numbers],
        "stops": {stop: stops[stop] for stop in get_args(Stop)},
        **_changes([_attempts(sample) for sample in samples]),
        "rewards": [
            {"penalty": p, "max_attempts": k, "reward": mean_of(row_scores(samples, partial(_reward, p, k)))}
            for p in sorted({penalty, *_OTHER_PENALTIES}, reverse=True)
            for k in numbers
        ],
    }
    measures = {f"solved@{k}": solved[k] for k in numbers}
    if numbers and fields["low"] is not None:
        measures[f"reward, penalty {penalty:g}, {len(numbers)} attempts"] = reward
    data = data_pool(log) or log.header.eval.task_args_passed.get("base_kwargs") or None
    task = log.header.eval.task, log.header.eval.task_version, log.metadata.get("retry")
    pool = json.dumps([*task, data, loop.get("score_key"), loop.get("accept_threshold")], sort_keys=True)
    return RunReport(fields, pool, measures, log.samples)


def _attempts(sample: EvalSampleSummary) -> list[dict[str, Any]]:
    return reward_metadata(sample).get("attempts") or []


def _solved(by: int, sample: EvalSampleSummary) -> float:
    score = _attempts(sample)[:by][-1]["score"]
    return float(score is not None and score >= reward_metadata(sample)["accept_threshold"])


def _reward(penalty: float, max_attempts: int, sample: EvalSampleSummary) -> float | None:
    """The reward had the loop been set so. The model never sees either number, so nothing else changes."""
    made = _attempts(sample)[:max_attempts]
    score: float | None = made[-1]["score"]
    return None if score is None else score * penalty ** (len(made) - 1)


def _options(sample: EvalSampleSummary) -> int:
    return len(sample.choices or []) or mrcr_metadata(sample).get("needles", 0)


def _changes(histories: list[list[dict[str, Any]]]) -> Fields:
    """Of the attempts after the first: how many gave an earlier answer again, or lost on the one before."""
    scores = [pair for history in histories for pair in pairwise(attempt["score"] for attempt in history)]
    answers = [[attempt["answer"].strip() for attempt in history] for history in histories]
    return {
        "retries": len(scores),
        "repeated": sum(len(given) - len(set(given)) for given in answers),
        "worse": sum(after is not None and after < before for before, after in scores),
    }
