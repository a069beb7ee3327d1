"""A whole report: the runs, their paired differences, and the logs left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from inspect_tasks.report.logs import Skipped, read_logs
from inspect_tasks.report.mrcr import mrcr_report
from inspect_tasks.report.retry import retry_report
from inspect_tasks.report.runs import Fields, RunReport
from inspect_tasks.report.statistics import difference_interval


@dataclass(frozen=True)
class Report:
    runs: list[RunReport]
    comparisons: list[Fields]
    skipped: list[Skipped]


def build_report(places: Sequence[str]) -> Report:
    logs, skipped = read_logs(places)
    runs: list[RunReport] = []
    for log in logs:
        try:
            run = mrcr_report(log) if log.kind == "mrcr" else retry_report(log)
        except (KeyError, TypeError, ValueError) as error:
            skipped.append(
                Skipped(log.header.location, f"its scores are not as this task writes them: {error!r}")
            )
            continue
        mode = f", {run.fields['settings'].get('mode', 'retry')}" if log.kind == "retry" else ""
        run.fields["label"] = f"{len(runs) + 1}: {run.fields['model']}{mode}"
        runs.append(run)
    pairs = [(a, b) for a, b in combinations(runs, 2) if a.pool == b.pool]
    return Report(runs, [difference for a, b in pairs for difference in _differences(a, b)], skipped)


def _differences(a: RunReport, b: RunReport) -> Iterator[Fields]:
    for measure, rows in a.measures.items():
        others = {(row.id, row.fingerprint): row.value for row in b.measures.get(measure, [])}
        shared = [row for row in rows if (row.id, row.fingerprint) in others]
        if shared:
            differences = [row.value - others[row.id, row.fingerprint] for row in shared]
            mean, low, high = difference_interval(differences, [row.cluster for row in shared])
            names = {"a": a.fields["label"], "b": b.fields["label"], "measure": measure}
            yield names | {"difference": mean, "low": low, "high": high, "rows": len(shared)}
