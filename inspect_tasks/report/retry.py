"""The figures of a retry log."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import get_args

from pydantic import JsonValue

from inspect_tasks.core.secrets import without_secrets
from inspect_tasks.report.changes import Revised, changes, revised
from inspect_tasks.report.curves import Curves, Retried, Rows, gain
from inspect_tasks.report.figures import AttemptFigures, RetryRun, Reward, Stopper
from inspect_tasks.report.logs import Log, reward_metadata
from inspect_tasks.report.provenance import provenance
from inspect_tasks.report.retry_rows import missing_rows, retried_samples
from inspect_tasks.report.retry_warnings import retry_warnings
from inspect_tasks.report.runs import (
    RowScore,
    RunReport,
    data_pool,
    estimate,
    mean_of,
    mrcr_metadata,
    values_of,
)
from inspect_tasks.report.selected import selected_ids
from inspect_tasks.solvers.attempts.feedback import DEFAULT_FEEDBACK
from inspect_tasks.state.retry import History, Stop

_OTHER_PENALTIES = (1.0, 0.9, 0.75, 0.5)


@dataclass(frozen=True, kw_only=True)
class RetryReport(RunReport[RetryRun]):
    curves: Curves
    basis: dict[str, JsonValue]
    """What must be equal for two retries to be compared, by name."""
    revised: Revised


def retry_report(log: Log) -> RetryReport:
    """A retry run's figures."""
    samples = retried_samples(log)
    histories = [each.history for each in samples]
    graded = [each for each in samples if each.is_graded]
    rows = Rows(graded, missing_rows(log, samples))
    loop = histories[0] if histories else None
    numbers = range(1, loop.max_attempts + 1 if loop else 0)
    penalty: float = reward_metadata(samples[0].sample)["retry_penalty"] if samples else 1.0

    def rewards(penalty: float, max_attempts: int) -> list[RowScore]:
        return rows.measured(partial(History.reward, penalty=penalty, by=max_attempts))

    reward = rewards(penalty, len(numbers))
    curves = Curves.of(rows, loop) if loop else Curves()
    stopped_by = _stopped_by(histories)
    # Chance has its levels only where the loop stops at the right answer.
    options = _options(graded) if stopped_by == "answer key" else []
    stops = Counter(history.stop for history in histories)
    tools = any(history.tools for history in histories)
    fields = RetryRun(
        task="retry",
        **provenance(log, tools, _settings(log, loop, penalty)),
        **estimate(reward),
        scored=len(values_of(reward)),
        selected=len(selected_ids(log)),
        warnings=retry_warnings(log, samples),
        tokens=sum(history.tokens for history in histories),
        attempts=[_attempt(k, histories, curves, options) for k in numbers],
        gain=gain(curves.solved),
        stopped_by=stopped_by,
        why_no_majority=curves.why_no_majority,
        stops={stop: stops[stop] for stop in get_args(Stop)},
        **changes(histories),
        rewards=[
            Reward(penalty=p, max_attempts=k, reward=mean_of(rewards(p, k)))
            for p in sorted({penalty, *_OTHER_PENALTIES}, reverse=True)
            for k in numbers
        ],
    )
    measures = {f"solved@{k}": solved for k, solved in enumerate(curves.solved, 1)}
    if numbers and fields["low"] is not None:
        measures[f"reward, penalty {penalty:g}, {len(numbers)} attempts"] = reward
    basis = _basis(log, loop)
    return RetryReport(
        fields=fields,
        pool=json.dumps(basis, sort_keys=True),
        measures=measures,
        samples=log.samples,
        curves=curves,
        basis=basis,
        revised=revised(histories),
    )


def _attempt(k: int, histories: Sequence[History], curves: Curves, options: Sequence[int]) -> AttemptFigures:
    """The figures of attempt k. `options` holds how many answers each sample has to choose from."""
    made = [history.attempts[k - 1] for history in histories if len(history.attempts) >= k]
    return AttemptFigures(
        attempt=k,
        **estimate(curves.solved[k - 1]),
        elimination=fmean(min(1, k / n) for n in options) if options else None,
        guessing=fmean(1 - (1 - 1 / n) ** k for n in options) if options else None,
        made=len(made),
        mean_tokens=round(fmean(each.tokens for each in made)) if made else None,
        tokens=sum(each.tokens for each in made),
        feedback_tokens=sum(each.feedback_tokens for each in made),
        spent=mean_of(curves.spent[k - 1]),
        any_solved=mean_of(curves.any_solved[k - 1]),
        majority=mean_of(curves.majority[k - 1]) if curves.majority else None,
    )


def _options(samples: Sequence[Retried]) -> list[int]:
    """The number of choices or needles of each sample; empty unless all have some."""
    graded = [each.sample for each in samples]
    counts = [len(sample.choices or []) or mrcr_metadata(sample).get("needles", 0) for sample in graded]
    return counts if all(counts) else []


def _stopped_by(histories: Sequence[History]) -> Stopper:
    """What stopped the loop. A verifier that is the deciding score by another name is the answer key too."""
    if not histories or not histories[0].stop_early:
        return "nothing"
    verifier = histories[0].verifier
    if verifier is None:
        return "answer key"
    attempts = [attempt for history in histories for attempt in history.attempts]
    score_names = (name for attempt in attempts for name in attempt.scores)
    deciding = histories[0].score_key or next(score_names, "")
    same_name = _last_name(verifier) == _last_name(deciding)
    always_equal = all(attempt.verified in (None, attempt.score) for attempt in attempts)
    return "answer key" if same_name and always_equal else "verifier"


def _last_name(score: str) -> str:
    """A score's name without its package, its file or, for a key, its scorer."""
    return re.split(r"[/@.]", score)[-1]


def _settings(log: Log, loop: History | None, penalty: float) -> dict[str, JsonValue]:
    """The loop's settings, as any one sample's history records them."""
    if loop is None:
        return {}
    feedback = loop.feedback
    feedback_from = loop.feedback_from
    if loop.mode == "resample":
        # Releases up to 0.2.0 logged feedback that was never sent.
        feedback = feedback_from = None
    elif not (feedback or feedback_from):
        # A log of version 1 has the feedback only among the task's arguments.
        feedback = log.header.eval.task_args_passed.get("feedback")
    return {
        "mode": loop.mode,
        "max_attempts": loop.max_attempts,
        "accept_threshold": loop.accept_threshold,
        "retry_penalty": penalty,
        "score_key": loop.score_key,
        "feedback": None if loop.feedback == DEFAULT_FEEDBACK else feedback,
        "feedback_from": feedback_from,
        "verifier": loop.verifier,
        "stop_early": None if loop.stop_early else False,
    }


def _basis(log: Log, loop: History | None) -> dict[str, JsonValue]:
    spec = log.header.eval
    base = log.metadata.get("retry") or {}
    return {
        "task": spec.task,
        "version": spec.task_version,
        "base": base.get("base"),
        "scorers": base.get("scorers"),
        "data": data_pool(log) or without_secrets(spec.task_args_passed).get("base_kwargs") or None,
        "score_key": loop.score_key if loop else None,
        "accept_threshold": loop.accept_threshold if loop else None,
    }
