"""Telling apart the ways in which servers refuse a long request.

Inspect recognises few of them, and through `openai-api/` almost none.
"""

from collections.abc import Iterator

from inspect_ai.model import ModelOutput

_OVERFLOW_STATUSES = (None, 400, 413, 422)
_OVERFLOW_PHRASES = (
    "context_length_exceeded",  # OpenAI
    "maximum context length is",  # vLLM, DeepSeek, OpenRouter
    "context length is only",  # vLLM
    "longer than the maximum model length",
    "cannot be greater than max_model_len",
    "longer than the model's context length",  # SGLang
    "requested token count exceeds",
    "exceeds the maximum allowed length",
    "exceed_context_size_error",  # llama.cpp
    "exceeds the available context size",
    "must have less than",  # TGI, Together
    "`max_new_tokens` must be <=",
    "greater than the context length",  # LM Studio
    "trying to keep the first",
    "prompt is too long",  # Anthropic, Fireworks
    "exceed context limit",
    "exceeds the maximum number of tokens allowed",  # Gemini
    "reduce the length of the messages",  # Groq
)
# A body's other fields may echo the request, whose text must not be taken for the server's.
_BODY_FIELDS = ("error", "message", "code", "type", "detail", "metadata", "raw")
_QUOTED_CHARS = 500


def overflowed(output: ModelOutput) -> bool:
    return not output.empty and output.stop_reason == "model_length"


def overflow_output(model: str, said: str) -> ModelOutput:
    """A refusal as Inspect marks one, but with no completion that a scorer could grade."""
    return ModelOutput.from_content(model, "", stop_reason="model_length", error=said[:_QUOTED_CHARS])


def overflow_message(error: BaseException) -> str | None:
    """The server's words, if it refused the prompt as longer than the context window."""
    said = _words(error)
    if status_of(error) in _OVERFLOW_STATUSES and any(phrase in said.lower() for phrase in _OVERFLOW_PHRASES):
        return said[:_QUOTED_CHARS]
    return None


def quota_message(error: BaseException) -> str | None:
    """The server's words, if this one request is larger than a per-minute quota."""
    said = _words(error)
    if status_of(error) in (413, 429) and "request too large" in said.lower():
        return said[:_QUOTED_CHARS]
    return None


def status_of(error: BaseException) -> int | None:
    for cause in _causes(error):
        for name in ("status_code", "code"):
            if isinstance(status := getattr(cause, name, None), int):
                return status
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__


def _words(error: BaseException) -> str:
    """What the server said. Never `str(error)`: Inspect puts the prompt in that."""
    for name in ("body", "details", "response", "message", "provider_message"):
        for cause in _causes(error):
            if said := " ".join(_strings(getattr(cause, name, None))):
                return said
    return ""


def _strings(body: object) -> Iterator[str]:
    if isinstance(body, str):
        yield body
    elif isinstance(body, list):
        for item in body:
            yield from _strings(item)
    elif isinstance(body, dict):
        for field in _BODY_FIELDS:
            yield from _strings(body.get(field))
