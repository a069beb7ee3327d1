"""Retries against a model that answers once: whether they solve as much, and at what share of its cost."""

from collections.abc import Iterator, Sequence

from inspect_tasks.commands.formats.tables import Line, Shown, Table, without_empty_columns
from inspect_tasks.commands.report.differences import Comparison, between
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.retry.methods import Method
from inspect_tasks.stats.intervals import Ratio
from inspect_tasks.stats.scores import mean_of

IN_THE_END = "solved in the end"
_KEY = (
    "The difference is the retry's share solved minus the single attempt's, and the cost ratio its dollars "
    "over the single attempt's."
)


def against_a_single_attempt(
    reports: Sequence[RetryReport], comparisons: Sequence[Comparison]
) -> Iterator[Table]:
    """A table for each of these runs that made one attempt, with a line for each that made more."""
    for alone in reports:
        if not alone.is_single:
            continue
        lines, notes = [], []
        for report in reports:
            found = list(between(comparisons, report, alone))
            if any(each.measure == IN_THE_END for each in found):
                lines.append(_line(report, alone, found))
                notes += report.caveats()
        title = f"Each retry after its last attempt, compared with {alone.name}"
        yield Table("alone", title, without_empty_columns(lines), notes=[_KEY, *notes])


def _line(report: RetryReport, alone: RetryReport, comparisons: Sequence[Comparison]) -> Line:
    (end,) = [each for each in comparisons if each.measure == IN_THE_END]
    at_its_cost = [
        each for each in comparisons if each.of == (report.lead[0] or "solved") and "dollars" in each.scope
    ]
    return {
        "run": report.name,
        "difference": end.shown,
        "cost ratio": _cost_ratio(end.cost_share, [report.lead[1], alone.loop]),
        "difference, if it may spend no more": at_its_cost[0].shown if at_its_cost else Shown(None),
        "finding": _finding(end, knows_the_answer=report.stopped_by == "answer key"),
    }


def _cost_ratio(share: Ratio | None, methods: Sequence[Method]) -> Shown:
    """The ratio as text, since it is no score, or the reason that there is none."""
    if share:
        return Shown(f"{share.ratio:,.3f}", remark=f"[{share.low:,.2f}, {share.high:,.2f}]")
    if not all(each.dollars for each in methods):
        return Shown(None, remark="no prices")
    if any(mean_of(each.dollars[-1]) is None for each in methods):
        return Shown(None, remark="too many unknown samples")
    return Shown(None, remark="too few samples with a cost")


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
