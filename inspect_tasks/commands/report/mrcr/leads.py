"""Which MRCR run is the best in each bin, and by how much it leads."""

from collections.abc import Iterator, Sequence

from inspect_tasks.commands.formats.tables import Line, Shown, Table, mean_or_range, signed
from inspect_tasks.commands.report.differences import Comparison, between
from inspect_tasks.commands.report.footnotes import Marks, letters
from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.mrcr.ranking import best_first_by_needles, possible_mean, whole_runs
from inspect_tasks.mrcr_data.bins import Cell

_KEY = (
    "The rival is the other run that could have the highest score; in a tie, further runs may have it too. "
    "A lead is statistically significant only where it is bold."
)


def leads_by_bin(
    reports: Sequence[MrcrReport], comparisons: Sequence[Comparison], marks: Marks
) -> Iterator[Table]:
    """A table of each bin's leading run and its closest rival, for each needle count of over two runs."""
    for needles in best_first_by_needles(reports):
        whole = whole_runs(reports, needles)
        lines = []
        for cell in sorted({cell for each in whole for cell in each.cells if cell.needles == needles}):
            with_the_cell = [each for each in whole if cell in (each.published or each).cells]
            if len(with_the_cell) > 1:
                lines.append(_lead(with_the_cell, cell, comparisons, marks))
        title = f"The leading run in each length bin, and its closest rival, with {needles} needles"
        if any(each.published for each in whole):
            title += ", on the published questions"
        yield Table("leads", title, lines if len(whole) > 2 else [], notes=[_KEY])


def _lead(reports: Sequence[MrcrReport], cell: Cell, comparisons: Sequence[Comparison], marks: Marks) -> Line:
    means = {each: possible_mean(each.published or each, cell) for each in reports}
    leader = max(reports, key=lambda each: means[each])
    rival = max((each for each in reports if each is not leader), key=lambda each: means[each].high)
    if means[leader].low > means[rival].high:
        finding = "highest score"
    elif means[leader].high == means[leader].low == means[rival].low:
        finding = "tie for the highest score"
    else:
        finding = "order not known"

    def score(report: MrcrReport) -> Shown:
        own = report.published or report
        return Shown(mean_or_range(own.cells[cell].estimate), marks=letters(own.warnings_in([cell]), marks))

    pair = (leader.published, rival.published) if leader.published and rival.published else (leader, rival)
    scope = {"needles": cell.needles, "bin": cell.bin.label}
    found = next((each for each in between(comparisons, *pair) if each.scope == scope), None)
    difference = signed(found.estimate, letters(found.warnings, marks)) if found else Shown(None)
    return {
        "bin": cell.bin.label,
        "finding": finding,
        "run": leader.name,
        "score": score(leader),
        "rival": rival.name,
        "rival's score": score(rival),
        "difference": difference._replace(strong=difference.strong and finding == "highest score"),
    }
