"""The rows of an MRCR run that could make its numbers mislead."""

from collections import defaultdict

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.core.usage import prompt_tokens
from inspect_tasks.report.figures import RunWarning
from inspect_tasks.report.logs import Log, outcome_metadata, output_of, score_of
from inspect_tasks.scorers.mrcr.across_rows import Counted, cut_to_one_count, given_one_response
from inspect_tasks.scorers.mrcr.warnings import WARNINGS, MrcrWarning, message


def warned_rows(log: Log) -> dict[MrcrWarning, set[str]]:
    """The ids of the rows that each kind of warning touches, for the kinds that touch any."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    counts = []
    hashes = []
    for sample in log.samples:
        id = str(sample.id)
        metadata = outcome_metadata(sample)
        for kind in _kinds_of(sample):
            found[kind].add(id)
        tokens = metadata.get("tokens_seen", sum(map(prompt_tokens, sample.model_usage.values())))
        if tokens and not metadata.get("window"):
            counts.append(Counted(id, sample.metadata["conversation"], sample.metadata["chars"], tokens))
        if response_hash := metadata.get("response_hash"):
            hashes.append((id, response_hash))
    found["input_cut"] |= {row.id for row in cut_to_one_count(counts)}
    found["same_response"] = set(given_one_response(hashes))
    return {kind: found[kind] for kind in WARNINGS if found[kind]}


def as_warnings(log: Log, warned: dict[MrcrWarning, set[str]]) -> list[RunWarning]:
    warnings = []
    for kind, ids in warned.items():
        samples = [sample for sample in log.samples if str(sample.id) in ids]
        # With epochs, only some of a row's samples may have drawn the warning.
        touched = [sample for sample in samples if kind in _kinds_of(sample)] or samples
        text = message(kind, output_of(log, touched[0]), log.header.eval)
        warnings.append(RunWarning(kind=kind, rows=len(ids), message=text[0].upper() + text[1:]))
    return warnings


def _kinds_of(sample: EvalSampleSummary) -> list[str]:
    """The warnings that a sample drew by itself."""
    # A log of release 0.1.0 lists none, but some of its outcomes are warnings themselves.
    kinds: list[str] = outcome_metadata(sample).get("troubles", [score_of("outcome", sample)])
    return kinds
