"""An MRCR run's effective context length, whether it searched for it or ran every row."""

from collections import defaultdict
from statistics import fmean

from inspect_tasks.data.bins import Bin
from inspect_tasks.data.search import Length, Results, by_means, evidence, length_of, search
from inspect_tasks.report.logs import Log, score_of
from inspect_tasks.report.runs import CellKey, logged_cells, selected_ids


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


def effective_lengths(log: Log, threshold: float) -> dict[int, Length]:
    """The effective context length for each needle count.

    A search can answer only for its own threshold, so for a search that one is used in place of `threshold`.
    """
    results = _results(log)
    search_log = _search_part(log)
    own_threshold = search_threshold(log)
    if search_log is not None and own_threshold:
        return {
            needles: length_of(search(cells, results, own_threshold))
            for needles, cells in _by_needles(logged_cells(search_log)).items()
        }
    selected = selected_ids(log)
    selected_cells = {place: ids & selected for place, ids in logged_cells(log).items()}
    return {
        needles: length_of(by_means(cells, results, threshold))
        for needles, cells in _by_needles(selected_cells).items()
    }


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
