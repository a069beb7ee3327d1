"""Reads a sample's response, and all that its diagnosis needs, out of its state."""

from functools import partial

from inspect_ai.event import CompactionEvent, ModelEvent, ToolEvent
from inspect_ai.log import transcript
from inspect_ai.model import ContentReasoning, ModelOutput
from inspect_ai.scorer import Target
from inspect_ai.solver import TaskState

from inspect_tasks.logs.mrcr_records import EMPTY_CELL, UNRECORDED, Haystack, SentRequest
from inspect_tasks.model_calls.guard import bypassed_the_guard
from inspect_tasks.model_calls.reply_kinds import classify
from inspect_tasks.model_calls.requests import is_evaluated, model_calls
from inspect_tasks.model_calls.tokens import (
    ASKED_OLLAMA,
    ended_at_the_limit,
    reached_limit,
    tokens_seen,
    written_tokens,
)
from inspect_tasks.mrcr_data.dialogue import read_dialogue
from inspect_tasks.mrcr_data.rows import digest
from inspect_tasks.mrcr_run.live_run import running_row
from inspect_tasks.scorers.mrcr.copies import copied_from, shortlist
from inspect_tasks.scorers.mrcr.diagnosis import Case, Diagnosis, Ending, Outcome, diagnose
from inspect_tasks.scorers.mrcr.grading import after_prefix

_SUBMISSIONS = "mrcr:submissions"
_DISTRACTORS = "mrcr:distractors"
_SENT_CHARS = "mrcr:sent_chars"
_TOKENS_PER_WORD = 1.25


def no_response(state: TaskState, haystack: Haystack) -> Diagnosis | None:
    """Why there is nothing to grade, or None where there is."""
    output = state.output
    if output.empty and not output.completion:
        said = "No response arrived: a limit or an error ended the sample first."
        return Diagnosis(Outcome.OTHER, said, warnings=("no_response",))
    if (output.metadata or {}).get(UNRECORDED):
        return Diagnosis(Outcome.OTHER, "No response to this row was recorded.", warnings=("unrecorded",))
    if (output.metadata or {}).get(EMPTY_CELL):
        return Diagnosis(Outcome.OTHER, "The recorded response is an empty cell.", warnings=("empty_cell",))
    classified = classify(output)
    if classified.kind == "overflow":
        return Diagnosis(
            Outcome.OVERFLOW,
            f"The prompt was refused as too long: {classified.quote}",
            warnings=("overflow",),
        )
    if classified.kind == "blocked":
        return Diagnosis(
            Outcome.BLOCKED, f"The provider's filter blocked it: {classified.quote}", warnings=("blocked",)
        )
    if classified.kind == "failure":
        raise RuntimeError(f"The model call failed: {classified.quote}")
    sent = SentRequest.of(output)
    if haystack.by_reference and not (sent and sent.expanded):
        raise RuntimeError(
            "The model was sent a reference in place of the conversation, so its response cannot be scored. "
            "Run with --log-model-api, which uses no references."
        )
    if sent is None and running_row(state) and _has_bypassed_the_guard(str(state.model)):
        raise RuntimeError(bypassed_the_guard(state.model))
    return None


def _has_bypassed_the_guard(model: str) -> bool:
    """Whether a reply of the evaluated model lacks the guard's mark. An agent's output may be made of it."""
    evaluated = [
        call for call in model_calls() if is_evaluated(call, model) and not (call.error or call.output.empty)
    ]
    return any(SentRequest.of(call.output) is None for call in evaluated)


def explain(state: TaskState, target: Target, haystack: Haystack) -> Diagnosis:
    """The diagnosis of a response that did arrive."""
    return diagnose(_case(state, target, haystack), partial(_distractor, state, haystack))


def sent_share(state: TaskState, haystack: Haystack) -> float | None:
    """The sample's largest request as a share of its conversation, up to 1; None if it made no request.

    Requests before a compaction do not count: the one that writes a summary holds the whole conversation.
    """
    if running_row(state) and _SENT_CHARS not in state.store:
        calls: list[ModelEvent] = []
        for event in transcript().history.events_from(0):
            if isinstance(event, CompactionEvent):
                calls.clear()
            elif isinstance(event, ModelEvent):
                calls.append(event)
        largest = max((_chars_sent(call) for call in calls if not call.error), default=None)
        state.store.set(_SENT_CHARS, largest)
    chars: int | None = state.store.get(_SENT_CHARS)
    return None if chars is None or not haystack.chars else min(chars / haystack.chars, 1.0)


def _chars_sent(call: ModelEvent) -> int:
    sent = SentRequest.of(call.output)
    return sent.chars if sent else sum(len(message.text) for message in call.input)


def _case(state: TaskState, target: Target, haystack: Haystack) -> Case:
    output = state.output
    sent = SentRequest.of(output)
    content = [] if output.empty else output.message.content
    written = written_tokens(output.usage) if output.usage else 0
    response = response_of(state)
    return Case(
        format=haystack.format,
        response=response,
        answer=target.text,
        prefix=haystack.prefix,
        needles=haystack.needles,
        ordinal=haystack.ordinal,
        ending=_ending(output, sent, written, _breaks_off(response, haystack)),
        tokens_sent=_tokens_sent(output, sent, haystack),
        tokens_seen=tokens_seen(output),
        window=sent.window if sent else None,
        evidence_of_truncation=sent.evidence_of_truncation if sent else None,
        tokens_written=written,
        published=haystack.published,
        reasoning="".join(part.reasoning for part in content if isinstance(part, ContentReasoning)),
    )


def _tokens_sent(output: ModelOutput, sent: SentRequest | None, haystack: Haystack) -> float | None:
    """The tokens to expect for the prompt, erring low; None where the server's count is no evidence."""
    if sent is None or sent.window or ASKED_OLLAMA in (output.metadata or {}):
        return None
    by_chars = sent.chars / haystack.chars_per_token
    return by_chars if sent.words is None else min(by_chars, _TOKENS_PER_WORD * sent.words)


def _breaks_off(response: str, haystack: Haystack) -> bool:
    """Whether a response has not come to the prefix, or ends in the middle of a needle."""
    copy = after_prefix(response, haystack.prefix)
    needles = [needle.strip() for needle in haystack.needles]
    if copy in needles:
        return False
    return haystack.prefix not in response or any(needle.startswith(copy) for needle in needles)


def _ending(output: ModelOutput, sent: SentRequest | None, written: int, breaks_off: bool) -> Ending:
    """What ended a response of `written` tokens."""
    reason = None if output.empty else output.stop_reason
    max_tokens = sent.max_tokens if sent else None
    if reason == "model_length":
        return "window"
    if reason != "max_tokens" and not reached_limit(output, max_tokens, breaks_off):
        return "own"
    # Servers give this reason for a full window, and for a limit of their own, too.
    if sent and sent.window:
        is_full = (tokens_seen(output) or 0) + written >= sent.window
        return "window" if is_full and (max_tokens is None or written < max_tokens) else "limit"
    return "limit" if ended_at_the_limit(written, max_tokens) else "limit or window"


def _distractor(state: TaskState, haystack: Haystack, copy: str) -> str | None:
    """The request of a reply that a text is more like than any needle. Stored, for `inspect score`."""
    key = digest(ascii(copy))[:16]
    found: dict[str, str | None] = state.store.get(_DISTRACTORS, {})
    row = running_row(state)
    if row and key not in found:
        turns = read_dialogue(row.messages()).turns
        likely = [turns[index] for index in shortlist(copy, [turn.reply for turn in turns])]
        needles = [row.answer.strip().removeprefix(row.prefix), *haystack.needles]
        match = copied_from(copy, [*needles, *(turn.reply for turn in likely)])
        request = None
        if match is not None and match >= len(needles):
            request = likely[match - len(needles)].request[:200]
        found = found | {key: request}
        state.store.set(_DISTRACTORS, found)
    return found.get(key)


def response_of(state: TaskState) -> str:
    """A sample's response. A submission is stored by its completion, for `inspect score`."""
    completion = state.output.completion
    key = digest(ascii(completion))[:16]
    stored: dict[str, str] = state.store.get(_SUBMISSIONS, {})
    if running_row(state) and (submitted := _submitted(completion)):
        stored = stored | {key: submitted}
        state.store.set(_SUBMISSIONS, stored)
    return stored.get(key, completion)


def _submitted(completion: str) -> str | None:
    """The result of the tool call that an agent made this completion from, if it did.

    `react()` joins the model's last message and the submission, and strips the whitespace that is graded.
    """
    history = transcript().history
    last_call = history.find_last(lambda event: event.event == "model")
    if not isinstance(last_call, ModelEvent) or last_call.output.empty:
        return None
    message = last_call.output.message
    said = message.text.strip()
    if not (message.tool_calls and completion.startswith(said)):
        return None
    called = {call.id for call in message.tool_calls}
    added = completion.removeprefix(said)
    for event in reversed(history.events_from(0)):
        if isinstance(event, ToolEvent) and event.id in called and not event.error:
            result = str(event.result)
            if result.strip() and added.endswith(result.strip()):
                return result
    return None
