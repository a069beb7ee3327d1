"""Retries against a model that answers once: whether they solve as much, and at what share of its cost."""

from collections.abc import Iterator, Sequence

from inspect_tasks.commands.formats.tables import Line, Shown, Table, signed, without_empty_columns
from inspect_tasks.commands.report.differences import Comparison, between
from inspect_tasks.commands.report.footnotes import Marks, letters
from inspect_tasks.commands.report.retry.figures import RetryReport

IN_THE_END = "solved in the end"
_KEY = (
    "The difference is the retry's share solved minus the single attempt's. The cost ratio is the retry's "
    "dollars over the single attempt's."
)


def against_a_single_attempt(
    reports: Sequence[RetryReport], comparisons: Sequence[Comparison], marks: Marks
) -> Iterator[Table]:
    """A table for each of these runs that made one attempt, with a line for each that made more."""
    for alone in reports:
        if not alone.is_single:
            continue
        lines, notes = [], []
        for report in reports:
            found = list(between(comparisons, report, alone))
            if any(each.measure == IN_THE_END for each in found):
                lines.append(_line(report, found, marks))
                notes += report.caveats()
        title = f"Each retry after its last attempt, compared with {alone.name}"
        yield Table("alone", title, without_empty_columns(lines) if lines else [], notes=[_KEY, *notes])


def _line(report: RetryReport, comparisons: Sequence[Comparison], marks: Marks) -> Line:
    (end,) = [each for each in comparisons if each.measure == IN_THE_END]
    own_marks = letters(end.warnings, marks)
    at_its_cost = [
        each for each in comparisons if each.of == (report.lead[0] or "solved") and "dollars" in each.scope
    ]
    return {
        "run": report.name,
        "difference": signed(end.estimate, own_marks),
        "cost ratio": Shown(*end.cost_share) if end.cost_share else Shown(None, remark="no prices"),
        "difference, if it may spend no more": signed(at_its_cost[0].estimate, own_marks)
        if at_its_cost
        else Shown(None),
        "finding": _finding(end, knows_the_answer=report.stopped_by == "answer key"),
    }


def _finding(end: Comparison, knows_the_answer: bool) -> str:
    """What the intervals show, in words. One that holds 0 does not show that two runs solve as much."""
    if end.estimate.is_positive:
        found = "solves more"
    elif end.estimate.is_negative:
        found = "solves less"
    else:
        found = "no significant difference"
    if end.cost_share and end.cost_share.high < 1:
        found += ", for less money"
    elif end.cost_share and end.cost_share.low > 1:
        found += ", for more money"
    return f"{found}, but needs the ground truth to stop" if knows_the_answer else found
