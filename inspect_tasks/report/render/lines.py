"""What the first tables of MRCR and of retry share."""

from collections.abc import Sequence

from inspect_tasks.report.figures import Interval, Run
from inspect_tasks.report.render.cells import Line, Shown


def about_epochs(runs: Sequence[Run]) -> str:
    """A sentence to add to the title of a table, if a run's log reduces its epochs in another way."""
    reducers = {str(run["settings"].get("epochs_reducer", "mean")) for run in runs} - {"mean"}
    if not reducers:
        return ""
    return f". Each figure averages a row's epochs; only the log applies {', '.join(sorted(reducers))}"


def with_interval(figure: Interval, marks: str) -> Shown:
    return Shown(figure["mean"], low=figure["low"], high=figure["high"], marks=marks)


def dollars(cost: float | None) -> Shown:
    return Shown(None if cost is None else f"${cost:,.2f}")


def with_best_in_bold(lines: Sequence[Line]) -> list[Line]:
    """The lines with the highest score of each column in bold, unless all its scores are equal."""
    marked = [dict(line) for line in lines]
    for column in lines[0]:
        cells = [line[column] for line in lines]
        scores = {cell.value for cell in cells if isinstance(cell, Shown) and isinstance(cell.value, float)}
        if len(scores) < 2:
            continue
        for line, cell in zip(marked, cells, strict=True):
            if isinstance(cell, Shown) and cell.value == max(scores):
                line[column] = cell._replace(strong=True)
    return list(marked)


def without_empty_columns(lines: Sequence[Line]) -> list[Line]:
    used = [column for column in lines[0] if any(line[column] != Shown(None) for line in lines)]
    return [{column: line[column] for column in used} for line in lines]
