"""A whole report: its answer, what could mislead, the runs side by side, their differences, and each run."""

from collections.abc import Sequence

from inspect_tasks.commands.formats.tables import Line, Section, Table
from inspect_tasks.commands.report.card import assembly as card
from inspect_tasks.commands.report.details import for_people, misses_of
from inspect_tasks.commands.report.differences import difference_tables
from inspect_tasks.commands.report.footnotes import assign_marks, footnote
from inspect_tasks.commands.report.labels import colour_runs, find_baseline, hide_places, label_runs
from inspect_tasks.commands.report.mrcr import details as mrcr_details
from inspect_tasks.commands.report.mrcr import differences as mrcr_differences
from inspect_tasks.commands.report.mrcr import first_table as mrcr_table
from inspect_tasks.commands.report.mrcr.figures import (
    MrcrReport,
    mark_published_scores,
    with_published_questions,
)
from inspect_tasks.commands.report.mrcr.references import Reference
from inspect_tasks.commands.report.retry import details as retry_details
from inspect_tasks.commands.report.retry import differences as retry_differences
from inspect_tasks.commands.report.retry import first_table as retry_table
from inspect_tasks.commands.report.retry.attempts import attempts_of
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.rows import rows_of
from inspect_tasks.commands.report.run_report import by_data
from inspect_tasks.commands.report.short import shortened
from inspect_tasks.commands.report.summary import Summary
from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.results.combining import runs_of
from inspect_tasks.results.finding import read_logs
from inspect_tasks.results.mrcr import MrcrRun

_ABOUT_THE_LETTERS = "Each letter marks the figures that its warning may affect."
_ABOUT_DIFFERENCES = (
    "Each difference is paired, on the rows that both runs selected, and is bold where its 95% confidence "
    "interval excludes 0. The intervals are corrected for the number of runs: if all runs were equal, a "
    "column would have a bold figure at most 1 time in 20."
)


class Report:
    def __init__(
        self,
        places: Sequence[str],
        threshold: float = 0.8,
        combined: bool = False,
        labels: Sequence[str] = (),
        references: Sequence[Reference] = (),
        baseline: str | None = None,
        percent: bool = False,
    ) -> None:
        """Report on the logs in these files and folders. The other arguments are the command's options."""
        logs, self.skipped = read_logs(places)
        runs, joined = runs_of(logs, combined)
        self.notes = [each.note for each in self.skipped] + joined
        self.runs = [
            MrcrReport(run, threshold) if isinstance(run, MrcrRun) else RetryReport(run) for run in runs
        ]
        label_runs(self.runs, labels)
        self.percent = percent
        self._references = references
        self._baseline = find_baseline(baseline, self.runs) if baseline and runs else None
        mrcr = [each for each in self.runs if isinstance(each, MrcrReport)]
        retries = [each for each in self.runs if isinstance(each, RetryReport)]
        mark_published_scores(mrcr)
        self._mrcr, self._retries = by_data(mrcr), by_data(retries)
        self._comparisons = [*mrcr_differences.of_all(mrcr), *retry_differences.of_all(retries)]
        self._deals = mrcr_differences.of_deals_to_show(mrcr, self._comparisons)
        self._marks = assign_marks(self.runs)
        for each in [*with_published_questions(mrcr), *retries]:
            each.marks = self._marks
        colour_runs([*map(with_published_questions, self._mrcr), *self._retries])

    def sections(self) -> list[Section]:
        """The whole report, as people read it."""
        details = [for_people(_details(each), each) for each in self.runs]
        for section, report in zip(details, self.runs, strict=True):
            section.tables += misses_of(report)
        return [*self._overview(), *self._differences(), *details]

    def terminal_sections(self) -> list[Section]:
        """The summary, the warnings and the main tables. One run gets its details too."""
        sections = self._overview() + (self._differences() if self._baseline else [])
        if len(self.runs) == 1:
            sections.append(for_people(_details(self.runs[0]), self.runs[0]))
        return shortened(sections, len(self.runs), self.percent)

    def _overview(self) -> list[Section]:
        summary = Summary(self._comparisons, self.percent)
        answers = [*map(summary.of_mrcr, self._mrcr), *map(summary.of_retries, self._retries)]
        tables = [mrcr_table.side_by_side(runs, self._references) for runs in self._mrcr]
        tables += [
            retry_table.side_by_side(each, self._comparisons, self._baseline) for each in self._retries
        ]
        footnotes = {mark: footnote(kind, self.runs) for kind, mark in self._marks.items()}
        if not footnotes:
            return [*answers, *tables]
        warnings = Section("What could mislead", notes=[_ABOUT_THE_LETTERS], footnotes=footnotes)
        # A reader should meet a warning before its letter.
        return [warnings, *answers, *tables] if summary.borne else [*answers, warnings, *tables]

    def _differences(self) -> list[Section]:
        shown = []
        for runs in self._mrcr:
            shown += mrcr_differences.to_show(runs, self._comparisons, self._baseline)
        for retries in self._retries:
            shown += retry_differences.to_show(retries, self._comparisons, self._baseline)
        tables = difference_tables(shown + self._deals)
        return [Section("Differences", notes=[_ABOUT_DIFFERENCES], tables=tables)] if tables else []

    def cards(self) -> list[card.Card]:
        """What goes on a model card, for each set of data. It takes addresses out of the runs' names."""
        hide_places(self.runs)
        cards = [card.of_mrcr(runs, self._baseline, self._references, self.percent) for runs in self._mrcr]
        return cards + [card.of_retries(runs, self.percent) for runs in self._retries]

    def csv_sections(self) -> list[Section]:
        """All of each run's tables, with its label and warnings, and then the differences of every pair."""
        sections = []
        for each in self.runs:
            details = _details(each)
            details.tables += [retry_details.other_rewards(each)] if isinstance(each, RetryReport) else []
            facts = details.facts | {"log": listing(log.path for log in each.run.parts), "label": each.label}
            warnings = Table("warnings", "", [warning.as_json() for warning in each.warnings])
            sections.append(
                Section("", facts, [*details.tables, warnings, Table("usage", "", [each.run.usage])])
            )
        differences = Table("differences", "", [each.as_json() for each in self._comparisons])
        return [*sections, Section("", tables=[differences])]

    def rows(self) -> list[Line]:
        """A line for each row of each run."""
        return [line for each in self.runs for line in rows_of(each)]

    def attempts(self) -> list[Line]:
        """A line for each attempt of each retry."""
        if not self._retries:
            raise InputError("--format attempts needs the log of a retry. For MRCR, use --format rows.")
        return [line for each in self.runs if isinstance(each, RetryReport) for line in attempts_of(each)]

    def as_json(self) -> dict[str, object]:
        return {
            "runs": [each.as_json() for each in self.runs],
            "comparisons": [each.as_json() for each in self._comparisons],
            "skipped": [each._asdict() for each in self.skipped],
        }


def _details(report: MrcrReport | RetryReport) -> Section:
    return mrcr_details.of_a_run(report) if isinstance(report, MrcrReport) else retry_details.of_a_run(report)
