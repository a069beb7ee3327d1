"""A report as people read it: what could mislead, the comparison, the differences, and then each run."""

from dataclasses import replace

from inspect_tasks.report.assembly import Report
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.ranking import best_first_by_needles, most_solved_first
from inspect_tasks.report.render.brief import brief
from inspect_tasks.report.render.cells import Section
from inspect_tasks.report.render.differences import difference_tables
from inspect_tasks.report.render.footnotes import Marks, assign_marks, footnotes
from inspect_tasks.report.render.retries import by_attempt, notes_on
from inspect_tasks.report.render.scores import by_bin
from inspect_tasks.report.render.tables import run_section
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import AnyReport

_ABOUT_DIFFERENCES = (
    "Each is on the rows that both runs scored, and is bold where its 95% interval excludes 0. The intervals "
    "are not adjusted for their number, so one in twenty excludes 0 by chance."
)


def overview(report: Report, percent: bool) -> list[Section]:
    runs = [run.fields for run in report.runs]
    marks = assign_marks(runs)
    sections = []
    if marks:
        sections.append(Section("What could mislead", footnotes=footnotes(runs, marks)))
    sections += [_pool_section(pool, marks, report) for pool in report.pools()]
    if differences := difference_tables(report, marks):
        sections.append(Section("Differences", notes=[_ABOUT_DIFFERENCES], tables=differences))
    for number, run in enumerate(report.runs, 1):
        plots = [f"{kind}-{number}" for kind in ("depth", "outcomes", "needles")]
        sections.append(replace(run_section(run, for_people=True), plots=plots, brief=brief(run, percent)))
    return sections


def _pool_section(pool: dict[int, AnyReport], marks: Marks, report: Report) -> Section:
    """The runs on the same data, side by side."""
    data = pool[min(pool)].fields["data"]
    retries = [run for run in pool.values() if isinstance(run, RetryReport)]
    if retries:
        table = by_attempt(most_solved_first(retries), marks)
        notes = notes_on(retries, report.baseline)
        return Section(f"Retry on {data}", tables=[table], notes=notes, plots=[f"solved-{min(pool)}"])
    runs = [run for run in pool.values() if isinstance(run, MrcrReport)]
    tables = [
        table
        for needles, ordered in best_first_by_needles(runs).items()
        for table in by_bin(ordered, needles, marks, report.references)
        if table.rows
    ]
    return Section(f"MRCR on {data}", tables=tables, plots=[f"score-{min(pool)}"])
