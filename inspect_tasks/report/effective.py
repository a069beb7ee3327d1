"""An MRCR run's effective context length, whether it searched for it or ran every row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from inspect_tasks.core.bounds import exactly, mean_of_bounds
from inspect_tasks.data.bins import Bin
from inspect_tasks.data.search import Length, length_by_means, length_of, search
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import RowScore, by_cell, interval_of_mean
from inspect_tasks.report.selected import CellKey, logged_cells, selected_ids

Content = TypeVar("Content")


class Effective(NamedTuple):
    """An effective context length, and how sure it is."""

    length: Length
    threshold: float
    allowed: tuple[Length, Length] | None
    """The shortest and the longest that the bins' intervals allow. A search has its own risk instead."""


def search_threshold(log: Log) -> float | None:
    """The threshold of a run that is a search, whose early stopping biases its means.

    None if the run did not search, or if the logs combined with it ran the rows that the search left.
    """
    search_log = _search_part(log)
    if search_log is None:
        return None
    if len(log.parts) > 1:
        candidates = set().union(*logged_cells(search_log).values())
        if candidates <= selected_ids(log):
            return None
    return float(search_log.metadata["mrcr"]["threshold"])


def effective_lengths(log: Log, rows: list[RowScore], threshold: float) -> dict[int, Effective]:
    """The effective context length for each needle count, from the run's rows with 0 for a refusal.

    A search can answer only for its own threshold, so for a search that one is used in place of `threshold`.
    """
    own_threshold = search_threshold(log)
    threshold = own_threshold or threshold
    found = {needles: _by_all_rows(bins, threshold) for needles, bins in _by_needles(by_cell(rows)).items()}
    search_log = _search_part(log)
    if search_log is not None and own_threshold:
        ended = log.ids
        results = {row.id: row.bounds for row in rows if row.id in ended}
        candidates = {cell: sorted(ids) for cell, ids in logged_cells(search_log).items()}
        for needles, cells in _by_needles(candidates).items():
            found[needles] = Effective(length_of(search(cells, results, threshold)), threshold, allowed=None)
    return found


def _by_all_rows(bins: Mapping[Bin, Sequence[RowScore]], threshold: float) -> Effective:
    means = {bin: mean_of_bounds(row.bounds for row in rows) for bin, rows in bins.items()}
    intervals = {bin: interval_of_mean(rows) for bin, rows in bins.items()}
    shortest = length_by_means({bin: exactly(each.low) for bin, each in intervals.items()}, threshold)
    longest = length_by_means({bin: exactly(each.high) for bin, each in intervals.items()}, threshold)
    return Effective(length_by_means(means, threshold), threshold, allowed=(shortest, longest))


def _search_part(log: Log) -> Log | None:
    """The first of a run's logs that is a search, if any is."""
    return next((part for part in log.parts if part.metadata["mrcr"]["threshold"]), None)


def _by_needles(cells: Mapping[CellKey, Content]) -> dict[int, dict[Bin, Content]]:
    """What each cell holds, by needle count and then by bin, in order."""
    grouped: defaultdict[int, dict[Bin, Content]] = defaultdict(dict)
    for needles, bin in sorted(cells):
        grouped[needles][bin] = cells[needles, bin]
    return grouped
