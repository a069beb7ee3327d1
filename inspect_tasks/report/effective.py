"""An MRCR run's effective context length, whether it searched for it or ran every row."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Literal, NamedTuple

from inspect_tasks.data.bins import Bin
from inspect_tasks.data.search import Cells, Length, Results, by_means, evidence, length_of, search
from inspect_tasks.report.logs import Log, score_of
from inspect_tasks.report.runs import CellKey, logged_cells, selected_ids
from inspect_tasks.report.statistics import mean_interval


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
    return float(search_log.metadata["search"]["threshold"])


def effective_lengths(log: Log, threshold: float) -> dict[int, Effective]:
    """The effective context length for each needle count.

    A search can answer only for its own threshold, so for a search that one is used in place of `threshold`.
    """
    results = _results(log)
    own_threshold = search_threshold(log)
    threshold = own_threshold or threshold
    conversations = {str(sample.id): sample.metadata["conversation"] for sample in log.samples}

    def by_interval(cells: Cells, end: Literal["low", "high"]) -> Length:
        """The length if each bin's mean were at this end of its interval."""

        def at_the_end(scores: Mapping[str, float]) -> float:
            interval = mean_interval(list(scores.values()), [conversations[id] for id in scores])
            return interval.low if end == "low" else interval.high

        return length_of(by_means(cells, results, threshold, mean=at_the_end))

    selected = selected_ids(log)
    selected_cells = {place: ids & selected for place, ids in logged_cells(log).items()}
    found = {
        needles: Effective(
            length=length_of(by_means(cells, results, threshold)),
            threshold=threshold,
            allowed=(by_interval(cells, "low"), by_interval(cells, "high")),
        )
        for needles, cells in _by_needles(selected_cells).items()
    }
    search_log = _search_part(log)
    if search_log is not None and own_threshold:
        for needles, cells in _by_needles(logged_cells(search_log)).items():
            found[needles] = Effective(length_of(search(cells, results, threshold)), threshold, allowed=None)
    return found


def _search_part(log: Log) -> Log | None:
    """The first of a run's logs that is a search, if any is."""
    return next((part for part in log.parts if "search" in part.metadata), None)


def _results(log: Log) -> Results:
    """Each row's mean score over the epochs that are evidence; None for a row that has no such epoch."""
    scores: dict[str, list[float]] = {str(sample.id): [] for sample in log.samples}
    for sample in log.samples:
        score = evidence(score_of("ratio", sample), score_of("outcome", sample))
        if score is not None:
            scores[str(sample.id)].append(score)
    return {id: fmean(epochs) if epochs else None for id, epochs in scores.items()}


def _by_needles(cells: dict[CellKey, set[str]]) -> dict[int, dict[Bin, list[str]]]:
    """The ids in each cell that has any, in order, by needle count and then by bin."""
    grouped: defaultdict[int, dict[Bin, list[str]]] = defaultdict(dict)
    for (needles, bin), ids in sorted(cells.items()):
        if ids:
            grouped[needles][bin] = sorted(ids)
    return grouped
