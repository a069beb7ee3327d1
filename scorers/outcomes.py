"""The scorer that explains an MRCR score."""

import logging
from functools import partial

from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, Scorer, Target, frequency, scorer
from inspect_ai.solver import TaskState
from inspect_tasks.scorers.diagnosis import Case, Outcome, diagnose
from inspect_tasks.scorers.matching import copied_from, shortlist
from inspect_tasks.scorers.response import no_response

from inspect_tasks.data.dialogue import read_dialogue
from inspect_tasks.data.rows import digest
from inspect_tasks.haystack import Haystack, Sent, running_rows

_DISTRACTORS = "mrcr:distractors"
_NO_RESPONSE = "no response"
_WARNINGS = {
    Outcome.OVERFLOW: "the model refused the prompt as too long. Leave out the bins that do not fit with "
    "-T max_context=N, or count such rows as 0 with -T on_overflow=zero.",
    Outcome.INPUT_CUT: "the server seems to have dropped part of the prompt without saying so. Raise the "
    "server's context size (num_ctx in Ollama), or select only the bins that fit.",
    Outcome.OUTPUT_CUT: "the output limit ended the response before the needle was complete. "
    "Raise --max-tokens; reasoning counts towards it.",
    Outcome.BAD_PREFIX: "the right needle scored 0, as the response does not start with the prefix. If "
    "reasoning or a blank line comes first, check the server's reasoning parser. "
    "lenient_ratio scores the text after the prefix.",
    _NO_RESPONSE: "a limit or an error ended the sample before a response arrived, so it is unscored. "
    "Check --token-limit, --message-limit and --time-limit.",
}

logger = logging.getLogger(__name__)


@scorer(metrics=[frequency(Outcome)])
def outcome() -> Scorer:
    """A label and an explanation for each MRCR response. Warns once of each kind of set-up fault."""
    warned: set[tuple[str, str]] = set()

    async def score(state: TaskState, target: Target) -> Score:
        haystack, sent = Haystack.of(state), Sent.of(state.output)
        missing = no_response(state, haystack)
        found = missing or diagnose(_case(state.output, target, haystack), partial(_distractor, state))
        kind = _NO_RESPONSE if missing and missing.outcome == Outcome.OTHER else found.outcome
        if kind in _WARNINGS and (str(state.model), kind) not in warned:
            warned.add((str(state.model), kind))
            logger.warning(f"MRCR {kind}, first in sample {state.sample_id}: {_WARNINGS[kind]}")
        return Score(
            value=found.outcome.value,
            explanation=found.explanation,
            metadata={"returned": found.returned, "tools": bool(state.tools or (sent and sent.tools))},
        )

    return score


def _case(output: ModelOutput, target: Target, haystack: Haystack) -> Case:
    sent = Sent.of(output)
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


def _hit_output_limit(output: ModelOutput, sent: Sent | None) -> bool:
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
    found: dict[str, str] = state.store.get(_DISTRACTORS, {})
    if key not in found and (row := running_rows.get(state.uuid)):
        turns = read_dialogue(row.messages()).turns
        likely = [turns[index] for index in shortlist(copy, [turn.reply for turn in turns])]
        if (match := copied_from(copy, [turn.reply for turn in likely])) is not None:
            found = found | {key: likely[match].request[:200]}
            state.store.set(_DISTRACTORS, found)
    return found.get(key)
