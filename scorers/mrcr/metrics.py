"""MRCR's metrics. Each returns a dict, as Inspect puts the package's name before a scalar's label.

They see every epoch, and average a row's epochs as the report does.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

from inspect_ai.scorer import Metric, SampleScore, Value, metric

from inspect_tasks.logs.mrcr_records import OutcomeRecord, RowRecord
from inspect_tasks.logs.mrcr_rows import MrcrRow, in_means
from inspect_tasks.logs.planning import NO_CELL
from inspect_tasks.logs.statuses import Evidence, decide_statuses, statuses_of
from inspect_tasks.mrcr_data.bins import Cell
from inspect_tasks.mrcr_stopping.metrics import stops_early
from inspect_tasks.scorers.scored_run import ScoredRun, standard_error
from inspect_tasks.stats.scores import RowScore, mean_of, supported_mean, values_of

Key = TypeVar("Key", bound=Hashable)


class _Rows:
    """The rows behind the scores of `ratio` or of `lenient_ratio`."""

    def __init__(self, scores: list[SampleScore]) -> None:
        run = ScoredRun(scores, as_scorer="ratio")
        statuses = statuses_of(run.samples)
        epochs = defaultdict(list)
        for each in statuses:
            epochs[each.sample.id].append(each)
        rows = []
        for id, own in epochs.items():
            record = own[0].sample.row
            rows.append(MrcrRow(id, record.cell, record.group, own, max(run.epochs[id] - len(own), 0)))
        self._without_a_cell = [RowScore("", "")] * run.absent.pop(NO_CELL, 0)
        for name, count in run.absent.items():
            rows += [MrcrRow("", Cell.named(name), "", [], never_ran=1)] * count
        refusals_are_0 = all(each.sample.score() is not None for each in statuses if each.status == "refused")
        self._rows = in_means(rows, refusals_are_0)

    @property
    def all(self) -> list[RowScore]:
        return [row.ratio for row in self._rows] + self._without_a_cell

    def by(self, key: Callable[[Cell], Key]) -> dict[Key, list[RowScore]]:
        """The rows of each bin or needle count, in order.

        Where unknown rows may belong to any, only those are given whose mean stands even with all of them.
        """
        parts = defaultdict(list)
        for row in sorted(self._rows, key=lambda row: (key(row.cell), row.cell)):
            parts[key(row.cell)].append(row.ratio)
        others = self._without_a_cell
        return {
            name: rows for name, rows in parts.items() if not others or mean_of(rows + others) is not None
        }


@metric(scores="unreduced")
def overall_mean() -> Metric:
    """The mean of all rows. A search or a gate has none, as the scores decide where it stops."""

    def compute(scores: list[SampleScore]) -> Value:
        if stops_early(scores):
            return {"mean": None}
        return supported_mean([_Rows(scores).all]).as_metrics("mean")

    return compute


@metric(scores="unreduced")
def conversation_stderr() -> Metric:
    """The standard error of that mean, with the rows that share their needles as one group."""

    def compute(scores: list[SampleScore]) -> Value:
        return {"stderr": None if stops_early(scores) else standard_error(_Rows(scores).all)}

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


@metric(scores="unreduced")
def bin_means() -> Metric:
    """The mean of each bin, shortest first."""

    def compute(scores: list[SampleScore]) -> Value:
        means: dict[str, float | None] = {}
        for bin, rows in _Rows(scores).by(lambda cell: cell.bin).items():
            means |= supported_mean([rows]).as_metrics(bin.label, suffix=f"@{bin.edge}")
        return means or {"bins": None}

    return compute


@metric(scores="unreduced")
def needle_means() -> Metric:
    """The mean of each needle count, as `mean@2n`, where a run has several and did not stop early."""

    def compute(scores: list[SampleScore]) -> Value:
        counts = _Rows(scores).by(lambda cell: cell.needles)
        if len(counts) < 2 or stops_early(scores):
            return {"needles": None}
        means: dict[str, float | None] = {}
        for needles, rows in counts.items():
            means |= supported_mean([rows]).as_metrics(f"mean@{needles}n", suffix=f"@{needles}n")
        return means

    return compute


@metric(scores="unreduced")
def coverage() -> Metric:
    """The number of scored rows, and how many selected rows each bin's mean lacks, if any.

    The rows that a search or a gate did not need are not lacking.
    """

    def compute(scores: list[SampleScore]) -> Value:
        rows = _Rows(scores)
        records = [] if stops_early(scores) else map(RowRecord.of, scores)
        selected = {record.cell.bin: record.rows_in_bin for record in records}
        counts = {"scored": len(values_of(rows.all))}
        for bin, own in rows.by(lambda cell: cell.bin).items():
            if lacking := max(selected.get(bin, 0), len(own)) - len(values_of(own)):
                counts[f"lacks@{bin.edge}"] = lacking
        return counts

    return compute
