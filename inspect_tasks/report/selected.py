"""The rows that a run selected, and which of them it finished."""

from collections import Counter, defaultdict

from inspect_tasks.data.bins import BY_LABEL, Bin
from inspect_tasks.data.questions import is_published
from inspect_tasks.logs.standings import is_finished
from inspect_tasks.report.figures import RunWarning
from inspect_tasks.report.logs import Log

CellKey = tuple[int, Bin]
"""A cell's needle count and bin."""


def selected_ids(log: Log) -> set[str]:
    """The rows that the run set out to score, `--limit` applied, whether or not they ran."""
    planned = [id for part in log.parts for id in part.header.eval.dataset.sample_ids or []]
    logged = [sample.id for sample in log.samples]
    ids = {str(id) for id in planned + logged}
    return set(filter(is_published, ids)) if log.with_further_questions else ids


def logged_cells(log: Log) -> dict[CellKey, set[str]]:
    """The rows that MRCR's arguments selected, before `--limit` or a search chose among them."""
    cells: defaultdict[CellKey, set[str]] = defaultdict(set)
    for part in log.parts:
        for cell, members in part.metadata["mrcr"]["cells"].items():
            needles, label = cell.split()
            cells[int(needles), BY_LABEL[label]] |= set(members.split())
    return dict(cells)


def selected_cells(log: Log) -> dict[CellKey, set[str]]:
    """MRCR's selected rows, in each cell that has any."""
    ids = selected_ids(log)
    return {cell: members & ids for cell, members in logged_cells(log).items() if members & ids}


def is_narrowed(log: Log) -> bool:
    """Whether `--limit` or `--sample-id` left out rows that the task had selected."""
    configs = [part.header.eval.config for part in log.parts]
    if all(config.limit is None and config.sample_id is None for config in configs):
        return False
    whole = log.with_further_questions or log
    return len(selected_ids(whole)) < max(part.header.eval.dataset.samples or 0 for part in log.parts)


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
