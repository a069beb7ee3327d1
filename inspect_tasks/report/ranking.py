"""The order of the runs in a table: best first. docs/report.md gives the rule."""

from collections.abc import Sequence
from statistics import fmean

from inspect_tasks.data.bins import ALL, TO_1M, TO_128K, Bin
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import cells_by_bin
from inspect_tasks.report.statistics import area_under_curve

_FEW = 0.9


def has_few(rows: int, most: int) -> bool:
    """Whether a run has too few rows to stand beside one with the most. A few less make no difference."""
    return rows < _FEW * most


def best_first_by_needles(runs: Sequence[MrcrReport]) -> dict[int, list[MrcrReport]]:
    """For each needle count that any of the runs has, in rising order, its runs from the best."""
    needle_counts = sorted({cell["needles"] for run in runs for cell in run.fields["cells"]})
    return {needles: best_first(runs, needles) for needles in needle_counts}


def best_first(runs: Sequence[MrcrReport], needles: int) -> list[MrcrReport]:
    """The runs that have this needle count: whole ones, then searches, then those with few rows.

    Each group is ranked by itself, so that a short run cannot change the order of the others.
    """
    shown = [run for run in runs if cells_by_bin(run.fields, needles)]
    searches = [run for run in shown if run.fields["search"]]
    others = [run for run in shown if not run.fields["search"]]
    whole: list[MrcrReport] = []
    short: list[MrcrReport] = []
    for run in others:
        group = short if _is_short(run, others, needles) else whole
        group.append(run)
    searches.sort(key=lambda run: run.effective[needles].length.tokens, reverse=True)
    return [*_by_score(whole, needles), *searches, *_by_score(short, needles)]


def most_solved_first(runs: Sequence[RetryReport]) -> list[RetryReport]:
    """Retries by the share that is surely solved at their end: whole ones, and then those with few rows."""
    most = max(run.fields["selected"] for run in runs)

    def rank(run: RetryReport) -> tuple[bool, float]:
        rows = run.curves.solved[-1] if run.curves.solved else []
        solved = fmean(row.bounds.low for row in rows) if rows else 0
        return not has_few(run.fields["selected"], most), solved

    return sorted(runs, key=rank, reverse=True)


def _is_short(run: MrcrReport, runs: Sequence[MrcrReport], needles: int) -> bool:
    """Whether a run has selected few rows beside another, in the bins that its own arguments selected."""
    cells = [cell for cell in run.sizes if cell[0] == needles]

    def rows(of: MrcrReport) -> int:
        return sum(of.sizes.get(cell, 0) for cell in cells)

    return has_few(rows(run), most=max(map(rows, runs)))


def _by_score(runs: Sequence[MrcrReport], needles: int) -> list[MrcrReport]:
    """The runs by the longest AUC that all their bins give, or else by their mean over the shared bins.

    Only a graded row counts with its score, so no fault can raise a run.
    """

    def means(run: MrcrReport) -> dict[Bin, float]:
        return {bin: mean.low for (count, bin), mean in run.mean_bounds.items() if count == needles}

    shared = {bin for bin in ALL if all(bin in means(run) for run in runs)}

    def rank(run: MrcrReport) -> float:
        for bins in (TO_1M, TO_128K):
            if shared.issuperset(bins):
                return area_under_curve(means(run), bins) or 0
        return fmean(means(run)[bin] for bin in shared) if shared else 0

    return sorted(runs, key=rank, reverse=True)
