"""What the reports on both tasks share: a run's rows, averaged over their epochs."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Generic, NamedTuple, TypeVar

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.core.bounds import ANY_SCORE, Bounds, mean_of_bounds
from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.data.rows import comparable
from inspect_tasks.report.figures import Cell, Interval, MrcrRun, Run
from inspect_tasks.report.logs import Log, score_metadata
from inspect_tasks.report.selected import CellKey
from inspect_tasks.report.statistics import Estimate, difference_bounds, mean_bounds

Figures = TypeVar("Figures", bound=Run, covariant=True)


class RowScore(NamedTuple):
    """A sample's value, averaged over its epochs, which are not independent."""

    id: str
    fingerprint: str | None
    """Differs where two logs give one id to different questions. A row that was not scored has none."""
    cluster: str
    """Equal for rows that are not independent: MRCR's group of needles, or else the row's own id."""
    metadata: dict[str, Any]
    value: float | None
    """What it adds to a mean."""
    bounds: Bounds
    """What it may be in a conclusion."""
    dealt_from: str | None
    """The fingerprint of the row that this one was dealt from."""


@dataclass(frozen=True, kw_only=True)
class RunReport(Generic[Figures]):
    """A run's figures, with the rows behind them, which comparisons and plots need."""

    fields: Figures
    pool: str
    """Equal for runs on the same data, which may be compared."""
    measures: dict[str, list[RowScore]]
    """What may be compared, by name."""
    samples: list[EvalSampleSummary] = field(repr=False)
    published_pool: str | None = None
    """For a dealt run, the pool of runs on the rows as they were published."""


AnyReport = RunReport[Run]


def is_deal_of(dealt: AnyReport, published: AnyReport) -> bool:
    """Whether a run is of the same model as another, on a deal of its rows."""
    return dealt.published_pool == published.pool and dealt.fields["model"] == published.fields["model"]


def unmeasured_row(sample: EvalSampleSummary, cluster_key: str | None) -> RowScore:
    """The row of a retry's sample, still with no value. The retries of earlier releases name no cluster."""
    cluster = sample.metadata.get(cluster_key) if cluster_key else mrcr_metadata(sample).get("group")
    return RowScore(
        id=str(sample.id),
        fingerprint=fingerprint_of(sample),
        cluster=str(sample.id if cluster is None else cluster),
        metadata=sample.metadata,
        value=None,
        bounds=ANY_SCORE,
        dealt_from=None,
    )


def by_cell(rows: list[RowScore]) -> defaultdict[CellKey, list[RowScore]]:
    cells = defaultdict(list)
    for row in rows:
        cells[row.metadata["needles"], BY_LABEL[row.metadata["bin"]]].append(row)
    return cells


def cells_by_bin(run: MrcrRun, needles: int) -> dict[str, Cell]:
    """A run's cells for one needle count, by the label of their bin."""
    return {cell["bin"]: cell for cell in run["cells"] if cell["needles"] == needles}


def bins_in_order(labels: Iterable[str]) -> list[str]:
    """These labels of bins, each once, from the shortest bin to the longest."""
    return sorted(set(labels), key=lambda label: BY_LABEL[label])


def mrcr_metadata(sample: EvalSampleSummary) -> dict[str, Any]:
    """A sample's metadata if it is MRCR's. Another base of a retry may use the same keys otherwise."""
    return sample.metadata if "rows_in_bin" in sample.metadata else {}


def values_of(rows: Iterable[RowScore]) -> list[float]:
    """The values that exist."""
    return [row.value for row in rows if row.value is not None]


def mean_of(rows: Sequence[RowScore]) -> float | None:
    values = values_of(rows)
    return fmean(values) if values else None


def means_by_cell(rows: list[RowScore]) -> dict[CellKey, Bounds]:
    """The least and the most that the mean of each cell's rows can be."""
    return {cell: mean_of_bounds(row.bounds for row in own) for cell, own in by_cell(rows).items()}


def interval_of_mean(rows: Sequence[RowScore]) -> Bounds:
    return mean_bounds([row.bounds for row in rows], [row.cluster for row in rows])


def estimate(rows: Sequence[RowScore]) -> Interval:
    """The mean of the values that exist, and an interval for all rows, where they lie within 0 to 1."""
    values = values_of(rows)
    if not values or not all(0 <= value <= 1 for value in values):
        return Interval(mean=mean_of(rows), low=None, high=None)
    low, high = interval_of_mean(rows)
    return Interval(mean=fmean(values), low=low, high=high)


def shown_mean(figure: Interval) -> float | None:
    """A mean for people; None where it rests on no graded or refused row, and so could be anything."""
    return None if (figure["low"], figure["high"]) == ANY_SCORE else figure["mean"]


def row_differences(rows: Sequence[RowScore], minus: Sequence[RowScore]) -> list[RowScore]:
    """Each row that both have, with the difference of its two values if both exist.

    It is empty unless a row has both values, and each side has a row that is graded or refused.
    """
    others = {row.id: row for row in minus}
    pairs = [(row, others[row.id]) for row in rows if row.id in others and _may_be_same(row, others[row.id])]
    differences = []
    for row, other in pairs:
        value = None if row.value is None or other.value is None else row.value - other.value
        differences.append(row._replace(value=value, bounds=row.bounds.minus(other.bounds)))
    both_have_results = all(any(row.bounds != ANY_SCORE for row in side) for side in zip(*pairs, strict=True))
    return differences if values_of(differences) and both_have_results else []


def estimate_difference(differences: Sequence[RowScore]) -> Estimate:
    """The mean of what `row_differences` gave, with its interval."""
    interval = difference_bounds([row.bounds for row in differences], [row.cluster for row in differences])
    return Estimate(fmean(values_of(differences)), *interval)


def _may_be_same(row: RowScore, other: RowScore) -> bool:
    return row.fingerprint is None or other.fingerprint is None or row.fingerprint == other.fingerprint


def data_pool(log: Log, undealt: bool = False) -> str | None:
    """A text that is equal for two runs whose MRCR data can be compared; None for other data.

    With `undealt`, it is that of the rows as they were published.
    """
    origin = comparable(log.metadata.get("mrcr", {}).get("data", {}))
    if undealt:
        origin.pop("deal", None)
    return json.dumps(origin, sort_keys=True) if origin else None


def fingerprint_of(sample: EvalSampleSummary, conversation_key: str = "conversation") -> str:
    """What tells two questions with one id apart: for MRCR the conversation and grader, or else the input."""
    metadata = mrcr_metadata(sample)
    if not metadata:
        if isinstance(sample.input, str):
            return json.dumps(sample.input)
        return json.dumps([message.text for message in sample.input])
    # Under `inspect score` and `eval-retry` a row's grader can differ from what the log's version says.
    grader = score_metadata("ratio", sample).get("grader")
    return f"{metadata.get(conversation_key)} {grader}"
