"""What the first tables of MRCR and of retry share."""

from collections.abc import Sequence

from inspect_tasks.report.figures import Interval, Run
from inspect_tasks.report.ranking import has_few
from inspect_tasks.report.render.cells import Line, Shown
from inspect_tasks.report.render.tables import facts
from inspect_tasks.report.runs import shown_mean


def about_epochs(runs: Sequence[Run]) -> str:
    """A sentence to add to the title of a table, if a run's log reduces its epochs in another way."""
    reducers = {str(run["settings"].get("epochs_reducer", "mean")) for run in runs} - {"mean"}
    if not reducers:
        return ""
    return f". Each figure averages a row's epochs; only the log applies {', '.join(sorted(reducers))}"


def with_interval(figure: Interval, marks: str, remark: str = "") -> Shown:
    mean = shown_mean(figure)
    if mean is None:
        return Shown(None, marks=marks, remark=remark)
    return Shown(mean, low=figure["low"], high=figure["high"], marks=marks, remark=remark)


def if_few(rows: int, most: int) -> str:
    """A remark that gives a figure's number of rows, if another run has far more there."""
    return f"n={rows:,}" if rows and has_few(rows, most) else ""


def source_of(run: Run) -> str:
    """A run's rows, selection and settings on one line."""
    about = facts(run)
    rows = f"rows scored: {run['scored']:,}"
    return f"{run['label']}: {rows}; selection: {about['selection']}; settings: {about['settings']}."


def dollars(cost: float | None) -> Shown:
    return Shown(None if cost is None else f"${cost:,.2f}")


def without_empty_columns(lines: Sequence[Line]) -> list[Line]:
    used = [column for column in lines[0] if any(line[column] != Shown(None) for line in lines)]
    return [{column: line[column] for column in used} for line in lines]
