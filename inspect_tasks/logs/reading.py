"""Reads a log through Inspect's API, with the latest scores of this package's scorers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import PurePath
from typing import Literal

from inspect_ai.log import (
    EvalLog,
    EvalSpec,
    effective_eval_config,
    effective_generate_config,
    list_eval_logs,
    read_eval_log,
    read_eval_log_sample_summaries,
    read_eval_log_samples_by_id,
)
from inspect_ai.scorer import Score
from inspect_ai.util import EarlyStop

from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.logs import older
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.names import LoggedScorer, our_scorers
from inspect_tasks.logs.run_settings import users_limit
from inspect_tasks.logs.samples import BULK, LoggedSample, add_reply
from inspect_tasks.logs.statuses import SampleStatus, statuses_of


class UnreadableLog(Exception):
    """Why Inspect cannot read a log."""


@dataclass(frozen=True, eq=False)
class Log:
    path: str
    """As the user gave it, or its folder, and with no credentials. The header has the whole location."""
    header: EvalLog
    samples: list[LoggedSample]

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def ids(self) -> set[str]:
        """The rows that have a sample."""
        return {sample.id for sample in self.samples}

    @property
    def planned_ids(self) -> set[str]:
        """The rows that it set out to score or to skip, `--limit` applied. The header lacks a search's."""
        return self.ids.union(map(str, self.header.eval.dataset.sample_ids or []), self.skipped_ids)

    @cached_property
    def skipped_ids(self) -> set[str]:
        """The rows that its `skip` left out."""
        record = RunRecord.of(self.header.eval)
        return {id for ids in record.skipped.values() for id in ids.split()} if record else set()

    @cached_property
    def seed(self) -> int | None:
        return self.header.eval.model_generate_config.merge(self.header.plan.config).seed

    @property
    def early_stops(self) -> list[EarlyStop]:
        """The samples that its task's early stopping skipped."""
        summary = self.header.results and self.header.results.early_stopping
        return summary.early_stops if summary else []

    @property
    def was_resumed(self) -> bool:
        """Whether it holds samples from an earlier try at its task, and is no merged log of shards."""
        began = datetime.fromisoformat(self.header.eval.created)
        starts = [
            datetime.fromisoformat(start) for each in self.samples if (start := each.summary.started_at)
        ]
        return self.header.eval.shards is None and any(start < began for start in starts)

    def is_linked_to(self, other: "Log") -> bool:
        """Whether one of the two logs continues the other."""
        return self._continues(other) or other._continues(self)

    def _continues(self, earlier: "Log") -> bool:
        """Whether its `skip` named another log, or another try at that log's task."""
        record = RunRecord.of(self.header.eval)
        if record and record.continues:
            return earlier.header.eval.task_id in record.continues
        return older.skip_names(self.header.eval, earlier.name, earlier.header.eval.task_id)

    @cached_property
    def statuses(self) -> list[SampleStatus]:
        return statuses_of(self.samples)


@contextmanager
def inspect_reading() -> Iterator[None]:
    """Turn the errors of Inspect's readers, which pass on whatever their file systems raise, into one."""
    try:
        yield
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        first_line = with_public_urls(cause).strip().partition("\n")[0]
        raise UnreadableLog(f"{type(error).__name__}: {first_line[:200]}") from None


def read_header(location: str) -> EvalLog:
    with inspect_reading():
        # Inspect's reader of just a JSON log's header takes memory by the square of the nesting.
        header = read_eval_log(location, header_only=not location.endswith(".json"))
    header.samples = None
    if header.config_updates:
        # A plan's settings win over the model's, so the changes of `inspect ctl config` go into the plan.
        header.eval.config = effective_eval_config(header)
        with_the_plans = header.eval.model_copy(update={"model_generate_config": header.plan.config})
        header.plan.config = effective_generate_config(header.model_copy(update={"eval": with_the_plans}))
    return header


def task_of(spec: EvalSpec) -> Literal["mrcr", "retry"] | None:
    """Which of the two tasks a log is of, if either."""
    scorers = {scorer.name for scorer in our_scorers(spec).values()}
    if "retry_reward" in scorers:
        return "retry"
    return "mrcr" if "ratio" in scorers and RunRecord.of(spec) else None


def read_log(path: str, header: EvalLog) -> Log:
    """Read a log. A search or a gate also gets the results that only its earlier tries in that folder hold.

    `eval-retry` copies only the rows that such a run asks for again, but the others were paid for too.
    """
    samples = {sample.key: sample for sample in _read_samples(header)}
    record = RunRecord.of(header.eval)
    for location in _earlier_tries(header) if record and record.is_adaptive else []:
        with suppress(UnreadableLog):
            earlier = [each for each in _read_samples(read_header(location)) if each.is_finished]
            samples |= {sample.key: sample for sample in earlier if sample.key not in samples}
    return Log(path, header, list(samples.values()))


def _earlier_tries(header: EvalLog) -> list[str]:
    """The logs beside one that have its task's id, and began before it. Their names start with the time."""
    folder, name = os.path.split(header.location)
    with suppress(UnreadableLog), inspect_reading():
        tries = list_eval_logs(folder or ".", recursive=False)
        own = [each.name for each in tries if each.task_id == header.eval.task_id]
        return [location for location in own if PurePath(location).name < name]
    return []


def _read_samples(header: EvalLog) -> list[LoggedSample]:
    """Read a log's summaries, and the rest of a sample only where its summary lacks a part of its records."""
    scorers = our_scorers(header.eval)
    mrcr = RunRecord.of(header.eval)
    limit = users_limit(header.eval, header.plan)
    with inspect_reading():
        summaries = read_eval_log_sample_summaries(header.location)
    for summary in summaries:
        summary.scores = _latest(summary.scores, scorers)
    incomplete = {(each.id, each.epoch): each for each in summaries if _is_incomplete(each.scores or {})}
    with inspect_reading():
        wholes = list(read_eval_log_samples_by_id(header.location, incomplete, exclude_fields=BULK))
    for whole in wholes:
        summary = incomplete[whole.id, whole.epoch]
        summary.scores = _latest(whole.scores, scorers)
        add_reply(summary, whole.output, limit)
    for summary in summaries:
        if mrcr:
            older.complete_row(summary, mrcr.data["source"])
        reward = (summary.scores or {}).get("retry_reward")
        if reward and reward.metadata and reward.metadata.get("attempts"):
            older.complete_history(reward.metadata, summary, header)
    return [LoggedSample(summary, header.location) for summary in summaries]


def _latest(scores: dict[str, Score] | None, scorers: dict[str, LoggedScorer]) -> dict[str, Score]:
    """The last score of each of this package's scorers, under its name."""
    return {scorer.name: scores[name] for name, scorer in scorers.items() if scores and name in scores}


def _is_incomplete(scores: dict[str, Score]) -> bool:
    """Whether a summary lacks its reply, or has a text in place of attempts whose answers are long."""
    outcome, reward = scores.get("outcome"), scores.get("retry_reward")
    if outcome and older.lacks_its_reply(outcome):
        return True
    return reward is not None and isinstance((reward.metadata or {}).get("attempts"), str)
