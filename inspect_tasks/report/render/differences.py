"""The overview's tables of paired differences."""

from collections.abc import Mapping, Sequence

from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import Comparison, Run
from inspect_tasks.report.render.cells import Shown, Table
from inspect_tasks.report.render.footnotes import Marks, letters

_PAIRED = "On the rows that both scored; bold where the 95% interval excludes 0"

Grid = dict[str, dict[str, Shown]]
"""A table's figures, by the label of the run and then by column."""


def difference_tables(report: Report, marks: Marks) -> list[Table]:
    """Tables of each run minus the first that it can be compared with. The JSON and CSV have every pair."""
    runs = {run.fields["label"]: run.fields for run in report.runs}
    grids: dict[tuple[str, str], Grid] = {}
    for comparison in _to_show(report.comparisons, runs):
        baseline, label = comparison["a"], comparison["b"]
        topic, column = _topic_and_column(comparison)
        kinds = _warning_kinds(runs[baseline], comparison) + _warning_kinds(runs[label], comparison)
        grid = grids.setdefault((baseline, topic), {})
        line = grid.setdefault(label, {})
        line[column] = _b_minus_a(comparison, letters(kinds, marks))
    return [_table(baseline, topic, grid) for (baseline, topic), grid in grids.items()]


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
    if "tokens" in comparison:
        return ", at equal tokens a sample", f"{comparison['tokens']:,}"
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


def _table(baseline: str, topic: str, grid: Grid) -> Table:
    # The fullest line sets the order of the columns.
    fullest_first = sorted(grid.values(), key=len, reverse=True)
    blanks = {column: Shown(None) for figures in fullest_first for column in figures}
    lines = [{"run": label, **blanks, **figures} for label, figures in grid.items()]
    return Table("differences", f"Each run minus run {baseline}{topic}. {_PAIRED}", lines)
