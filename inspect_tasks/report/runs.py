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
from inspect_tasks.data.rows import comparable
from inspect_tasks.report.figures import Interval, Run, RunWarning
from inspect_tasks.report.logs import Log
from inspect_tasks.report.statistics import mean_interval

Place = tuple[int, Bin]
"""A cell's needle count and bin."""

Figures = TypeVar("Figures", bound=Run, covariant=True)


class RowScore(NamedTuple):
    """A sample's value, averaged over its epochs, which are not independent."""

    id: str
    fingerprint: str
    """Differs where two logs give one id to different questions."""
    cluster: str
    metadata: dict[str, Any]
    value: float
    dealt_from: str
    """The fingerprint of the row that this one was dealt from."""


@dataclass(frozen=True)
class RunReport(Generic[Figures]):
    fields: Figures
    pool: str
    """Equal for runs on the same data, which may be compared."""
    measures: dict[str, list[RowScore]]
    """What may be compared, by name."""
    samples: list[EvalSampleSummary] = field(repr=False)
    curve: list[tuple[list[RowScore], list[RowScore]]] = field(default_factory=list)
    """For a retry, each row's tokens and whether it is solved, after each attempt."""
    published_pool: str | None = None
    """For a dealt run, the pool of runs on the rows as they were published."""


AnyReport = RunReport[Run]


def row_scores(
    samples: Iterable[EvalSampleSummary], value: Callable[[EvalSampleSummary], float | None]
) -> list[RowScore]:
    epochs = defaultdict(list)
    first: dict[str, EvalSampleSummary] = {}
    for sample in samples:
        if (number := value(sample)) is not None and not math.isnan(number):
            epochs[str(sample.id)].append(number)
            first.setdefault(str(sample.id), sample)
    return [
        RowScore(
            id,
            _fingerprint(s),
            mrcr_metadata(s).get("conversation", id),
            s.metadata,
            fmean(epochs[id]),
            _fingerprint(s, "dealt_from"),
        )
        for id, s in first.items()
    ]


def by_cell(rows: list[RowScore]) -> defaultdict[Place, list[RowScore]]:
    cells = defaultdict(list)
    for row in rows:
        cells[row.metadata["needles"], BY_LABEL[row.metadata["bin"]]].append(row)
    return cells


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


def selected_ids(log: Log) -> set[str]:
    """The rows that the run set out to score, `--limit` applied, whether or not they ran."""
    planned = [id for part in log.parts for id in part.header.eval.dataset.sample_ids or []]
    return set(map(str, [*planned, *(sample.id for sample in log.samples)]))


def logged_cells(log: Log) -> dict[Place, set[str]]:
    """The rows that MRCR's arguments selected, before `--limit` or a search chose among them."""
    cells: defaultdict[Place, set[str]] = defaultdict(set)
    for part in log.parts:
        for cell, members in part.metadata["mrcr"]["cells"].items():
            needles, label = cell.split()
            cells[int(needles), BY_LABEL[label]] |= set(members.split())
    return dict(cells)


def unfinished_ids(log: Log) -> set[str]:
    """The rows that failed or never ran, in any epoch."""
    finished = Counter(str(sample.id) for sample in log.samples if sample.error is None and sample.completed)
    return {id for id in selected_ids(log) if finished[id] < (log.header.eval.config.epochs or 1)}


def failure_warnings(log: Log) -> list[RunWarning]:
    message = "These rows failed or never ran. Run them with inspect eval-retry."
    return [RunWarning(kind="failed", rows=len(ids), message=message)] if (ids := unfinished_ids(log)) else []


def data_pool(log: Log, undealt: bool = False) -> str | None:
    """MRCR's data, as far as it must be the same for two runs to be compared."""
    origin = comparable(log.metadata.get("mrcr", {}).get("data", {}))
    if undealt:
        origin.pop("deal", None)
    return json.dumps(origin, sort_keys=True) if origin else None


def _fingerprint(sample: EvalSampleSummary, conversation: str = "conversation") -> str:
    """An MRCR row is known by its id and its conversation, and any other sample by its input."""
    if not (metadata := mrcr_metadata(sample)):
        return json.dumps(sample.input if isinstance(sample.input, str) else [m.text for m in sample.input])
    # Under `inspect score` and `eval-retry` a row's grader can differ from what the log's version says.
    ratio = (sample.scores or {}).get("ratio")
    return f"{metadata.get(conversation)} {(ratio.metadata or {}).get('grader') if ratio else None}"
