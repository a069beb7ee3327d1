"""The order of MRCR runs on the same data, best first."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from inspect_tasks.commands.report.mrcr.figures import MrcrReport, area_weights, auc_bins
from inspect_tasks.commands.report.run_report import has_few
from inspect_tasks.mrcr_data.bins import TO_128K, Bin, Cell
from inspect_tasks.results.mrcr import MrcrRun


def best_first_by_needles(reports: Sequence[MrcrReport]) -> dict[int, list[MrcrReport]]:
    """For each needle count that any of the runs has, in rising order, its runs from the best."""
    needle_counts = sorted({cell.needles for report in reports for cell in report.cells})
    return {needles: best_first(reports, needles) for needles in needle_counts}


class Ranked(NamedTuple):
    """Runs that can be ranked against each other, best first."""

    reports: list[MrcrReport]
    auc: str | None
    """The edge of the AUC that they are ranked by; None if they are ranked by their mean."""


def best_first(reports: Sequence[MrcrReport], needles: int) -> list[MrcrReport]:
    """The runs that have this needle count: whole ones, then searches and gates, then those with few rows."""
    whole = whole_runs(reports, needles)
    others = [each for each in reports if each.bins(needles) and each not in whole]
    stopped = [each for each in others if each.run.stopped_early]
    stopped.sort(key=lambda each: each.effective[needles].length.tokens, reverse=True)
    short = [each for each in others if each not in stopped]
    groups = [*ranked_groups(whole, needles), Ranked(stopped, None), *ranked_groups(short, needles)]
    return [report for group in groups for report in group.reports]


def whole_runs(reports: Sequence[MrcrReport], needles: int) -> list[MrcrReport]:
    """The runs with this needle count that neither stopped early nor have few rows beside another."""
    others = [each for each in reports if each.bins(needles) and not each.run.stopped_early]
    return [each for each in others if not _is_short(each.run, others, needles)]


def _is_short(run: MrcrRun, others: Sequence[MrcrReport], needles: int) -> bool:
    """Whether a run has selected few rows beside another, in the bins that its own arguments selected."""
    cells = [cell for cell in run.listed_cells if cell.needles == needles]
    most = max(sum(map(other.run.published_rows, cells)) for other in others)
    return has_few(sum(map(run.published_rows, cells)), most)


def ranked_groups(reports: Sequence[MrcrReport], needles: int) -> list[Ranked]:
    """The runs in groups that have the same bins, so that one with fewer cannot change the others' order.

    All runs that have every bin up to 128k are one group, which comes first.
    """
    groups: defaultdict[tuple[Bin, ...], list[MrcrReport]] = defaultdict(list)
    for report in reports:
        bins = tuple(report.bins(needles))
        groups[TO_128K if set(TO_128K) <= set(bins) else bins].append(report)
    order = sorted(groups, key=lambda bins: (bins == TO_128K, len(bins), bins), reverse=True)
    return [_ranked(groups[bins], needles) for bins in order]


def _ranked(reports: Sequence[MrcrReport], needles: int) -> Ranked:
    """Rank runs by the longest AUC from 128k up that all of them have, or else by their mean."""
    areas = [auc_bins(each.bins(needles), shortest=TO_128K[-1]) for each in reports]
    edge = next((edge for edge in reversed(areas[0]) if all(edge in own for own in areas)), None)

    def rank(report: MrcrReport) -> float:
        # Runs are ranked by the questions that all of them can have.
        ranked = report.published or report
        bins = areas[0][edge] if edge else list(report.bins(needles))
        parts = [
            (ranked if cell in ranked.cells else report, cell)
            for cell in (Cell(needles, bin) for bin in bins)
        ]
        weights = area_weights(bins) if edge else [len(own.run.cells[cell]) for own, cell in parts]
        # Ranks go by the least that a mean can be, so no fault raises a run.
        lowest = [fmean(row.ratio.bounds.low for row in own.run.cells[cell]) for own, cell in parts]
        return fmean(lowest, weights)

    return Ranked(sorted(reports, key=rank, reverse=True), edge)
