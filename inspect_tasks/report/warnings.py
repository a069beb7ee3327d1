"""The rows of an MRCR run that could make its numbers mislead."""

from collections import defaultdict

from inspect_tasks.core.usage import prompt_tokens
from inspect_tasks.report.figures import RunWarning
from inspect_tasks.report.logs import Log, outcome_metadata, score_of
from inspect_tasks.scorers.mrcr.across_rows import Counted, cut_to_one_count, given_one_response
from inspect_tasks.scorers.mrcr.warnings import WARNINGS, MrcrWarning


def warned_rows(log: Log) -> dict[MrcrWarning, set[str]]:
    """The ids of the rows that each kind of warning touches, for the kinds that touch any."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    counts = []
    hashes = []
    for sample in log.samples:
        id = str(sample.id)
        metadata = outcome_metadata(sample)
        # A log of release 0.1.0 lists no warnings, but some of its outcomes are warnings themselves.
        for kind in metadata.get("troubles", [score_of("outcome", sample)]):
            found[kind].add(id)
        if tokens := metadata.get("tokens_seen", sum(map(prompt_tokens, sample.model_usage.values()))):
            counts.append(Counted(id, sample.metadata["conversation"], sample.metadata["chars"], tokens))
        if response_hash := metadata.get("response_hash"):
            hashes.append((id, response_hash))
    found["input_cut"] |= {row.id for row in cut_to_one_count(counts)}
    found["same_response"] = set(given_one_response(hashes))
    return {kind: found[kind] for kind in WARNINGS if found[kind]}


def as_warnings(warned: dict[MrcrWarning, set[str]]) -> list[RunWarning]:
    return [
        RunWarning(kind=kind, rows=len(ids), message=WARNINGS[kind][0].upper() + WARNINGS[kind][1:])
        for kind, ids in warned.items()
    ]
