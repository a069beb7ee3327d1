"""A reply's body, in any provider's format, as the outputs that a live call would give.

Inspect's own converters each need their provider's SDK, and refuse a finish reason that it does not list.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from inspect_ai.model import Content, ContentReasoning, ContentText, ModelOutput, ModelUsage, StopReason
from pydantic.alias_generators import to_snake

from inspect_tasks.inputs.arguments import as_integer
from inspect_tasks.model_calls.replies import Body, finish_reason, first_choice
from inspect_tasks.model_calls.tokens import prompt_tokens, with_the_cached_tokens

_STOP_REASONS: dict[str, StopReason] = {
    "length": "max_tokens",
    "max_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    # Gemini's, for a reply that reached the limit of one request.
    "continuation": "max_tokens",
    "content_filter": "content_filter",
}
_END_OF_THINKING = "</think>"
_THINK_TAG = re.compile(r"<think[^>]*>|</think>")


class Choice(NamedTuple):
    output: ModelOutput
    body: Body
    """The reply's body, as if it held only this choice."""


def choices_in(body: Body, model: str) -> list[Choice]:
    """The output of each choice in a body. It has the name of the model that the body gives, or this one."""
    # Gemini's API has names in camel case, and its Python client in snake case.
    fields = _in_snake_case(body)
    model = fields.get("model") or fields.get("model_version") or model
    if refusal := _in_snake_case(fields.get("prompt_feedback") or {}).get("block_reason"):
        blocked = ModelOutput.from_content(model, "", "content_filter", f"The prompt was blocked: {refusal}")
        return [Choice(blocked, body)]
    choices = [
        Choice(ModelOutput.from_content(model, _content(each), stop_reason_of(each)), each)
        for each in _one_for_each_choice(body)
    ]
    # Llama on Bedrock has its counts beside its text.
    if usage := usage_of(fields.get("usage") or fields.get("usage_metadata") or body):
        _share(usage, [choice.output for choice in choices])
    return choices


def stop_reason_of(body: Body) -> StopReason:
    """Inspect's name for a reply's finish reason. One that it has none for is left to `classify`."""
    return _STOP_REASONS.get(finish_reason(body).lower(), "stop")


def usage_of(given: Body) -> ModelUsage | None:
    """The token counts under any provider's names; None if the prompt's is not among them."""
    counts = _in_snake_case(given)
    for details in [name for name in counts if name.endswith("_tokens_details")]:
        if isinstance(counts[details], dict):
            counts |= _in_snake_case(counts[details])

    def count(*names: str) -> int | None:
        return next((as_integer(counts[name]) for name in names if counts.get(name) is not None), None)

    prompt = count("prompt_tokens", "input_tokens", "prompt_token_count")
    if prompt is None:
        return None
    # Anthropic and Bedrock count the cache's tokens beside the prompt's, and the others among them.
    cached_among = count("cached_tokens", "cached_content_token_count")
    cached_beside = count("cache_read_input_tokens", "cache_read_input_token_count")
    written = count("completion_tokens", "output_tokens", "candidates_token_count", "generation_token_count")
    usage = ModelUsage(
        input_tokens=prompt - (cached_among or 0),
        input_tokens_cache_read=cached_beside if cached_among is None else cached_among,
        input_tokens_cache_write=count("cache_creation_input_tokens", "cache_write_input_tokens"),
        output_tokens=(written or 0) + (count("thoughts_token_count") or 0),
        reasoning_tokens=count("reasoning_tokens", "thoughts_token_count"),
    )
    usage.total_tokens = prompt_tokens(usage) + usage.output_tokens
    return with_the_cached_tokens(usage)


def split_thinking(text: str) -> tuple[str | None, str]:
    """A text's first block of reasoning if it has one, and the text around that, as in a live reply.

    The block ends at the tag that balances its start, or else at the first closing tag.
    """
    tags = _THINK_TAG.finditer(text, 0, text.rfind(_END_OF_THINKING) + len(_END_OF_THINKING))
    start = next((tag for tag in tags if tag[0] != _END_OF_THINKING), None)
    depth, end = 1, None
    for tag in tags:
        depth += -1 if tag[0] == _END_OF_THINKING else 1
        if tag[0] == _END_OF_THINKING and (end is None or depth == 0):
            end = tag
        if depth == 0:
            break
    if not (start and end):
        return None, text
    return text[start.end() : end.start()].strip(), (text[: start.start()] + text[end.end() :]).strip()


def _in_snake_case(fields: Body) -> Body:
    return {to_snake(name): value for name, value in fields.items()}


def _one_for_each_choice(body: Body) -> list[Body]:
    if isinstance(body.get("output"), list):
        return [body | {"object": "response"}]
    name = "candidates" if "candidates" in body else "choices"
    choices = sorted(body.get(name) or [], key=lambda choice: as_integer(choice.get("index")) or 0)
    return [body | {name: [choice]} for choice in choices] or [body]


def _share(usage: ModelUsage, outputs: list[ModelOutput]) -> None:
    """Divide a reply's usage among its choices: the prompt to the first, and the output by their lengths."""
    sizes = [len(output.message.model_dump_json(include={"content"})) for output in outputs]
    first = outputs[0].usage = usage.model_copy()
    for output, size in zip(outputs[1:], sizes[1:], strict=True):
        written = usage.output_tokens * size // sum(sizes)
        first.output_tokens -= written
        first.total_tokens -= written
        output.usage = ModelUsage(output_tokens=written, total_tokens=written)
        output.input_context_tokens = prompt_tokens(usage)


def _content(body: Body) -> list[Content]:
    """The text and the reasoning of a body with one choice."""
    if "candidates" in body or "promptFeedback" in body:
        return list(_of_parts((first_choice(body).get("content") or {}).get("parts") or []))
    if "choices" in body:
        return _of_chat_message(first_choice(body)["message"])
    if body.get("object") == "response":
        messages = [item for item in body["output"] if item["type"] == "message"]
        return list(_of_parts([part for message in messages for part in message["content"]]))
    if "generation" in body:
        return [ContentText(text=body["generation"])]
    # Bedrock's Converse format wraps a message that is much like Anthropic's.
    message = body["output"]["message"] if "output" in body else body
    return list(_of_parts(message["content"]))


def _of_chat_message(message: Body) -> list[Content]:
    text = message.get("refusal") or message.get("content") or ""
    if isinstance(text, list):
        return list(_of_parts(text))
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if not reasoning:
        reasoning, text = split_thinking(text)
    content: list[Content] = [ContentReasoning(reasoning=reasoning)] if reasoning else []
    return [*content, ContentText(text=text)]


def _of_parts(parts: list[dict[str, Any]]) -> Iterator[Content]:
    """The text and the reasoning in a message's parts. Others, such as tool calls, are left out."""
    for part in parts:
        thinking = part.get("thinking")
        if isinstance(thinking, list):
            # Mistral's reasoning has parts of its own.
            yield ContentReasoning(reasoning="\n".join(each.get("text", "") for each in thinking))
        elif thinking or part.get("thought"):
            yield ContentReasoning(reasoning=thinking or part.get("text", ""))
        elif part.get("text") or part.get("refusal"):
            yield ContentText(text=part.get("text") or part["refusal"])
