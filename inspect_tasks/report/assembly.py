"""A whole report: the runs, their paired differences, and the logs left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspect_tasks.report.combining import combine
from inspect_tasks.report.comparisons import compare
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
    notes: list[str]
    """Why logs were not combined."""
    references: Sequence[Reference]

    def pools(self) -> list[dict[int, AnyReport]]:
        """The runs on each data, by their number in the report."""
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
    logs, skipped = read_logs(places)
    pairs, notes = list(_runs(logs, threshold, skipped)), list[str]()
    if combined:
        logs, notes = combine(pairs)
        pairs = list(_runs(logs, threshold, skipped))
    runs = [run for _, run in pairs]
    label_runs(runs, labels)
    return Report(runs, compare(runs), skipped, notes, references)


def _runs(logs: list[Log], threshold: float, skipped: list[Skipped]) -> Iterator[tuple[Log, AnyReport]]:
    for log in logs:
        try:
            yield log, mrcr_report(log, threshold) if log.kind == "mrcr" else retry_report(log)
        except (KeyError, TypeError, ValueError) as error:
            skipped.append(
                Skipped(log.header.location, f"its scores are not as this task writes them: {error!r}")
            )
