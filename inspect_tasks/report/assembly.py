"""A whole report: the runs, their paired differences, and the logs left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from inspect_tasks.report.combining import Reported, combine
from inspect_tasks.report.comparisons import compare, why_not_compared
from inspect_tasks.report.figures import Comparison
from inspect_tasks.report.labels import find_baseline, label_runs
from inspect_tasks.report.logs import Log, Skipped, read_logs
from inspect_tasks.report.mrcr import mrcr_report
from inspect_tasks.report.recall import mark_published_scores
from inspect_tasks.report.references import Reference
from inspect_tasks.report.retry import retry_report
from inspect_tasks.report.runs import AnyReport


@dataclass(frozen=True)
class Report:
    runs: list[AnyReport]
    comparisons: list[Comparison]
    skipped: list[Skipped]
    notes: list[str]
    """A line on each log that was skipped, combined or kept apart, and on retries that were not compared."""
    references: Sequence[Reference]
    baseline: AnyReport | None
    """The run that differences are taken from, if the user named one."""

    def pools(self) -> list[dict[int, AnyReport]]:
        """The runs, grouped by the data that they ran on. Each is under its number in the report."""
        pools: dict[str, dict[int, AnyReport]] = {}
        for number, run in enumerate(self.runs, 1):
            pools.setdefault(run.pool, {})[number] = run
        return list(pools.values())


def build_report(
    places: Sequence[str],
    threshold: float = 0.8,
    combined: bool = False,
    labels: Sequence[str] = (),
    references: Sequence[Reference] = (),
    baseline: str | None = None,
) -> Report:
    """Report on the logs in these files and folders. `combined` joins the logs that make one run."""
    reported, skipped, notes = read_runs(places, threshold, combined)
    runs = [each.run for each in reported]
    label_runs(runs, labels)
    mark_published_scores(runs)
    comparisons = compare(runs)
    return Report(
        runs=runs,
        comparisons=comparisons,
        skipped=skipped,
        notes=notes + why_not_compared(runs, comparisons),
        references=references,
        baseline=find_baseline(baseline, runs) if baseline and runs else None,
    )


def read_runs(
    places: Sequence[str], threshold: float, combined: bool
) -> tuple[list[Reported], list[Skipped], list[str]]:
    """The runs in these places, the logs that were skipped, and a line on each skipped or combined."""
    logs, skipped = read_logs(places)
    report = partial(_report_on, threshold=threshold)
    reported = [Reported(log, report(log)) for log in logs]
    notes: list[str] = []
    if combined:
        reported, notes = combine(reported, report)
    return reported, skipped, [f"Skipped {log}: {reason}." for log, reason in skipped] + notes


def _report_on(log: Log, threshold: float) -> AnyReport:
    return mrcr_report(log, threshold) if log.kind == "mrcr" else retry_report(log)
