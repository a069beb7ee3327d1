"""The order of the runs in a table: best first. docs/report.md gives the rule."""

from collections.abc import Sequence
from statistics import fmean

from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import cells_by_bin

_FEW = 0.9


def has_few(rows: int, most: int) -> bool:
    """Whether a run has too few rows to stand beside one with the most. A few failures make no difference."""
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
    """Retries by the share solved at their end: whole ones, and then those with few rows."""
    most = max(run.fields["scored"] for run in runs)

    def rank(run: RetryReport) -> tuple[bool, float]:
        attempts = run.fields["attempts"]
        solved = attempts[-1]["mean"] if attempts else None
        return not has_few(run.fields["scored"], most), solved or 0

    return sorted(runs, key=rank, reverse=True)


def _is_short(run: MrcrReport, runs: Sequence[MrcrReport], needles: int) -> bool:
    """Whether a run has few results beside another's, in the bins that its own arguments selected."""
    cells = [cell for cell in run.results if cell[0] == needles]

    def results(of: MrcrReport) -> int:
        return sum(of.results.get(cell, 0) for cell in cells)

    return has_few(results(run), most=max(map(results, runs)))


def _by_score(runs: Sequence[MrcrReport], needles: int) -> list[MrcrReport]:
    """The runs by the longest AUC that all of them have, or else by their mean over the shared bins."""
    for edge in ("1m", "128k"):
        if all(edge in run.fields["auc"][str(needles)] for run in runs):
            return sorted(runs, key=lambda run: run.fields["auc"][str(needles)][edge], reverse=True)

    def means(run: MrcrReport) -> dict[str, float]:
        cells = cells_by_bin(run.fields, needles)
        return {bin: cell["mean"] for bin, cell in cells.items() if cell["mean"] is not None}

    with_scores = [run for run in runs if means(run)]
    shared = {
        bin for run in with_scores for bin in means(run) if all(bin in means(each) for each in with_scores)
    }

    def rank(run: MrcrReport) -> float:
        return fmean(means(run)[bin] for bin in shared) if shared and means(run) else -1

    return sorted(runs, key=rank, reverse=True)
