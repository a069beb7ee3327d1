"""An MRCR run's effective context length, whether it searched for it or ran every row."""

from collections import defaultdict
from statistics import fmean

from inspect_tasks.data.bins import Bin
from inspect_tasks.data.search import Length, by_means, evidence, length_of, search
from inspect_tasks.report.logs import Log, score_of
from inspect_tasks.report.runs import logged_cells, selected_ids


def search_threshold(log: Log) -> float | None:
    """The threshold of a search whose rows other logs have not completed. Its stopping biases its means."""
    for part in log.parts:
        if "search" in part.metadata:
            whole = len(log.parts) > 1 and set().union(*logged_cells(part).values()) <= selected_ids(log)
            return None if whole else float(part.metadata["search"]["threshold"])
    return None


def effective_lengths(log: Log, threshold: float) -> dict[int, Length]:
    """A search can answer only for its own threshold, so that one is used."""
    epochs = defaultdict(list)
    for sample in log.samples:
        epochs[str(sample.id)].append(evidence(score_of("ratio", sample), score_of("outcome", sample)))
    known = {id: [score for score in scores if score is not None] for id, scores in epochs.items()}
    results = {id: fmean(scores) if scores else None for id, scores in known.items()}
    searched, selected = search_threshold(log), selected_ids(log)
    cells: defaultdict[int, dict[Bin, list[str]]] = defaultdict(dict)
    source = next(part for part in log.parts if "search" in part.metadata) if searched else log
    for (needles, bin), ids in sorted(logged_cells(source).items()):
        if own := sorted(ids if searched else ids & selected):
            cells[needles][bin] = own
    rule = search if searched else by_means
    return {needles: length_of(rule(own, results, searched or threshold)) for needles, own in cells.items()}
