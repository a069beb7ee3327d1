"""A reply's body, in the format of OpenAI, Anthropic or Gemini, as the output that a live call would give.

Inspect's own converters each need their provider's SDK, and refuse a finish reason that it does not list.
"""

import re

from inspect_ai.model import Content, ContentReasoning, ContentText, ModelOutput, ModelUsage, StopReason

from inspect_tasks.core.replies import Body, finish_reason, first_choice

_THINKING = re.compile(r"<think[^>]*>(.*?)</think>", re.DOTALL)
_STOP_REASONS: dict[str, StopReason] = {
    "length": "max_tokens",
    "max_tokens": "max_tokens",
    "content_filter": "content_filter",
}


def output_of(body: Body, model: str) -> ModelOutput:
    """The output in a body. It has the name of the model that the body gives, or else this one."""
    model = body.get("model") or body.get("modelVersion") or model
    if "candidates" in body or "promptFeedback" in body:
        content, usage = _of_gemini(body)
    elif "choices" in body:
        content, usage = _of_openai(body)
    else:
        content, usage = _of_anthropic(body)
    refusal = (body.get("promptFeedback") or {}).get("blockReason")
    if refusal:
        return ModelOutput.from_content(
            model, "", "content_filter", error=f"The prompt was blocked: {refusal}"
        )
    return ModelOutput.from_content(model, content, stop_reason_of(body)).model_copy(update={"usage": usage})


def stop_reason_of(body: Body) -> StopReason:
    """Inspect's name for a reply's finish reason. One that it has none for is left to the verdict."""
    return _STOP_REASONS.get(finish_reason(body).lower(), "stop")


def openai_usage(counts: Body | None) -> ModelUsage | None:
    if not counts:
        return None
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens")
    return _usage(
        uncached=counts["prompt_tokens"] - (cached or 0),
        cached=cached,
        written=counts["completion_tokens"],
        reasoning=(counts.get("completion_tokens_details") or {}).get("reasoning_tokens"),
    )


def _of_openai(body: Body) -> tuple[list[Content], ModelUsage | None]:
    message = first_choice(body)["message"]
    text = message.get("refusal") or message.get("content") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    thinking = None if reasoning else _THINKING.search(text)
    if thinking:
        reasoning = thinking[1].strip()
        text = (text[: thinking.start()] + text[thinking.end() :]).strip()
    content: list[Content] = [ContentReasoning(reasoning=reasoning)] if reasoning else []
    return [*content, ContentText(text=text)], openai_usage(body.get("usage"))


def _of_anthropic(body: Body) -> tuple[list[Content], ModelUsage | None]:
    content: list[Content] = []
    for block in body["content"]:
        if block["type"] == "text":
            content.append(ContentText(text=block["text"]))
        elif block["type"] == "thinking":
            content.append(ContentReasoning(reasoning=block["thinking"]))
    counts = body.get("usage")
    if not counts:
        return content, None
    return content, _usage(
        uncached=counts["input_tokens"],
        cached=counts.get("cache_read_input_tokens"),
        stored=counts.get("cache_creation_input_tokens"),
        written=counts["output_tokens"],
    )


def _of_gemini(body: Body) -> tuple[list[Content], ModelUsage | None]:
    parts = (first_choice(body).get("content") or {}).get("parts") or []
    content: list[Content] = [
        ContentReasoning(reasoning=part["text"]) if part.get("thought") else ContentText(text=part["text"])
        for part in parts
        if "text" in part
    ]
    counts = body.get("usageMetadata")
    if not counts:
        return content, None
    cached = counts.get("cachedContentTokenCount")
    thoughts = counts.get("thoughtsTokenCount")
    return content, _usage(
        uncached=counts.get("promptTokenCount", 0) - (cached or 0),
        cached=cached,
        written=counts.get("candidatesTokenCount", 0) + (thoughts or 0),
        reasoning=thoughts,
    )


def _usage(
    uncached: int, cached: int | None, written: int, stored: int | None = None, reasoning: int | None = None
) -> ModelUsage:
    return ModelUsage(
        input_tokens=uncached,
        input_tokens_cache_read=cached,
        input_tokens_cache_write=stored,
        output_tokens=written,
        reasoning_tokens=reasoning,
        total_tokens=uncached + (cached or 0) + (stored or 0) + written,
    )
