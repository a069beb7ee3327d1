"""The overview's tables of paired differences."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations

from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import Comparison, Run
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.ranking import best_first, best_first_by_needles, most_solved_first
from inspect_tasks.report.render.cells import Line, Shown, Table, signed
from inspect_tasks.report.render.footnotes import Marks, letters
from inspect_tasks.report.render.retries import to_be_compared
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import AnyReport, is_deal_of

_BY_MAJORITY = ", by majority vote in each run that has one"


def difference_tables(report: Report, marks: Marks) -> list[Table]:
    """Tables of each run minus its baseline. The JSON and CSV have every pair."""
    runs = {run.fields["label"]: run.fields for run in report.runs}
    tables: defaultdict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for comparison in _to_show(report):
        topic, _ = _topic_and_column(comparison)
        tables[comparison["b"], topic].append(comparison)
    return [
        Table("differences", f"Each run minus run {baseline}{topic}", _lines(shown, runs, marks))
        for (baseline, topic), shown in tables.items()
    ]


def _to_show(report: Report) -> list[Comparison]:
    """Each run minus its baseline, in the order of the first tables, and then each deal minus its source."""
    between: defaultdict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for comparison in report.comparisons:
        between[comparison["a"], comparison["b"]].append(comparison)
        between[comparison["b"], comparison["a"]].append(_turned_round(comparison))

    shown = []
    for pool in report.pools():
        for needles, order in _orders(list(pool.values()), report.baseline):
            baseline = next((run for run in order if run is report.baseline), order[0])
            for run in order:
                found = between[run.fields["label"], baseline.fields["label"]]
                shown += [each for each in found if each.get("needles") == needles]
    for dealt, published in permutations(report.runs, 2):
        if is_deal_of(dealt, published):
            shown += between[dealt.fields["label"], published.fields["label"]]
    return shown


def _orders(
    runs: Sequence[AnyReport], baseline: AnyReport | None
) -> list[tuple[int | None, Sequence[AnyReport]]]:
    """The runs of a pool that are set against each other, in order, for a needle count or else all rows."""
    if retries := [run for run in runs if isinstance(run, RetryReport)]:
        return [(None, group) for group in to_be_compared(most_solved_first(retries), baseline)]
    mrcr_runs = [run for run in runs if isinstance(run, MrcrReport)]
    by_needles = best_first_by_needles(mrcr_runs)
    orders: dict[int | None, Sequence[AnyReport]] = dict(by_needles.items())
    # Over all needle counts the order is that of the table with the most needles.
    most = max(by_needles, default=0)
    mixed = [run for run in mrcr_runs if len(run.effective) > 1 and most in run.effective]
    if mixed:
        orders[None] = best_first(mixed, most)
    return list(orders.items())


def _turned_round(comparison: Comparison) -> Comparison:
    return comparison | {
        "a": comparison["b"],
        "b": comparison["a"],
        # Negating a difference of 0 would show it as -0.
        "difference": 0 - comparison["difference"],
        "low": -comparison["high"],
        "high": -comparison["low"],
    }


def _lines(comparisons: Sequence[Comparison], runs: Mapping[str, Run], marks: Marks) -> list[Line]:
    """A line for each run, with a column for each measure that any has."""
    columns = [_topic_and_column(comparison)[1] for comparison in sorted(comparisons, key=_column_order)]
    lines: dict[str, dict[str, object]] = {}
    for comparison in comparisons:
        label, baseline = comparison["a"], comparison["b"]
        _, column = _topic_and_column(comparison)
        kinds = _warning_kinds(runs[baseline], comparison) + _warning_kinds(runs[label], comparison)
        line = lines.setdefault(label, {"run": label} | dict.fromkeys(columns, Shown(None)))
        line[column] = signed(
            comparison["difference"], comparison["low"], comparison["high"], letters(kinds, marks)
        )
    return list(lines.values())


def _column_order(comparison: Comparison) -> float:
    """A sort key: by tokens, bin or attempt. MRCR's whole score comes first, and a reward last."""
    if "tokens" in comparison:
        return comparison["tokens"]
    if "bin" in comparison:
        return BY_LABEL[comparison["bin"]].high
    if comparison["measure"].startswith("reward"):
        return math.inf
    _, _, attempt = comparison["measure"].partition("@")
    return int(attempt or 0)


def _topic_and_column(comparison: Comparison) -> tuple[str, str]:
    """Where a difference is shown: the words that its table adds to the title, and its column there."""
    vote = _BY_MAJORITY if comparison["measure"].startswith("majority") else ""
    if "tokens" in comparison:
        return f"{vote}, at equal tokens a sample", f"{comparison['tokens']:,}"
    if vote:
        return vote, comparison["measure"]
    topic = f", {comparison['needles']} needles" if "needles" in comparison else ""
    if "bin" in comparison:
        return topic, BY_LABEL[comparison["bin"]].edge
    if comparison["measure"].startswith("ratio"):
        return topic or ", all needle counts", "all"
    return topic, comparison["measure"].partition(",")[0]


def _warning_kinds(run: Run, comparison: Comparison) -> list[str]:
    """The kinds of a run's warnings that touch the rows of a difference."""
    if run["task"] == "retry":
        return [warning["kind"] for warning in run["warnings"]]
    cells = run["cells"]
    if "needles" in comparison:
        cells = [cell for cell in cells if cell["needles"] == comparison["needles"]]
    if "bin" in comparison:
        cells = [cell for cell in cells if cell["bin"] == comparison["bin"]]
    return [kind for cell in cells for kind in cell["warnings"]]
