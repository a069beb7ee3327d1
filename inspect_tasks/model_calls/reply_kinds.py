"""The kind of a reply. Both tasks go by it, and grade only an answer.

Inspect recognises few refusals, gives the server's words as the completion of those that it does, and
passes on a reply that the server broke off as if the model had ended it.

`overflow` and `blocked` are results that people publish, so each needs evidence. In doubt it is a failure.
"""

import re
from dataclasses import dataclass
from typing import Literal

from inspect_ai.model import ContentReasoning, ModelOutput, StopReason

from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.model_calls import refusal_patterns
from inspect_tasks.model_calls.replies import finish_reason, first_choice, status_of, words_of

Kind = Literal["answer", "overflow", "blocked", "failure"]

QUOTED_CHARS = 500

_FINISH = "finish_reason"
_MODEL_WROTE = "blocked_text_is_the_models"
_OVERFLOW_STATUSES = (None, 400, 413, 422, 424, 500)
_BLOCK_STATUSES = (None, 400, 403, 406, 422, 451, 500)
# In order: the first that a finish reason matches. One that matches none is a failure.
_FINISHES: list[tuple[str, Kind]] = [
    (r"filter|sensitive|safety|toxic|block|guardrail|moderation|recitation|refusal|prohibited", "blocked"),
    (r"^(language|spii|escalation|model_armor)$", "blocked"),
    (r"context|model_length", "overflow"),
    (r"error|abort|cancel|fail|time|incomplete|interrupt", "failure"),
    (r"stop|eos|eot|^end|complete|finished|done|normal|length|token|turn|tool|call|repetit", "answer"),
]
# Gemini's finish reason for an account that is disabled.
_ACCOUNT_DISABLED = "PUP_LIMITED_DISABLED"


@dataclass(frozen=True)
class Classified:
    """A reply's kind, with the evidence for it."""

    kind: Kind
    said: str = ""
    """The server's words, unless it answered."""
    status: int | None = None
    """A failure's HTTP status, which may have come inside a reply with the status 200."""
    model_wrote: bool = False
    """Whether a blocked reply's text is the model's own, such as its refusal, and not the server's."""

    @property
    def quote(self) -> str:
        """The start of the server's words."""
        return self.said[:QUOTED_CHARS]


def classify(
    result: ModelOutput | BaseException, response: object = None, streamed: bool = False
) -> Classified:
    """The kind of what a model call returned or raised.

    Args:
        result: The output or the error.
        response: The body of the server's reply, where it is known.
        streamed: Whether the request asked for the reply in pieces.
    """
    body = response if isinstance(response, dict) else {}
    if isinstance(result, BaseException):
        sources = (result, body.get("error"))
        return _by_words(words_of(*sources), status_of(*sources))
    choice = first_choice(body)
    finish = finish_reason(body) or (result.metadata or {}).get(_FINISH, "")
    error = choice.get("error") or (body.get("error") if choice or finish else None)
    if error:
        return _by_words(words_of(error) or str(error), status_of(error))

    reason = None if result.empty else result.stop_reason
    # Inspect turns some errors into outputs by a loose rule, such as any that has the word "blocked".
    if reason in ("content_filter", "model_length") and not finish and words_of(body):
        return _by_words(words_of(body), status_of(body, result.error, result.completion) or 400)
    if reason == "content_filter":
        return _blocked(result, finish)
    if reason == "model_length" and not finish and not _model_wrote(result):
        return _called_too_long(result)
    if result.error:
        return _by_words(result.error, None)

    if (result.empty and not result.completion) or body.get("candidates", True) in (None, []):
        return Classified("failure", "The reply holds no message.")
    # The logged requests to Anthropic and Gemini do not show streaming, but a whole reply has a reason.
    needs_a_reason = (streamed and bool(choice)) or body.get("type") == "message" or "candidates" in body
    if needs_a_reason and not finish:
        return Classified("failure", "The stream ended before the reply did.")
    if not finish or reason == "max_tokens":
        return Classified("answer")
    return _by_finish(result, finish)


def as_output(
    classified: Classified, model: str, result: ModelOutput | Exception | None, response: object = None
) -> ModelOutput:
    """A call's result as scorers may see it. `classify` gives it the same kind with no more to go on.

    An overflow or a block keeps its stop reason, and no text but the model's own. Its error is what was said.
    """
    output = result if isinstance(result, ModelOutput) else None
    if classified.kind == "answer" and output is not None:
        finish = finish_reason(response) if isinstance(response, dict) else ""
        if _kind_of(finish) != "overflow":
            return output
        # The window filled during the answer.
        choices = [choice.model_copy(update={"stop_reason": "model_length"}) for choice in output.choices]
        metadata = (output.metadata or {}) | {_FINISH: finish}
        return output.model_copy(update={"choices": choices, "metadata": metadata})
    reason: StopReason = "content_filter" if classified.kind == "blocked" else "model_length"
    empty = ModelOutput.from_content(
        model=model,
        content="",
        stop_reason=reason,
        error=classified.quote or classified.kind,
        stop_details=output.choices[0].stop_details if output and not output.empty else None,
    )
    if classified.model_wrote and output is not None:
        choices = [choice.model_copy(update={"stop_reason": reason}) for choice in output.choices]
        metadata = (output.metadata or {}) | {_MODEL_WROTE: True}
        return output.model_copy(update={"choices": choices, "metadata": metadata, "error": empty.error})
    return (output or empty).model_copy(
        update={"choices": empty.choices, "completion": "", "error": empty.error}
    )


def server_said(words: str | None) -> str:
    """A sentence to end a warning with, which quotes the server so that a wrong kind can be seen."""
    one_line = with_public_urls(" ".join((words or "").split()))
    # Where the server said nothing, `as_output` puts the kind's name in place of its words.
    if one_line in ("", "overflow", "blocked"):
        return ""
    return f' The server said: "{one_line[:QUOTED_CHARS]}"'


def _by_words(said: str, status: int | None) -> Classified:
    """The kind of a refusal, from what the server said and its HTTP status, if that is known."""
    # Some servers give an overflow a 500, and so does Inspect for an error inside a stream of Anthropic's.
    is_crowded = status in (None, 500) and refusal_patterns.says_slots_are_crowded(said)
    may_overflow = status in _OVERFLOW_STATUSES and not is_crowded
    if (
        may_overflow
        and refusal_patterns.says_too_long(said)
        and not refusal_patterns.says_body_limit_only(said, status)
    ):
        return Classified("overflow", said)
    if status in _BLOCK_STATUSES and refusal_patterns.says_filtered(said):
        return Classified("blocked", said)
    return Classified("failure", said, status)


def _called_too_long(output: ModelOutput) -> Classified:
    """The kind where a provider's `model_length` comes with no body: overflow, unless words refute it."""
    if not output.completion:
        return Classified("overflow", output.error or "")
    said = words_of(output.error, output.completion)
    status = status_of(output.error, output.completion) or 400
    other_cause = (
        refusal_patterns.says_output_limit_only(said)
        or refusal_patterns.says_body_limit_only(said, status)
        or refusal_patterns.says_out_of_memory(said)
    )
    if other_cause or status not in _OVERFLOW_STATUSES:
        return Classified("failure", said, status)
    return Classified("overflow", said)


def _blocked(output: ModelOutput, finish: str) -> Classified:
    """The kind of an output that a filter, or the model's own refusal, has ended."""
    details = output.choices[0].stop_details
    counted = bool(output.usage and output.usage.output_tokens)
    # A guardrail puts its own message in place of the model's, and still counts the model's tokens.
    replaced = "guardrail" in f"{finish} {details.type if details else ''}".lower()
    classified_before = _MODEL_WROTE in (output.metadata or {})
    model_wrote = classified_before or (counted and not replaced and not output.error)
    if output.error:
        said = output.error
    elif details and details.explanation:
        said = details.explanation
    elif finish or model_wrote:
        said = _ended_with(finish or "content_filter")
    else:
        said = output.completion
    return Classified("blocked", said, model_wrote=model_wrote)


def _by_finish(output: ModelOutput, finish: str) -> Classified:
    kind = _kind_of(finish)
    if kind == "answer" or (kind == "overflow" and _has_content(output)):
        return Classified("answer")
    if kind == "blocked":
        return _blocked(output, finish)
    return Classified(kind, _ended_with(finish), 403 if finish == _ACCOUNT_DISABLED else None)


def _ended_with(finish: str) -> str:
    return f"The reply ended with the reason {finish!r}."


def _kind_of(finish: str) -> Kind:
    return next((kind for pattern, kind in _FINISHES if re.search(pattern, finish.lower())), "failure")


def _model_wrote(output: ModelOutput) -> bool:
    """Whether the text of an output with no finish reason is the model's: it was counted as output."""
    counted = bool(output.usage and output.usage.output_tokens) and not output.error
    text = output.completion
    is_error = len(text) < QUOTED_CHARS and refusal_patterns.says_too_long(f"prompt: {text}")
    return counted and _has_content(output) and not is_error


def _has_content(output: ModelOutput) -> bool:
    """Whether an output has text, reasoning or a tool call."""
    if output.completion or output.empty:
        return bool(output.completion)
    parts = output.message.content
    return bool(output.message.tool_calls) or any(isinstance(part, ContentReasoning) for part in parts)
