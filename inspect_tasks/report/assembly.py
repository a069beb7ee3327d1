"""A whole report: the runs, their paired differences, and the logs left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspect_tasks.report.combining import combine
from inspect_tasks.report.comparisons import compare, why_not_compared
from inspect_tasks.report.figures import Comparison
from inspect_tasks.report.labels import label_runs
from inspect_tasks.report.logs import Log, Skipped, read_logs
from inspect_tasks.report.mrcr import mrcr_report
from inspect_tasks.report.references import Reference
from inspect_tasks.report.retry import retry_report
from inspect_tasks.report.runs import AnyReport


@dataclass(frozen=True)
class Report:
    runs: list[AnyReport]
    comparisons: list[Comparison]
    skipped: list[Skipped]
    not_combined: list[str]
    """Why logs were not combined."""
    not_compared: list[str]
    """Why retries were not compared."""
    references: Sequence[Reference]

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
) -> Report:
    """Report on the logs in these files and folders. `combined` joins the logs that make one run."""
    logs, skipped = read_logs(places)
    reported = list(_with_reports(logs, threshold, skipped))
    not_combined: list[str] = []
    if combined:
        logs, not_combined = combine(reported)
        reported = list(_with_reports(logs, threshold, skipped))
    runs = [run for _, run in reported]
    label_runs(runs, labels)
    comparisons = compare(runs)
    return Report(
        runs=runs,
        comparisons=comparisons,
        skipped=skipped,
        not_combined=not_combined,
        not_compared=why_not_compared(runs, comparisons),
        references=references,
    )


def _with_reports(
    logs: list[Log], threshold: float, skipped: list[Skipped]
) -> Iterator[tuple[Log, AnyReport]]:
    """Each log with its report. A log whose scores cannot be understood is added to `skipped` instead."""
    for log in logs:
        try:
            run = mrcr_report(log, threshold) if log.kind == "mrcr" else retry_report(log)
        except (KeyError, TypeError, ValueError) as error:
            reason = f"its scores are not as this task writes them: {error!r}"
            skipped.append(Skipped(log.header.location, reason))
        else:
            yield log, run
