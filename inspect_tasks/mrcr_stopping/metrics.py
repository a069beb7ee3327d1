"""The metrics that put the answer of a search or a gate into its log."""

import math

from inspect_ai.scorer import Metric, SampleScore, Value, metric

from inspect_tasks.logs.mrcr_records import RowRecord
from inspect_tasks.logs.planning import in_progress
from inspect_tasks.mrcr_run.live_run import Answer, current_run


@metric(scores="unreduced")
def effective_context() -> Metric:
    """The usable length that a search found, in tokens, for each needle count.

    A length that is only a lower bound has a second metric that says so.
    """

    def compute(scores: list[SampleScore]) -> Value:
        found: dict[str, int | None] = {}
        for needles, (tokens, is_exact) in _answer().effective_lengths.items():
            found[f"effective@{needles}n"] = tokens
            if not is_exact:
                found[f"at_least@{needles}n"] = 1
        return found or {"effective": None}

    return compute


@metric(scores="unreduced")
def effective_k() -> Metric:
    """A search's usable lengths in units of 1,024 tokens, which fit the viewer's header.

    It is a search's first metric, and so its headline. That must not fall to a bin's mean.
    """

    def compute(scores: list[SampleScore]) -> Value:
        found: dict[str, int | None] = {}
        for needles, (tokens, is_exact) in _answer().effective_lengths.items():
            bound = "" if is_exact else "≥"
            found[f"{bound}k@{needles}n"] = tokens // 1024
        is_a_search = bool(scores) and RowRecord.of(scores[0]).threshold is not None
        return found or {"k": math.nan if is_a_search else None}

    return compute


@metric(scores="unreduced")
def gate_verdict() -> Metric:
    """A gate's verdict, as the name of a metric whose value is 1. Its log's headline is `passed`, 1 or 0."""

    def compute(scores: list[SampleScore]) -> Value:
        if in_progress.get():
            # The progress line would show `undecided`, and keep that after the verdict is known.
            return {"verdict": None}
        if verdict := _answer().verdict:
            return {"passed": int(verdict == "pass"), verdict: 1}
        return {"passed": math.nan if scores and RowRecord.of(scores[0]).gated else None}

    return compute


def stops_early(scores: list[SampleScore]) -> bool:
    """Whether these are the scores of a search or a gate, which chose its rows by them."""
    if not scores:
        return False
    row = RowRecord.of(scores[0])
    return row.threshold is not None or bool(row.gated)


def _answer() -> Answer:
    """What the running task has found. Missing rows count for that, and Inspect hides them from metrics."""
    run = current_run.get()
    return run.answer() if run else Answer()
