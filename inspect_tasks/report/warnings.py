"""The rows of an MRCR run that could make its numbers mislead."""

from collections import defaultdict

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.logs.ours import mrcr_settings
from inspect_tasks.logs.standings import Ruling, logged_score
from inspect_tasks.report.figures import RunWarning
from inspect_tasks.report.logs import Log, output_of
from inspect_tasks.scorers.mrcr.warnings import WARNINGS, MrcrWarning, advice, from_the_server


def warned_rows(log: Log) -> dict[MrcrWarning, set[str]]:
    """The ids of the rows that each kind of warning touches, for the kinds that touch any."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for sample, ruling in zip(log.samples, log.rulings, strict=True):
        for kind in ruling.warnings:
            found[kind].add(str(sample.id))
    return {kind: found[kind] for kind in WARNINGS if found[kind]}


def as_warnings(log: Log, warned: dict[MrcrWarning, set[str]]) -> list[RunWarning]:
    warnings = []
    for kind, ids in warned.items():
        ruled = [each for each in zip(log.samples, log.rulings, strict=True) if kind in each[1].warnings]
        text = advice(kind, log.header.eval)
        sentences = [text[0].upper() + text[1:]]
        # A retry counts its rows by their attempts.
        if log.kind == "mrcr":
            sentences += _how_they_count(log, ruled)
        first_sample, _ = ruled[0]
        message = " ".join(sentences) + from_the_server(kind, output_of(log, first_sample))
        warnings.append(RunWarning(kind=kind, rows=len(ids), message=message))
    return warnings


def _how_they_count(log: Log, ruled: list[tuple[EvalSampleSummary, Ruling]]) -> list[str]:
    """A sentence on what these samples count as, unless that is simply their score."""
    doubtful = {sample.id for sample, ruling in ruled if ruling.standing == "doubtful"}
    refused = [sample for sample, ruling in ruled if ruling.standing == "refused"]
    if doubtful:
        are_all = doubtful == {sample.id for sample, _ in ruled}
        which = "Such rows" if are_all else f"Of these rows, {len(doubtful):,}"
        return [f"{which} are doubtful, so a conclusion takes them as anything from 0 to 1."]
    if not refused:
        return []
    if mrcr_settings(log.header.eval)["on_overflow"] == "unscored":
        return ["Such rows are left out of the means, and count as 0 in ranks, lengths and verdicts."]
    if any(logged_score(sample) is None for sample in refused):
        return ["Such rows count as 0 here, though the log's own mean leaves them out."]
    return ["Such rows count as 0."]
