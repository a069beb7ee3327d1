"""The verdict on a model call. Both tasks use it, and grade only an answer.

Inspect recognises few refusals, gives the server's words as the completion of those that it does, and
passes on a reply that the server broke off as if the model had ended it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from inspect_ai.model import ContentReasoning, ModelOutput, StopReason

from inspect_tasks.core import wording

Kind = Literal["answer", "overflow", "blocked", "failure"]

_QUOTED_CHARS = 500
_FINISH = "finish_reason"
# A body's other fields may echo the request, whose text must not be taken for the server's.
_WORD_FIELDS = {
    *("error", "errors", "message", "msg", "code", "type", "detail", "details", "loc", "metadata", "raw"),
    *("base_resp", "status_msg", "violations", "quotametric", "quotavalue"),
}
_STATUS_FIELDS = ("status_code", "code", "HTTPStatusCode")
# In order: the first that a finish reason matches. One that matches none is a failure.
_FINISHES: list[tuple[str, Kind]] = [
    (r"filter|sensitive|safety|toxic|block|guardrail|moderation|recitation|refusal|^language", "blocked"),
    (r"context|model_length", "overflow"),
    (r"error|abort|cancel|fail|time|incomplete|interrupt", "failure"),
    (
        r"stop|eos|eot|^end|complete|finished|done|normal|length|token|turn|tool|call|repetit|malformed",
        "answer",
    ),
]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    said: str = ""
    """The server's words, unless it answered."""
    status: int | None = None
    """A failure's HTTP status, which may have come inside a reply with the status 200."""

    @property
    def quote(self) -> str:
        return self.said[:_QUOTED_CHARS]


def judge(result: ModelOutput | BaseException, response: object = None, streamed: bool = False) -> Verdict:
    """The verdict on what a model call returned or raised.

    Args:
        result: The output or the error.
        response: The body of the server's reply, where it is known.
        streamed: Whether the reply came in pieces. The last of them must then say why it ended.
    """
    body = response if isinstance(response, dict) else {}
    if isinstance(result, BaseException):
        sources = [*_error_bodies(result), body.get("error"), body.get("base_resp")]
        return _refusal(next(filter(None, map(_words, sources)), ""), _status(*_causes(result), *sources))
    choice = _first_choice(body)
    finish = _finish_reason(body, choice) or (result.metadata or {}).get(_FINISH, "")
    reason = None if result.empty else result.stop_reason
    inner = choice.get("error") or (body.get("error") if choice or finish else None)
    if inner:
        return _refusal(_words(inner) or str(inner), _status(inner))
    if reason == "content_filter":
        return Verdict("blocked", result.error or _filter_words(result, finish))
    if reason == "model_length" and not finish and not _model_wrote(result):
        said = result.error or result.completion
        return (
            Verdict("failure", said, 400)
            if wording.says_output_limit_only(said)
            else Verdict("overflow", said)
        )
    if result.error:
        return _refusal(result.error, None)
    if (result.empty and not result.completion) or (
        not choice and body.get("candidates", True) in (None, [])
    ):
        return Verdict("failure", "The reply holds no message.")
    if streamed and choice and not finish:
        return Verdict("failure", "The stream ended before the reply did.")
    return _by_finish(result, reason, finish)


def as_output(
    verdict: Verdict, model: str, output: ModelOutput | None, response: object = None
) -> ModelOutput:
    """A call's result as scorers may see it. `judge` gives it the same verdict with no more to go on.

    An overflow or a block becomes an empty response that keeps its stop reason. Its error is what was said.
    """
    if verdict.kind == "answer" and output is not None:
        body = response if isinstance(response, dict) else {}
        finish = _finish_reason(body, _first_choice(body))
        if _kind_of(finish) != "overflow":
            return output
        choices = [choice.model_copy(update={"stop_reason": "model_length"}) for choice in output.choices]
        return output.model_copy(
            update={"choices": choices, "metadata": (output.metadata or {}) | {_FINISH: finish}}
        )
    reason: StopReason = "content_filter" if verdict.kind == "blocked" else "model_length"
    details = output.choices[0].stop_details if output and not output.empty else None
    empty = ModelOutput.from_content(model, "", reason, verdict.quote or verdict.kind, details)
    return (output or empty).model_copy(
        update={"choices": empty.choices, "completion": "", "error": empty.error}
    )


def _by_finish(output: ModelOutput, reason: StopReason | None, finish: str) -> Verdict:
    kind = _kind_of(finish) if finish and reason != "max_tokens" else "answer"
    if kind == "answer" or (kind == "overflow" and _has_content(output)):
        return Verdict("answer")
    return Verdict(kind, f"The reply ended with the reason {finish!r}.")


def _kind_of(finish: str) -> Kind:
    return next((kind for pattern, kind in _FINISHES if re.search(pattern, finish.lower())), "failure")


def _model_wrote(output: ModelOutput) -> bool:
    """With `model_length` and no finish reason, the text is the model's only if it was counted as output."""
    counted = bool(output.usage and output.usage.output_tokens) and not output.error
    text = output.completion
    is_error = len(text) < _QUOTED_CHARS and wording.says_too_long(f"prompt: {text}")
    return counted and _has_content(output) and not is_error


def _has_content(output: ModelOutput) -> bool:
    if output.completion or output.empty:
        return bool(output.completion)
    parts = output.message.content
    return bool(output.message.tool_calls) or any(isinstance(part, ContentReasoning) for part in parts)


def _refusal(said: str, status: int | None) -> Verdict:
    if status in (None, 400, 403, 406, 413, 422, 451, 500) and not wording.says_too_often(said):
        # A 500 that blames the window alone is the server's trouble: llama.cpp's slots share one.
        blames_prompt = status != 500 or wording.names_the_prompt(said)
        if status == 413 or (blames_prompt and wording.says_too_long(said)):
            return Verdict("overflow", said)
        if wording.says_filtered(said):
            return Verdict("blocked", said)
    return Verdict("failure", said, status)


def _filter_words(output: ModelOutput, finish: str) -> str:
    details = output.choices[0].stop_details
    stopped = f"The reply ended with the reason {finish!r}." if finish else output.completion
    return (details and details.explanation) or stopped


def _first_choice(body: dict[str, Any]) -> dict[str, Any]:
    choices = body.get("choices") or body.get("candidates")
    first = choices[0] if choices and isinstance(choices, list) else None
    return first if isinstance(first, dict) else {}


def _finish_reason(body: dict[str, Any], choice: dict[str, Any]) -> str:
    """The server's own, as Inspect turns each that it does not know into `unknown` or `stop`."""
    found = [choice.get(name) for name in ("finish_reason", "finishReason")]
    found += [body.get(name) for name in ("stop_reason", "stopReason")]
    if body.get("object") == "response":
        found += [(body.get("incomplete_details") or {}).get("reason"), body.get("status")]
    return next((reason for reason in found if reason and isinstance(reason, str)), "")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__


def _error_bodies(error: BaseException) -> Iterator[object]:
    """What the server said. Never `str(error)`: Inspect puts the prompt in that."""
    for name in ("body", "details", "response", "message", "provider_message"):
        yield from (getattr(cause, name, None) for cause in _causes(error))


def _words(body: object) -> str:
    if isinstance(body, dict):
        body = [value for name, value in body.items() if str(name).lower() in _WORD_FIELDS]
    if isinstance(body, list):
        return " ".join(dict.fromkeys(filter(None, map(_words, body))))
    return body if isinstance(body, str) else ""


def _status(*sources: object) -> int | None:
    for source in sources:
        fields = source if isinstance(source, dict) else {n: getattr(source, n, None) for n in _STATUS_FIELDS}
        for name in _STATUS_FIELDS:
            if re.fullmatch(r"[45]\d\d", str(fields.get(name))):
                return int(str(fields[name]))
        if inner := [value for name in ("error", "ResponseMetadata") if (value := fields.get(name))]:
            return _status(*inner)
    return None
