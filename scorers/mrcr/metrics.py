"""MRCR's metrics. Each returns a dict, as Inspect puts the package's name before a scalar's label."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Value, metric, stderr

from inspect_tasks.data.bins import BY_LABEL, Bin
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
    """The effective context length that a search found, for each needle count.

    It comes from the search itself, as overflows count and Inspect hides them from metrics. A length that is
    only a lower bound has a second metric that says so, and one for which no bin was placed has none.
    """

    def compute(scores: list[SampleScore]) -> Value:
        run = current_run.get()
        found: dict[str, int | None] = {}
        for needles, length in sorted(run.effective_lengths.items() if run else []):
            if length.decided:
                found[f"effective@{needles}n"] = length.tokens
            if length.decided and not length.exact:
                found[f"at_least@{needles}n"] = 1
        return found or {"effective": None}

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


def _by_bin(scores: list[SampleScore]) -> list[tuple[Bin, list[SampleScore]]]:
    bins = defaultdict(list)
    for score in scores:
        bins[BY_LABEL[_metadata(score)["bin"]]].append(score)
    return [(bin, bins[bin]) for bin in sorted(bins)]


def _metadata(score: SampleScore) -> dict[str, Any]:
    return score.sample_metadata or {}
