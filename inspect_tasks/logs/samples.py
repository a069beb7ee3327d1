"""One sample of a log, with its records."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inspect_ai.event import Event
from inspect_ai.log import EvalSampleSummary, read_eval_log_samples_by_id
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score

from inspect_tasks.logs import older
from inspect_tasks.logs.mrcr_records import OutcomeRecord, RatioRecord, ReplyRecord, RowRecord
from inspect_tasks.logs.retry_records import History
from inspect_tasks.model_calls.tokens import prompt_tokens, written_tokens

BULK = {"messages", "events", "events_data", "attachments", "store", "timelines"}
"""The large fields of a sample, which its records do not need."""


@dataclass(frozen=True, eq=False)
class LoggedSample:
    """One epoch of a row."""

    summary: EvalSampleSummary
    location: str = ""
    """The log that holds it."""

    @property
    def id(self) -> str:
        return str(self.summary.id)

    @property
    def key(self) -> tuple[int | str, int]:
        return self.summary.id, self.summary.epoch

    @property
    def is_finished(self) -> bool:
        return self.summary.error is None and self.summary.completed

    @property
    def scores(self) -> dict[str, Score]:
        return self.summary.scores or {}

    @property
    def is_mrcr(self) -> bool:
        """Whether it has a `row`. Another base of a retry may use some of the same names otherwise."""
        return "rows_in_bin" in self.summary.metadata

    @cached_property
    def row(self) -> RowRecord:
        return RowRecord.model_validate(self.summary.metadata)

    @property
    def label(self) -> str | None:
        """The value of its `outcome`, if it has one."""
        return self.scores["outcome"].as_str() if "outcome" in self.scores else None

    @cached_property
    def outcome(self) -> OutcomeRecord:
        return OutcomeRecord(**self._metadata("outcome"))

    @cached_property
    def history(self) -> History | None:
        """A retry's attempts, if it made any."""
        fields = self._metadata("retry_reward")
        return History.from_fields(fields) if fields.get("attempts") else None

    @property
    def has_counts(self) -> bool:
        """Whether its records hold a count of its outputs' tokens."""
        attempts = self.history.attempts if self.history else []
        return bool(self.outcome.tokens_written) or any(attempt.tokens for attempt in attempts)

    @cached_property
    def grader(self) -> str | None:
        return RatioRecord(**self._metadata("ratio")).grader

    def score(self, scorer: str = "ratio") -> float | None:
        """The number that a scorer gave it; None if it left it unscored, which Inspect logs as NaN."""
        value = self.scores[scorer].value if scorer in self.scores else None
        return float(value) if isinstance(value, int | float) and not math.isnan(value) else None

    def fingerprint(self, as_published: bool = False) -> str:
        """What tells two questions with one id apart: MRCR's conversation and grader, or else the input."""
        if self.is_mrcr:
            # Under `inspect score` and `eval-retry` a row's grader can differ from the log's.
            return f"{self.row.dealt_from if as_published else self.row.conversation} {self.grader}"
        given = self.summary.input
        return json.dumps(given if isinstance(given, str) else [message.text for message in given])

    def read_output(self) -> ModelOutput:
        (whole,) = read_eval_log_samples_by_id(self.location, [self.key], exclude_fields=BULK)
        return whole.output

    def read_events(self) -> list[Event]:
        (whole,) = read_eval_log_samples_by_id(self.location, [self.key], exclude_fields=BULK - {"events"})
        return whole.events

    def _metadata(self, scorer: str) -> dict[str, Any]:
        return (self.scores[scorer].metadata if scorer in self.scores else None) or {}


def add_reply(summary: EvalSampleSummary, output: ModelOutput, users_limit: int | None) -> None:
    """Record in a sample's `outcome` whatever it lacks of its output."""
    if outcome := (summary.scores or {}).get("outcome"):
        reply = dict(ReplyRecord.of(output), seconds=older.seconds_of(summary, output))
        outcome.metadata = older.outcome_fields(outcome, output, reply, users_limit)


def usage_of(samples: Sequence[LoggedSample]) -> dict[str, int | None]:
    """Every model's paid tokens. Cached ones are part of the input, and reasoning of the output.

    A count that no reply reported is None.
    """
    usages = [usage for sample in samples for usage in sample.summary.model_usage.values()]
    counted = [usage for usage in usages if usage.total_tokens]
    counts: dict[str, Sequence[int | None]] = {
        "input_tokens": list(map(prompt_tokens, counted)),
        "cached_tokens": [usage.input_tokens_cache_read for usage in counted],
        "output_tokens": list(map(written_tokens, counted)),
        "reasoning_tokens": [usage.reasoning_tokens for usage in counted],
    }
    # Inspect logs no usage for an output from its cache, which does hold the counts.
    if not counted and any(sample.has_counts for sample in samples):
        return dict.fromkeys(counts, 0)
    return {name: sum(filter(None, each)) if set(each) - {None} else None for name, each in counts.items()}


def usage_text(usage: Mapping[str, int | None]) -> str:
    """Those counts in words, apart from any that the server did not report."""
    cached, reasoning = usage["cached_tokens"], usage["reasoning_tokens"]
    from_the_cache = "" if cached is None else f" ({cached:,} of them from the prompt cache)"
    for_reasoning = f" ({reasoning:,} of them reasoning)" if reasoning else ""
    read, written = usage["input_tokens"] or 0, usage["output_tokens"] or 0
    return f"{read:,} input tokens{from_the_cache} and {written:,} output tokens{for_reasoning}"
