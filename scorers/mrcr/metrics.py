"""MRCR's metrics. Each returns a dict, as Inspect puts the package's name before a scalar's label."""

import math
from collections import defaultdict
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Value, metric, stderr

from inspect_tasks.logs.mrcr_records import OutcomeRecord, RowRecord
from inspect_tasks.logs.statuses import Evidence, decide_statuses
from inspect_tasks.mrcr_data.bins import Bin, by_needles
from inspect_tasks.mrcr_stopping.metrics import stops_early
from inspect_tasks.scorers.mrcr.metric_rows import rows_by_cell
from inspect_tasks.stats.scores import Mean, RowScore, supported_mean, values_of


@metric
def overall_mean() -> Metric:
    """The mean of all rows. A search or a gate has none, as the scores decide where it stops."""

    def compute(scores: list[SampleScore]) -> Value:
        if stops_early(scores):
            return {"mean": None}
        return _mean_of_all(scores).as_metrics("mean")

    return compute


@metric
def conversation_stderr() -> Metric:
    """The standard error of that mean, with the rows that share their needles as one group."""

    def compute(scores: list[SampleScore]) -> Value:
        groups = [RowRecord.of(each).group for each in scores]
        # One group gives no estimate, and Inspect's 0 would claim certainty.
        if stops_early(scores) or (len(set(groups)) < 2 and len(scores) != 1):
            return {"stderr": None}
        if _mean_of_all(scores).mean is None:
            return {"stderr": math.nan}
        estimate: Any = stderr(cluster=None if len(set(groups)) == len(scores) else "group")
        grouped = [
            each.model_copy(update={"sample_metadata": {"group": group}})
            for each, group in zip(scores, groups, strict=True)
        ]
        return {"stderr": float(estimate(grouped))}

    return compute


@metric(scores="unreduced")
def doubtful_samples() -> Metric:
    """How many samples are doubtful, if any are. It reads the scores of `outcome`."""

    def compute(scores: list[SampleScore]) -> Value:
        run = [
            Evidence(str(each.sample_id), RowRecord.of(each), OutcomeRecord(**each.score.metadata or {}))
            for each in scores
        ]
        return {"doubtful": sum(status == "doubtful" for status, _ in decide_statuses(run)) or None}

    return compute


@metric
def bin_means() -> Metric:
    """The mean of each bin, shortest first."""

    def compute(scores: list[SampleScore]) -> Value:
        means: dict[str, float | None] = {}
        for bin, rows in _by_bin(scores).items():
            means |= supported_mean([rows]).as_metrics(bin.label, suffix=f"@{bin.edge}")
        return means or {"bins": None}

    return compute


@metric
def needle_means() -> Metric:
    """The mean of each needle count, as `mean@2n`, where a run has several and did not stop early."""

    def compute(scores: list[SampleScore]) -> Value:
        counts = by_needles(rows_by_cell(scores))
        if len(counts) < 2 or stops_early(scores):
            return {"needles": None}
        means: dict[str, float | None] = {}
        for needles, bins in counts.items():
            rows = [row for own in bins.values() for row in own]
            means |= supported_mean([rows]).as_metrics(f"mean@{needles}n", suffix=f"@{needles}n")
        return means

    return compute


@metric
def coverage() -> Metric:
    """The number of scored rows, and how many selected rows each bin's mean lacks, if any."""

    def compute(scores: list[SampleScore]) -> Value:
        selected = {row.cell.bin: row.rows_in_bin for row in map(RowRecord.of, scores)}
        lacking = {
            f"lacks@{bin.edge}": selected.get(bin, len(rows)) - len(values_of(rows))
            for bin, rows in _by_bin(scores).items()
        }
        return {"scored": len(scores)} | {name: count for name, count in lacking.items() if count > 0}

    return compute


def _mean_of_all(scores: list[SampleScore]) -> Mean:
    return supported_mean([[row for rows in rows_by_cell(scores).values() for row in rows]])


def _by_bin(scores: list[SampleScore]) -> dict[Bin, list[RowScore]]:
    bins: defaultdict[Bin, list[RowScore]] = defaultdict(list)
    for cell, rows in rows_by_cell(scores).items():
        bins[cell.bin] += rows
    return dict(sorted(bins.items()))
