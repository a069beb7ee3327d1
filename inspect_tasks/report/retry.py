"""The figures of a retry log."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import get_args

from inspect_ai.log import EvalSampleSummary
from pydantic import JsonValue

from inspect_tasks.core.verdicts import server_said
from inspect_tasks.report.figures import AttemptFigures, Changes, RetryRun, Reward, RunWarning
from inspect_tasks.report.logs import Log, output_of, reward_metadata
from inspect_tasks.report.provenance import provenance
from inspect_tasks.report.runs import (
    RowScore,
    RunReport,
    data_pool,
    estimate,
    failure_warnings,
    mean_of,
    mrcr_metadata,
    row_scores,
    selected_ids,
)
from inspect_tasks.report.warnings import as_warnings, warned_rows
from inspect_tasks.solvers.attempts.feedback import DEFAULT_FEEDBACK
from inspect_tasks.state.retry import WARNINGS, History, Stop

_OTHER_PENALTIES = (1.0, 0.9, 0.75, 0.5)


def retry_report(log: Log) -> RunReport[RetryRun]:
    """A retry run's figures."""
    samples = [sample for sample in log.samples if reward_metadata(sample).get("attempts")]
    histories = {
        (sample.id, sample.epoch): History.from_fields(reward_metadata(sample)) for sample in samples
    }
    graded = [
        sample for sample in samples if histories[sample.id, sample.epoch].attempts[0].score is not None
    ]
    loop = next(iter(histories.values()), None)
    numbers = range(1, loop.max_attempts + 1 if loop else 0)
    penalty: float = reward_metadata(samples[0])["retry_penalty"] if samples else 1.0

    def rows(
        measure: Callable[[History], float | None], among: Sequence[EvalSampleSummary]
    ) -> list[RowScore]:
        return row_scores(among, lambda sample: measure(histories[sample.id, sample.epoch]))

    def rewards(penalty: float, max_attempts: int) -> list[RowScore]:
        return rows(partial(History.reward, penalty=penalty, by=max_attempts), samples)

    solved = {k: rows(partial(History.solved, by=k), graded) for k in numbers}
    spent = {k: rows(partial(History.spent, by=k), graded) for k in numbers}
    reward = rewards(penalty, len(numbers))
    options = [len(sample.choices or []) or mrcr_metadata(sample).get("needles", 0) for sample in graded]
    # Chance has these levels only where the loop stops at the right answer.
    by_chance = options if all(options) and loop and loop.stop_early and not loop.verifier else []

    def attempt(k: int) -> AttemptFigures:
        made = [history.attempts[k - 1] for history in histories.values() if len(history.attempts) >= k]
        return AttemptFigures(
            attempt=k,
            **estimate(solved[k]),
            elimination=fmean(min(1, k / n) for n in by_chance) if by_chance else None,
            guessing=fmean(1 - (1 - 1 / n) ** k for n in by_chance) if by_chance else None,
            made=len(made),
            mean_tokens=round(fmean(each.tokens for each in made)) if made else None,
            tokens=sum(each.tokens for each in made),
            feedback_tokens=sum(each.feedback_tokens for each in made),
            spent=mean_of(spent[k]),
        )

    stops = Counter(history.stop for history in histories.values())
    tools = any(history.tools for history in histories.values())
    fields = RetryRun(
        task="retry",
        **provenance(log, tools, _settings(log, loop, penalty)),
        **estimate(reward),
        scored=len(reward),
        selected=len(selected_ids(log)),
        warnings=_warnings(log, histories) + _mrcr_warnings(log) + failure_warnings(log),
        tokens=sum(history.spent(history.max_attempts) for history in histories.values()),
        attempts=[attempt(k) for k in numbers],
        stops={stop: stops[stop] for stop in get_args(Stop)},
        **_changes(list(histories.values())),
        rewards=[
            Reward(penalty=p, max_attempts=k, reward=mean_of(rewards(p, k)))
            for p in sorted({penalty, *_OTHER_PENALTIES}, reverse=True)
            for k in numbers
        ],
    )
    measures = {f"solved@{k}": solved[k] for k in numbers}
    if numbers and fields["low"] is not None:
        measures[f"reward, penalty {penalty:g}, {len(numbers)} attempts"] = reward
    return RunReport(
        fields=fields,
        pool=_pool(log, loop),
        measures=measures,
        samples=log.samples,
        curve=[(spent[k], solved[k]) for k in numbers],
    )


def _settings(log: Log, loop: History | None, penalty: float) -> dict[str, JsonValue]:
    """The loop's settings, as any one sample's history records them."""
    if loop is None:
        return {}
    feedback = loop.feedback
    if not (feedback or loop.feedback_from):
        # A log of version 1 has the feedback only among the task's arguments.
        feedback = log.header.eval.task_args_passed.get("feedback")
    return {
        "mode": loop.mode,
        "max_attempts": loop.max_attempts,
        "accept_threshold": loop.accept_threshold,
        "retry_penalty": penalty,
        "score_key": loop.score_key,
        "feedback": None if loop.feedback == DEFAULT_FEEDBACK else feedback,
        "feedback_from": loop.feedback_from,
        "verifier": loop.verifier,
        "stop_early": None if loop.stop_early else False,
    }


def _pool(log: Log, loop: History | None) -> str:
    """A key that is equal for retries that may be compared."""
    spec = log.header.eval
    data = data_pool(log) or spec.task_args_passed.get("base_kwargs") or None
    deciding = [loop.score_key, loop.accept_threshold] if loop else []
    return json.dumps(
        [spec.task, spec.task_version, log.metadata.get("retry"), data, deciding], sort_keys=True
    )


def _warnings(log: Log, histories: dict[tuple[int | str, int], History]) -> list[RunWarning]:
    """The loop's own warnings."""
    warnings = []
    for kind, message in WARNINGS.items():
        keys = {key for key, history in histories.items() if kind in history.warnings}
        touched = [sample for sample in log.samples if (sample.id, sample.epoch) in keys]
        if not touched:
            continue
        if kind in ("overflow", "blocked"):
            message += server_said(output_of(log, touched[0]).error)
        warnings.append(RunWarning(kind=kind, rows=len({sample.id for sample in touched}), message=message))
    return warnings


def _mrcr_warnings(log: Log) -> list[RunWarning]:
    """MRCR's warnings about the final attempts, but for overflows and blocks, where the loop has its own."""
    warned = warned_rows(log) if "mrcr" in log.metadata else {}
    return as_warnings(log, {kind: ids for kind, ids in warned.items() if kind not in WARNINGS})


def _changes(histories: list[History]) -> Changes:
    """How attempts differ from the one before, and how often a verifier differs from the deciding score."""
    steps = [
        (before.score, after.score, history.accept_threshold)
        for history in histories
        for before, after in pairwise(history.attempts)
    ]
    graded = [
        (before, after, bar) for before, after, bar in steps if before is not None and after is not None
    ]
    answers = [[(each.answer.strip(), each.tool_calls) for each in h.attempts] for h in histories]
    verdicts = [
        (each.verified >= h.accept_threshold, each.score >= h.accept_threshold)
        for h in histories
        for each in h.attempts
        if h.verifier and each.verified is not None and each.score is not None
    ]
    return Changes(
        retries=len(steps),
        repeated=sum(len(given) - len(set(given)) for given in answers),
        worse=sum(after < before for before, after, _ in graded),
        right_to_wrong=sum(after < bar <= before for before, after, bar in graded),
        wrong_to_right=sum(before < bar <= after for before, after, bar in graded),
        verified=len(verdicts),
        false_accepts=verdicts.count((True, False)),
        false_rejects=verdicts.count((False, True)),
    )
