"""The overview's tables of paired differences."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import Comparison, Run
from inspect_tasks.report.render.cells import Line, Shown, Table
from inspect_tasks.report.render.footnotes import Marks, letters

_PAIRED = "On the rows that both scored; bold where the 95% interval excludes 0"
_BY_MAJORITY = ", by majority vote in each run that has one"


def difference_tables(report: Report, marks: Marks) -> list[Table]:
    """Tables of each run minus the first that it can be compared with. The JSON and CSV have every pair."""
    runs = {run.fields["label"]: run.fields for run in report.runs}
    tables: defaultdict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for comparison in _to_show(report.comparisons, runs):
        topic, _ = _topic_and_column(comparison)
        tables[comparison["a"], topic].append(comparison)
    return [
        Table("differences", f"Each run minus run {baseline}{topic}. {_PAIRED}", _lines(shown, runs, marks))
        for (baseline, topic), shown in tables.items()
    ]


def _lines(comparisons: Sequence[Comparison], runs: Mapping[str, Run], marks: Marks) -> list[Line]:
    """A line for each run, with a column for each measure that any has."""
    columns = [_topic_and_column(comparison)[1] for comparison in sorted(comparisons, key=_column_order)]
    lines: dict[str, dict[str, object]] = {}
    for comparison in comparisons:
        baseline, label = comparison["a"], comparison["b"]
        _, column = _topic_and_column(comparison)
        kinds = _warning_kinds(runs[baseline], comparison) + _warning_kinds(runs[label], comparison)
        line = lines.setdefault(label, {"run": label} | dict.fromkeys(columns, Shown(None)))
        line[column] = _b_minus_a(comparison, letters(kinds, marks))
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


def _to_show(comparisons: Sequence[Comparison], runs: Mapping[str, Run]) -> list[Comparison]:
    """The comparisons of each run with its baseline, and those of dealt rows with published ones."""

    def crosses_a_deal(comparison: Comparison) -> bool:
        a, b = runs[comparison["a"]], runs[comparison["b"]]
        return a["task"] == "mrcr" and b["task"] == "mrcr" and a["deal"] != b["deal"]

    baselines: dict[str, str] = {}
    for comparison in comparisons:
        if not crosses_a_deal(comparison):
            baselines.setdefault(comparison["b"], comparison["a"])
    return [
        comparison
        for comparison in comparisons
        if comparison["a"] == baselines.get(comparison["b"]) or crosses_a_deal(comparison)
    ]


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
        return topic, "all"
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


def _b_minus_a(comparison: Comparison, marks: str) -> Shown:
    """A comparison, which holds a minus b, turned round. It is bold where its interval excludes 0."""
    includes_zero = comparison["low"] <= 0 <= comparison["high"]
    return Shown(
        # Negating a difference of 0 would show it as -0.
        value=0 - comparison["difference"],
        low=-comparison["high"],
        high=-comparison["low"],
        marks=marks,
        strong=not includes_zero,
        signed=True,
    )
