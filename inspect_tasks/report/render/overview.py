"""A report as people read it: what could mislead, the comparison, the differences, and then each run."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from inspect_tasks.data.bins import BY_LABEL, bin_of
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import Cell, MrcrRun
from inspect_tasks.report.references import Reference
from inspect_tasks.report.render.cells import Line, Section, Shown, Table
from inspect_tasks.report.render.differences import difference_tables
from inspect_tasks.report.render.footnotes import Marks, assign_marks, footnotes, letters
from inspect_tasks.report.render.lines import (
    about_epochs,
    dollars,
    with_best_in_bold,
    with_interval,
    without_empty_columns,
)
from inspect_tasks.report.render.retries import by_attempt
from inspect_tasks.report.render.tables import run_section
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import AnyReport, bins_in_order, cells_by_bin

_UNADJUSTED = "The intervals are not adjusted for their number, so one in twenty excludes 0 by chance."
_AUC_EDGES = {"128k": 2**17, "1m": 2**20}


def overview(report: Report) -> list[Section]:
    runs = [run.fields for run in report.runs]
    marks = assign_marks(runs)
    sections = []
    if marks:
        sections.append(Section("What could mislead", footnotes=footnotes(runs, marks)))
    sections += [_pool_section(pool, marks, report.references) for pool in report.pools()]
    if differences := difference_tables(report, marks):
        sections.append(Section("Differences", facts={"note": _UNADJUSTED}, tables=differences))
    for number, run in enumerate(report.runs, 1):
        plots = [f"{kind}-{number}" for kind in ("depth", "outcomes", "needles")]
        sections.append(replace(run_section(run, for_people=True), plots=plots, folded=True))
    return sections


def _pool_section(pool: dict[int, AnyReport], marks: Marks, references: Sequence[Reference]) -> Section:
    """The runs on the same data, side by side."""
    runs = [run.fields for run in pool.values()]
    mrcr_runs = [run for run in runs if run["task"] == "mrcr"]
    if mrcr_runs:
        needle_counts = sorted({cell["needles"] for run in mrcr_runs for cell in run["cells"]})
        tables = [_by_bin(mrcr_runs, needles, marks, references) for needles in needle_counts]
        task = "MRCR"
        plot = "score"
    else:
        tables = [by_attempt([run for run in pool.values() if isinstance(run, RetryReport)], marks)]
        task = "Retry"
        plot = "solved"
    return Section(
        f"{task} on {runs[0]['data']}",
        tables=[table for table in tables if table.rows],
        plots=[f"{plot}-{min(pool)}"],
    )


def _by_bin(runs: Sequence[MrcrRun], needles: int, marks: Marks, references: Sequence[Reference]) -> Table:
    """The scores for one needle count: a line for each run, best first, and then the published figures."""
    shown = [run for run in runs if cells_by_bin(run, needles)]
    bins = bins_in_order(bin for run in shown for bin in cells_by_bin(run, needles))
    shared_bins = [bin for bin in bins if all(_has_scores(run, needles, bin) for run in shown)]
    shown.sort(key=lambda run: _rank(run, needles, shared_bins, runs), reverse=True)
    threshold = runs[0]["threshold"]
    lines = with_best_in_bold([_mrcr_line(run, needles, bins, threshold, marks) for run in shown])
    blanks = dict.fromkeys(lines[0], Shown(None))
    for reference in references:
        if reference.needles == needles:
            published = {BY_LABEL[bin].edge: Shown(reference.scores.get(bin)) for bin in bins}
            lines.append({**blanks, "run": f"{reference.label} (published)", **published})
    standing = "Official score" if runs[0]["deal"] is None else "Dealt rows, so not official"
    title = f"{needles} needles. {standing}, by length up to, with 95% intervals; best run first"
    return Table("overview", title + about_epochs(shown), without_empty_columns(lines))


def _has_scores(run: MrcrRun, needles: int, bin: str) -> bool:
    cell = cells_by_bin(run, needles).get(bin)
    return cell is not None and cell["scored"] > 0


def _rank(
    run: MrcrRun, needles: int, shared_bins: Sequence[str], runs: Sequence[MrcrRun]
) -> tuple[float, float]:
    """A sort key that is highest for the best of the runs.

    It is the longest AUC that every run has, or else the mean over the shared bins. If one of the runs is a
    search, the effective length comes before that mean.
    """
    for edge in reversed(_AUC_EDGES):
        if all(edge in other["auc"].get(str(needles), {}) for other in runs):
            return run["auc"][str(needles)][edge], 0
    cells = cells_by_bin(run, needles)
    mean = fmean(cells[bin]["mean"] or 0 for bin in shared_bins) if shared_bins else 0
    if any(other["search"] for other in runs):
        return run["effective_context"][str(needles)], mean
    return mean, 0


def _mrcr_line(run: MrcrRun, needles: int, bins: list[str], threshold: float, marks: Marks) -> Line:
    """A run's AUCs, effective length, score in each bin, and cost."""
    cells = cells_by_bin(run, needles)

    def letters_up_to(tokens: int) -> str:
        within = [cell for bin, cell in cells.items() if BY_LABEL[bin].high <= tokens]
        return letters((kind for cell in within for kind in cell["warnings"]), marks)

    line: dict[str, object] = {"run": run["label"]}
    areas = run["auc"][str(needles)]
    for edge, tokens in _AUC_EDGES.items():
        line[f"AUC {edge}"] = (
            Shown(areas[edge], marks=letters_up_to(tokens)) if edge in areas else Shown(None)
        )
    # The effective length rests on the bins that passed, and on the next one.
    decided_up_to = max(2 * run["effective_context"][str(needles)], BY_LABEL[bins[0]].high)
    length = _effective_length(run, needles, threshold)
    line[f"effective@{threshold:g}"] = Shown(length, marks=letters_up_to(decided_up_to))
    for bin in bins:
        line[BY_LABEL[bin].edge] = _cell(cells.get(bin), marks)
    line["cost"] = dollars(run["cost"])
    return line


def _effective_length(run: MrcrRun, needles: int, threshold: float) -> str:
    """A run's effective length, such as `≥32k`, with its threshold if that is not the column's."""
    tokens = run["effective_context"][str(needles)]
    length = bin_of(tokens).edge if tokens else "0"
    at_least = "" if run["effective_context_exact"][str(needles)] else "≥"
    own_threshold = "" if run["threshold"] == threshold else f" at {run['threshold']:g}"
    return at_least + length + own_threshold


def _cell(cell: Cell | None, marks: Marks) -> Shown:
    if cell is None:
        return Shown(None)
    return with_interval(cell, letters(cell["warnings"], marks))
