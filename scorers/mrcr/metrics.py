"""MRCR's metrics. Each returns a dict, as Inspect puts the package's name before a scalar's label."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Value, metric, stderr

from inspect_tasks.data.bins import BY_LABEL, Bin
from inspect_tasks.data.search import Length
from inspect_tasks.state.running import current_run


@metric
def conversation_stderr() -> Metric:
    """The standard error, with the rows of one conversation as one cluster."""

    def compute(scores: list[SampleScore]) -> Value:
        conversations = len({_metadata(score)["conversation"] for score in scores})
        if conversations < 2 and len(scores) != 1:
            # One cluster gives no estimate, and Inspect's 0 would claim certainty.
            return {"stderr": None}
        estimate: Any = stderr(cluster=None if conversations == len(scores) else "conversation")
        return {"stderr": float(estimate(scores))}

    return compute


@metric
def effective_context() -> Metric:
    """The effective context length that a search found, in tokens, for each needle count.

    A length that is only a lower bound has a second metric that says so.
    """

    def compute(scores: list[SampleScore]) -> Value:
        found: dict[str, int | None] = {}
        for needles, length in _lengths().items():
            found[f"effective@{needles}n"] = length.tokens
            if not length.exact:
                found[f"at_least@{needles}n"] = 1
        return found or {"effective": None}

    return compute


@metric
def effective_k() -> Metric:
    """A search's effective lengths in units of 1,024 tokens, which fit the viewer's header."""

    def compute(scores: list[SampleScore]) -> Value:
        found: dict[str, int | None] = {}
        for needles, length in _lengths().items():
            bound = "" if length.exact else "≥"
            found[f"{bound}k@{needles}n"] = length.tokens // 1024
        return found or {"k": None}

    return compute


@metric
def bin_means() -> Metric:
    """The mean of each bin that has a scored row, shortest first."""

    def compute(scores: list[SampleScore]) -> Value:
        means = {bin.label: fmean(s.score.as_float() for s in rows) for bin, rows in _by_bin(scores)}
        return means or {"bins": None}

    return compute


@metric
def coverage() -> Metric:
    """The number of scored rows, and how many selected rows each bin's mean lacks, if any."""

    def compute(scores: list[SampleScore]) -> Value:
        lacking = {bin: _metadata(rows[0])["rows_in_bin"] - len(rows) for bin, rows in _by_bin(scores)}
        return {"scored": len(scores)} | {f"lacks@{bin.edge}": n for bin, n in lacking.items() if n > 0}

    return compute


def _lengths() -> dict[int, Length]:
    """A running search's length for each needle count of which it has placed a bin.

    They come from the search itself, as overflows count and Inspect hides them from metrics.
    """
    run = current_run.get()
    lengths = sorted(run.effective_lengths.items()) if run else []
    return {needles: length for needles, length in lengths if length.decided}


def _by_bin(scores: list[SampleScore]) -> list[tuple[Bin, list[SampleScore]]]:
    bins = defaultdict(list)
    for score in scores:
        bins[BY_LABEL[_metadata(score)["bin"]]].append(score)
    return [(bin, bins[bin]) for bin in sorted(bins)]


def _metadata(score: SampleScore) -> dict[str, Any]:
    return score.sample_metadata or {}
