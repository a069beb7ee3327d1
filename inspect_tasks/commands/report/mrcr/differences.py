"""The paired differences of MRCR runs on the same data, and of a run and a deal of its rows."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

from inspect_tasks.commands.report.differences import Comparison, against_the_first, between, pairs_among
from inspect_tasks.commands.report.mrcr.figures import MrcrReport, area_weights, auc_bins
from inspect_tasks.commands.report.mrcr.ranking import best_first, best_first_by_needles
from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.mrcr_data.bins import ALL, TO_128K, Bin, Cell
from inspect_tasks.stats.intervals import estimate_difference, weighted_estimate
from inspect_tasks.stats.scores import RowScore, row_differences, values_of


def of_all(reports: Sequence[MrcrReport]) -> Iterator[Comparison]:
    """Every pair's differences: over all rows, for each needle count, in each AUC and in each cell."""
    pairs = [(a, b) for a, b in combinations(reports, 2) if a.basis == b.basis]
    pairs += [(a, b) for a, b in permutations(reports, 2) if b.run.is_deal_of(a.run)]
    pairs += [(a.published, b.published) for a, b in pairs if a.published and b.published]
    for a, b in pairs:
        among = pairs_among(a, reports) if a.basis == b.basis else 1
        cells = [cell for cell in a.cells if cell in b.cells]
        if not (a.run.stopped_early or b.run.stopped_early):
            yield from _difference(a, b, "ratio", cells, among)
            for needles in a.effective:
                if len(a.effective) > 1 and len(b.effective) > 1:
                    own = [cell for cell in cells if cell.needles == needles]
                    yield from _difference(a, b, f"ratio, {needles} needles", own, among)
                yield from _in_area(a, b, needles, among)
        for cell in cells:
            measure = f"ratio, {cell.needles} needles, {cell.bin.label}"
            yield from _difference(a, b, measure, [cell], among, cell.bin)


def to_show(
    reports: Sequence[MrcrReport], comparisons: Sequence[Comparison], baseline: RunReport | None
) -> list[Comparison]:
    """Each of these runs minus its baseline, in the order of the first tables, and over all needle counts."""
    orders: dict[int | None, list[MrcrReport]] = dict(best_first_by_needles(reports).items())
    # Over all needle counts the order is that of the table with the most needles.
    most = max(filter(None, orders), default=0)
    if mixed := [each for each in reports if len(each.effective) > 1 and most in each.effective]:
        orders[None] = best_first(mixed, most)
    shown = []
    for needles, order in orders.items():
        found = against_the_first(comparisons, order, baseline)
        first = next((each for each in order if each is baseline), order[0])
        if first.published:
            parts = [each.published for each in order if each.published]
            found = against_the_first(comparisons, parts, first.published) + found
        shown += [each for each in found if each.scope.get("needles") == needles]
    return shown


def of_deals_to_show(reports: Sequence[MrcrReport], comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Each run under `deal` minus its model's run on the published rows."""
    deals = [(a, b) for a, b in permutations(reports, 2) if a.run.is_deal_of(b.run)]
    return [each for dealt, published in deals for each in between(comparisons, dealt, published)]


def _difference(
    a: MrcrReport, b: MrcrReport, measure: str, cells: Sequence[Cell], among: int, bin: Bin | None = None
) -> Iterator[Comparison]:
    """The difference on the rows that both runs have in these cells, if there is one."""
    differences = _paired(a, b, cells)
    if not differences:
        return
    paired = {row.id for row in differences}
    needle_counts = {cell.needles for cell in cells for row in a.run.cells[cell] if row.id in paired}
    scope: dict[str, float | str] = {"needles": min(needle_counts)} if len(needle_counts) == 1 else {}
    topic = f", with {scope['needles']} needles" if scope else ", over all needle counts"
    if bin:
        scope["bin"] = bin.label
        marked = cells
    else:
        # A warning anywhere in either run's needle count marks the whole of it.
        marked = [cell for cell in [*a.cells, *b.cells] if not scope or cell.needles in needle_counts]
    yield Comparison(
        a,
        b,
        measure,
        estimate_difference(differences, among),
        rows=len(values_of(differences)),
        warnings=_warnings(a, b, marked),
        topic=topic + _which_questions(a, b),
        column=bin.label if bin else "all rows",
        order=bin.high if bin else 0,
        scope=scope,
    )


def _in_area(a: MrcrReport, b: MrcrReport, needles: int, among: int) -> Iterator[Comparison]:
    """The difference in each AUC from 128k up, for which the runs have paired rows in every bin."""
    shared = a.bins(needles).keys() & b.bins(needles).keys()
    for edge, bins in auc_bins(shared, shortest=TO_128K[-1]).items():
        cells = [Cell(needles, bin) for bin in bins]
        parts = [_paired(a, b, [cell]) for cell in cells]
        if all(parts):
            yield Comparison(
                a,
                b,
                f"auc {edge}, {needles} needles",
                weighted_estimate(parts, area_weights(bins), lowest=-1, among=among),
                rows=sum(len(values_of(rows)) for rows in parts),
                warnings=_warnings(a, b, cells),
                topic=f", with {needles} needles{_which_questions(a, b)}",
                column=f"AUC {edge}",
                order=len(bins) - len(ALL),
                scope={"needles": needles, "auc": edge},
            )


def _paired(a: MrcrReport, b: MrcrReport, cells: Sequence[Cell]) -> list[RowScore]:
    """The differences of the rows that both runs have in these cells."""
    rows_a, rows_b = ([row for cell in cells for row in each.run.cells[cell]] for each in (a, b))
    scores_b = b.run.scores(rows_b)
    if b.run.is_deal_of(a.run):
        scores_b = [row.score("ratio", as_published=True) for row in b.run.in_means(rows_b)]
    return row_differences(a.run.scores(rows_a), minus=scores_b)


def _warnings(a: MrcrReport, b: MrcrReport, cells: Sequence[Cell]) -> list[str]:
    """The kinds of either run's warnings in some cells. Further questions count only if both have them."""
    if not (a.published and b.published):
        a, b = a.published or a, b.published or b
    return a.warnings_in(cells) + b.warnings_in(cells)


def _which_questions(a: MrcrReport, b: MrcrReport) -> str:
    """Words for a title, where a run has further questions."""
    if a.run.has_further_questions and b.run.has_further_questions:
        return ", on all questions, whose mean is not the official score"
    return ", on the published questions" if a.published or b.published else ""
