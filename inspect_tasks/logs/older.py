"""Gives the logs of releases up to 0.3.0 what today's MRCR records."""

from collections.abc import Sequence

from inspect_ai.log import EvalLog, EvalSample, EvalSampleSummary, EvalSpec
from inspect_ai.model import ModelOutput

from inspect_tasks.core.settings import users_limit
from inspect_tasks.core.usage import tokens_seen
from inspect_tasks.data.dialogue import group_of
from inspect_tasks.logs.ours import mrcr_record
from inspect_tasks.state.mrcr import reply_metadata

BULK = {"messages", "events", "events_data", "attachments", "store", "timelines"}
"""The large fields of a sample, which no reader of a log needs."""


def began_before_040(spec: EvalSpec) -> bool:
    """Whether an earlier release began an MRCR log. `eval-retry` must end it as that release would have."""
    record = mrcr_record(spec)
    return bool(record) and "threshold" not in record


def search_threshold(spec: EvalSpec) -> float | None:
    """A search's threshold, which had a key of its own in the metadata. A user's could replace that."""
    search = (spec.metadata or {}).get("search")
    if not (isinstance(search, dict) and search.keys() == {"threshold"}):
        search = spec.task_args_passed
    threshold = search.get("threshold")
    return None if threshold is None else float(threshold)


def bring_up_to_date(
    header: EvalLog, samples: Sequence[EvalSampleSummary], wholes: Sequence[EvalSample]
) -> None:
    """Complete the summaries of an MRCR log in place. `wholes` holds each sample that lacks its reply."""
    outputs = {(whole.id, whole.epoch): whole.output for whole in wholes}
    limit = users_limit(header.eval, header.plan)
    for sample in samples:
        if lacks_its_reply(sample):
            add_reply(sample, outputs[sample.id, sample.epoch], limit)
        if "group" not in sample.metadata:
            sample.metadata["group"] = group_of(sample.metadata["conversation"], question=str(sample.input))


def add_reply(sample: EvalSampleSummary, output: ModelOutput, limit: int | None) -> None:
    """Record in a sample's `outcome` whatever it lacks of its output. `limit` is the user's own."""
    outcome = (sample.scores or {}).get("outcome")
    if outcome is None:
        return
    # Release 0.1.0 lists no warnings, but some of its outcomes are warnings themselves.
    first_release = {"troubles": [outcome.value], "tokens_seen": tokens_seen(output)}
    by_the_header = {"max_tokens": limit, "limit_is_users": limit is not None}
    outcome.metadata = first_release | by_the_header | reply_metadata(output) | (outcome.metadata or {})


def lacks_its_reply(sample: EvalSampleSummary) -> bool:
    outcome = (sample.scores or {}).get("outcome")
    return outcome is not None and "limit_is_users" not in (outcome.metadata or {})
