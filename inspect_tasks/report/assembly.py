"""A whole report: the runs, their paired differences, and the logs left out."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspect_tasks.report.comparisons import compare
from inspect_tasks.report.figures import Comparison
from inspect_tasks.report.logs import Skipped, read_logs
from inspect_tasks.report.mrcr import mrcr_report
from inspect_tasks.report.retry import retry_report
from inspect_tasks.report.runs import AnyReport


@dataclass(frozen=True)
class Report:
    runs: list[AnyReport]
    comparisons: list[Comparison]
    skipped: list[Skipped]


def build_report(places: Sequence[str]) -> Report:
    logs, skipped = read_logs(places)
    runs: list[AnyReport] = []
    for log in logs:
        try:
            run: AnyReport = mrcr_report(log) if log.kind == "mrcr" else retry_report(log)
        except (KeyError, TypeError, ValueError) as error:
            skipped.append(
                Skipped(log.header.location, f"its scores are not as this task writes them: {error!r}")
            )
            continue
        mode = f", {run.fields['settings'].get('mode', 'retry')}" if log.kind == "retry" else ""
        run.fields["label"] = f"{len(runs) + 1}: {run.fields['model']}{mode}"
        runs.append(run)
    return Report(runs, compare(runs), skipped)
