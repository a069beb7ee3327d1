"""MRCR's metrics. Each returns a dict, as Inspect puts the package's name before a scalar's label."""

import math
from collections import defaultdict
from statistics import fmean
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Value, metric, stderr

from inspect_tasks.data.bins import BY_LABEL, Bin
from inspect_tasks.data.search import Length
from inspect_tasks.logs.standings import Evidence, rulings
from inspect_tasks.state.running import current_run


@metric
def overall_mean() -> Metric:
    """The mean of all rows. A search has none, as it runs few rows, and stops where the scores fall."""

    def compute(scores: list[SampleScore]) -> Value:
        if _is_search(scores):
            return {"mean": None}
        return {"mean": fmean(each.score.as_float() for each in scores) if scores else math.nan}

    return compute


@metric
def conversation_stderr() -> Metric:
    """The standard error of that mean, with the rows that share their needles as one cluster."""

    def compute(scores: list[SampleScore]) -> Value:
        # The rows of releases up to 0.3.0 have no group.
        unit = "group" if all("group" in _metadata(score) for score in scores) else "conversation"
        units = len({_metadata(score)[unit] for score in scores})
        # One cluster gives no estimate, and Inspect's 0 would claim certainty.
        if _is_search(scores) or (units < 2 and len(scores) != 1):
            return {"stderr": None}
        estimate: Any = stderr(cluster=None if units == len(scores) else unit)
        return {"stderr": float(estimate(scores))}

    return compute


@metric(scores="unreduced")
def doubtful_samples() -> Metric:
    """How many samples are doubtful, if any are. It reads the scores of `outcome`."""

    def compute(scores: list[SampleScore]) -> Value:
        run = [Evidence(str(each.sample_id), _metadata(each), each.score.metadata or {}) for each in scores]
        return {"doubtful": sum(ruling.standing == "doubtful" for ruling in rulings(run)) or None}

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
    """A search's effective lengths in units of 1,024 tokens, which fit the viewer's header.

    It is a search's first metric, and so its headline. That must not fall to a bin's mean.
    """

    def compute(scores: list[SampleScore]) -> Value:
        found: dict[str, int | None] = {}
        for needles, length in _lengths().items():
            bound = "" if length.exact else "≥"
            found[f"{bound}k@{needles}n"] = length.tokens // 1024
        return found or {"k": math.nan if _is_search(scores) else None}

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

    They come from the search itself, as missing rows count and Inspect hides them from metrics.
    """
    run = current_run.get()
    lengths = sorted(run.effective_lengths.items()) if run else []
    return {needles: length for needles, length in lengths if length.decided}


def _is_search(scores: list[SampleScore]) -> bool:
    return any("threshold" in _metadata(score) for score in scores)


def _by_bin(scores: list[SampleScore]) -> list[tuple[Bin, list[SampleScore]]]:
    bins = defaultdict(list)
    for score in scores:
        bins[BY_LABEL[_metadata(score)["bin"]]].append(score)
    return [(bin, bins[bin]) for bin in sorted(bins)]


def _metadata(score: SampleScore) -> dict[str, Any]:
    return score.sample_metadata or {}
