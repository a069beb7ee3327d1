"""The rows of an MRCR run that could make its numbers mislead."""

from collections import defaultdict

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.report.figures import RunWarning
from inspect_tasks.report.logs import Log, outcome_metadata, score_of
from inspect_tasks.scorers.mrcr.remedies import REMEDIES, Trouble
from inspect_tasks.scorers.mrcr.signs import Counted, cut_to_one_count, given_one_response


def troubled_rows(log: Log) -> dict[Trouble, set[str]]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    for sample in log.samples:
        # The outcomes of a log of release 0.1.0 list no troubles, but some are troubles themselves.
        for trouble in outcome_metadata(sample).get("troubles", [score_of("outcome", sample)]):
            found[trouble].add(str(sample.id))
    counted = [
        Counted(str(sample.id), sample.metadata["conversation"], sample.metadata["chars"], tokens)
        for sample in log.samples
        if (tokens := outcome_metadata(sample).get("tokens_seen", _prompt_tokens(sample)))
    ]
    found["input_cut"] |= {row.id for row in cut_to_one_count(counted)}
    hashes = [(str(sample.id), outcome_metadata(sample).get("response_hash")) for sample in log.samples]
    found["same_response"] = set(given_one_response((id, hashed) for id, hashed in hashes if hashed))
    return {trouble: found[trouble] for trouble in REMEDIES if found[trouble]}


def as_warnings(troubles: dict[Trouble, set[str]]) -> list[RunWarning]:
    return [
        RunWarning(kind=kind, rows=len(ids), message=REMEDIES[kind][0].upper() + REMEDIES[kind][1:])
        for kind, ids in troubles.items()
    ]


def _prompt_tokens(sample: EvalSampleSummary) -> int:
    return sum(
        usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        for usage in sample.model_usage.values()
    )
