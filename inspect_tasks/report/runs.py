"""What the reports on both tasks share: a run's rows, averaged over their epochs."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Generic, NamedTuple, TypeVar

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.data.bins import BY_LABEL, Bin
from inspect_tasks.data.questions import is_published
from inspect_tasks.data.rows import comparable
from inspect_tasks.report.figures import Cell, Interval, MrcrRun, Run, RunWarning
from inspect_tasks.report.logs import Log, score_metadata
from inspect_tasks.report.statistics import Estimate, difference_interval, mean_interval

CellKey = tuple[int, Bin]
"""A cell's needle count and bin."""

Figures = TypeVar("Figures", bound=Run, covariant=True)


class RowScore(NamedTuple):
    """A sample's value, averaged over its epochs, which are not independent."""

    id: str
    fingerprint: str
    """Differs where two logs give one id to different questions."""
    cluster: str
    """Equal for rows that are not independent: MRCR's conversation, or else the row's own id."""
    metadata: dict[str, Any]
    value: float
    dealt_from: str
    """The fingerprint of the row that this one was dealt from."""

    @property
    def key(self) -> tuple[str, str]:
        """The rows of two runs are paired where this is equal."""
        return self.id, self.fingerprint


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


def row_scores(
    samples: Iterable[EvalSampleSummary], value: Callable[[EvalSampleSummary], float | None]
) -> list[RowScore]:
    """Each row's mean `value` over its epochs. An epoch whose value is None or NaN is left out."""
    values = defaultdict(list)
    first_epochs: dict[str, EvalSampleSummary] = {}
    for sample in samples:
        number = value(sample)
        if number is not None and not math.isnan(number):
            values[str(sample.id)].append(number)
            first_epochs.setdefault(str(sample.id), sample)
    return [
        RowScore(
            id=id,
            fingerprint=_fingerprint(sample),
            cluster=mrcr_metadata(sample).get("conversation", id),
            metadata=sample.metadata,
            value=fmean(values[id]),
            dealt_from=_fingerprint(sample, conversation_key="dealt_from"),
        )
        for id, sample in first_epochs.items()
    ]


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


def mean_of(rows: Sequence[RowScore]) -> float | None:
    return fmean(row.value for row in rows) if rows else None


def estimate(rows: Sequence[RowScore]) -> Interval:
    """The mean, and its interval where the values lie within 0 to 1."""
    if not rows or not all(0 <= row.value <= 1 for row in rows):
        return Interval(mean=mean_of(rows), low=None, high=None)
    mean, low, high = mean_interval([row.value for row in rows], [row.cluster for row in rows])
    return Interval(mean=mean, low=low, high=high)


def row_differences(rows: Sequence[RowScore], minus: Sequence[RowScore]) -> list[RowScore]:
    """Each row that both have, with the difference of its two values."""
    others = {row.key: row.value for row in minus}
    return [row._replace(value=row.value - others[row.key]) for row in rows if row.key in others]


def estimate_difference(differences: Sequence[RowScore]) -> Estimate:
    """The mean of one or more rows' differences, with its interval."""
    return difference_interval([row.value for row in differences], [row.cluster for row in differences])


def selected_ids(log: Log) -> set[str]:
    """The rows that the run set out to score, `--limit` applied, whether or not they ran."""
    planned = [id for part in log.parts for id in part.header.eval.dataset.sample_ids or []]
    logged = [sample.id for sample in log.samples]
    ids = {str(id) for id in planned + logged}
    return set(filter(is_published, ids)) if log.published_only else ids


def logged_cells(log: Log) -> dict[CellKey, set[str]]:
    """The rows that MRCR's arguments selected, before `--limit` or a search chose among them."""
    cells: defaultdict[CellKey, set[str]] = defaultdict(set)
    for part in log.parts:
        for cell, members in part.metadata["mrcr"]["cells"].items():
            needles, label = cell.split()
            cells[int(needles), BY_LABEL[label]] |= set(members.split())
    return dict(cells)


def is_finished(sample: EvalSampleSummary) -> bool:
    return sample.error is None and sample.completed


def unfinished_ids(log: Log) -> set[str]:
    """The rows that failed or never ran, in any epoch."""
    epochs = log.header.eval.config.epochs or 1
    finished = Counter(str(sample.id) for sample in log.samples if is_finished(sample))
    return {id for id in selected_ids(log) if finished[id] < epochs}


def failure_warnings(log: Log) -> list[RunWarning]:
    ids = unfinished_ids(log)
    if not ids:
        return []
    message = "These rows failed or never ran. Run them with inspect eval-retry."
    return [RunWarning(kind="failed", rows=len(ids), message=message)]


def data_pool(log: Log, undealt: bool = False) -> str | None:
    """A text that is equal for two runs whose MRCR data can be compared; None for other data.

    With `undealt`, it is that of the rows as they were published.
    """
    origin = comparable(log.metadata.get("mrcr", {}).get("data", {}))
    if undealt:
        origin.pop("deal", None)
    return json.dumps(origin, sort_keys=True) if origin else None


def _fingerprint(sample: EvalSampleSummary, conversation_key: str = "conversation") -> str:
    """What tells two questions with one id apart: for MRCR the conversation and grader, or else the input."""
    metadata = mrcr_metadata(sample)
    if not metadata:
        if isinstance(sample.input, str):
            return json.dumps(sample.input)
        return json.dumps([message.text for message in sample.input])
    # Under `inspect score` and `eval-retry` a row's grader can differ from what the log's version says.
    grader = score_metadata("ratio", sample).get("grader")
    return f"{metadata.get(conversation_key)} {grader}"
