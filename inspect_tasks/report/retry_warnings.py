"""What could make a retry's numbers mislead."""

from collections.abc import Sequence

from inspect_tasks.core.verdicts import server_said
from inspect_tasks.report.changes import copies_in
from inspect_tasks.report.curves import Retried
from inspect_tasks.report.figures import RunWarning
from inspect_tasks.report.logs import Log, output_of
from inspect_tasks.report.selected import failure_warnings
from inspect_tasks.report.warnings import as_warnings, warned_rows
from inspect_tasks.state.retry import WARNINGS

_NEARLY_ALL = 0.9
_FEWEST_RETRIES = 5
"""Fewer attempts than this can all be copies by chance."""
_UNCOUNTED = (
    "Attempts that came from the cache were logged with no tokens, as release 0.2.0 and earlier did. So "
    "a comparison at equal tokens is wrong. Run it again, which is free while the cache holds it."
)


def retry_warnings(log: Log, samples: Sequence[Retried]) -> list[RunWarning]:
    own = _of_the_loop(log, samples)
    return [
        *own,
        *_of_mrcr(log, but={warning["kind"] for warning in own}),
        *_repeated(samples),
        *_uncounted(log, samples),
        *failure_warnings(log),
    ]


def _of_the_loop(log: Log, samples: Sequence[Retried]) -> list[RunWarning]:
    """The warnings that the loop gave while it ran."""
    warnings = []
    for kind, message in WARNINGS.items():
        touched = [each for each in samples if kind in each.history.warnings]
        if not touched:
            continue
        if kind in ("overflow", "blocked"):
            message += server_said(output_of(log, touched[0].sample).error)
        warnings.append(_warning(kind, touched, message))
    return warnings


def _of_mrcr(log: Log, but: set[str]) -> list[RunWarning]:
    """MRCR's warnings about the final attempts, but for these kinds."""
    warned = warned_rows(log) if "mrcr" in log.metadata else {}
    return as_warnings(log, {kind: ids for kind, ids in warned.items() if kind not in but})


def _repeated(samples: Sequence[Retried]) -> list[RunWarning]:
    """A warning if nearly all resampled attempts are copies, whatever the cause."""
    resampled = [each for each in samples if each.history.mode == "resample"]
    retries = sum(len(each.history.attempts) - 1 for each in resampled)
    copies = sum(copies_in(each.history) for each in resampled)
    if retries < _FEWEST_RETRIES or copies < _NEARLY_ALL * retries:
        return []
    message = (
        "The resampled attempts nearly all repeat the one before, so they are hardly new draws, and anything "
        "beats them. Check the temperature, and for a fixed seed or a cache in the server. "
        f"It was {copies:,} of {retries:,} attempts after the first."
    )
    return [_warning("repeated", [each for each in resampled if copies_in(each.history)], message)]


def _uncounted(log: Log, samples: Sequence[Retried]) -> list[RunWarning]:
    """A warning if the log counts cached attempts as free."""
    if not log.header.plan.config.cache:
        return []
    touched = [
        each
        for each in samples
        if any(attempt.answer and not attempt.tokens for attempt in each.history.attempts)
    ]
    return [_warning("uncounted", touched, _UNCOUNTED)] if touched else []


def _warning(kind: str, touched: Sequence[Retried], message: str) -> RunWarning:
    return RunWarning(kind=kind, rows=len({each.sample.id for each in touched}), message=message)
