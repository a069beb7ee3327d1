"""From an MRCR sample's state to its diagnosis."""

from functools import partial

from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Target
from inspect_ai.solver import TaskState

from inspect_tasks.core.refusals import overflowed
from inspect_tasks.data.dialogue import read_dialogue
from inspect_tasks.data.rows import digest
from inspect_tasks.scorers.mrcr.diagnosis import Case, Diagnosis, Outcome, diagnose
from inspect_tasks.scorers.mrcr.matching import copied_from, shortlist
from inspect_tasks.state.mrcr import Haystack, SentRequest, running_rows

_DISTRACTORS = "mrcr:distractors"


def no_response(state: TaskState, haystack: Haystack) -> Diagnosis | None:
    """Why there is nothing to grade, or None where there is."""
    output = state.output
    # Some servers give the same stop reason when the window fills during a real answer.
    if overflowed(output) and not output.completion.lstrip().startswith(haystack.prefix):
        said = output.error or output.completion
        return Diagnosis(Outcome.OVERFLOW, f"The prompt was refused as too long: {said[:500]}")
    if output.empty and not output.completion:
        return Diagnosis(Outcome.OTHER, "No response arrived: a limit or an error ended the sample first.")
    sent = SentRequest.from_output(output)
    if haystack.by_reference and not (sent and sent.expanded):
        raise RuntimeError(
            "The model was sent a reference in place of the conversation, so its response cannot be scored. "
            "Run with --log-model-api, which uses no references."
        )
    return None


def explain(state: TaskState, target: Target, haystack: Haystack) -> Diagnosis:
    """The diagnosis of a response that did arrive."""
    return diagnose(_case(state.output, target, haystack), partial(_distractor, state))


def _case(output: ModelOutput, target: Target, haystack: Haystack) -> Case:
    sent = SentRequest.from_output(output)
    return Case(
        format=haystack.format,
        response=output.completion,
        answer=target.text,
        prefix=haystack.prefix,
        needles=haystack.needles,
        ordinal=haystack.ordinal,
        hit_output_limit=_hit_output_limit(output, sent),
        tokens_sent=sent.chars / haystack.chars_per_token if sent else None,
        tokens_seen=_tokens_seen(output),
    )


def _hit_output_limit(output: ModelOutput, sent: SentRequest | None) -> bool:
    if output.empty:
        return False
    if output.stop_reason == "unknown" and output.usage and sent and sent.max_tokens:
        # The hf provider gives no reason when it reaches the limit.
        return output.usage.output_tokens >= sent.max_tokens
    return output.stop_reason in ("max_tokens", "model_length")


def _tokens_seen(output: ModelOutput) -> int | None:
    if output.input_context_tokens or not (usage := output.usage):
        return output.input_context_tokens
    return usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)


def _distractor(state: TaskState, copy: str) -> str | None:
    """The request whose reply a text copies. The store keeps it for when the data is not at hand."""
    key = digest(ascii(copy))[:16]
    found: dict[str, str | None] = state.store.get(_DISTRACTORS, {})
    if key not in found and (row := running_rows.get(state.uuid)):
        turns = read_dialogue(row.messages()).turns
        likely = [turns[index] for index in shortlist(copy, [turn.reply for turn in turns])]
        match = copied_from(copy, [turn.reply for turn in likely])
        found = found | {key: None if match is None else likely[match].request[:200]}
        state.store.set(_DISTRACTORS, found)
    return found.get(key)
