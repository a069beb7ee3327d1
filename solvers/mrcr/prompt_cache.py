"""The mark by which a provider finds a conversation in its prompt cache."""

import logging
from collections.abc import Sequence

from inspect_ai.model import ChatMessage, ContentText, Model
from inspect_ai.util import warn_once

from inspect_tasks.model_calls.prices import caches_only_at_marks
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.mrcr_data.rows import Row

logger = logging.getLogger(__name__)


def with_a_mark(messages: list[ChatMessage], model: Model, row: Row) -> list[ChatMessage]:
    """The messages in the form in which this provider puts a mark between the conversation and its question.

    Through OpenRouter, LiteLLM and Bedrock, Inspect marks Claude's last two texts or messages whatever it is
    told. That is right where the question is a message of its own, as in OpenAI's format.
    """
    name = str(model)
    marks = route_of(model).client.marks_claude
    if marks == "where told" or caches_only_at_marks(name):
        return _with_breakpoint(messages, row.question)
    at = _message_with(row.question, messages)
    if at is None or "claude" not in f"{name} {model.api.canonical_name()}".lower():
        return messages
    shared = messages[at].text.removesuffix(row.question)
    if not shared.strip():
        return messages
    if marks == "last parts":
        return _with_content(messages, at, [[ContentText(text=shared), ContentText(text=row.question)]])
    if marks == "last messages":
        # LiteLLM makes one turn of two user messages.
        return _with_content(messages, at, [shared, row.question])
    if marks == "whole messages":
        warn_once(
            logger,
            f"{name} cannot cache a conversation that is one message with its question, as Inspect marks "
            f"only whole messages there, so each question costs the full price. Use anthropic/{name}.",
        )
    return messages


def _with_breakpoint(messages: list[ChatMessage], question: str) -> list[ChatMessage]:
    """The messages with a mark on the last user text before the question. OpenAI takes none in a reply."""
    at = _message_with(question, messages)
    if at is None:
        return messages
    shared = messages[at].text.removesuffix(question)
    if shared.strip():
        parts = [ContentText(text=shared, cache_breakpoint=True), ContentText(text=question)]
        return _with_content(messages, at, [parts])
    for earlier in reversed(range(at)):
        if _is_users_text(messages[earlier]) and messages[earlier].text.strip():
            marked = ContentText(text=messages[earlier].text, cache_breakpoint=True)
            return _with_content(messages, earlier, [[marked]])
    return messages


def _message_with(question: str, messages: Sequence[ChatMessage]) -> int | None:
    """The index of the last user message that ends with the question."""
    backwards = reversed(list(enumerate(messages)))
    return next((at for at, each in backwards if _is_users_text(each) and each.text.endswith(question)), None)


def _is_users_text(message: ChatMessage) -> bool:
    return message.role == "user" and isinstance(message.content, str)


def _with_content(
    messages: list[ChatMessage], at: int, contents: Sequence[str | list[ContentText]]
) -> list[ChatMessage]:
    """The messages with one of them replaced by a message for each of these contents."""
    replacements = [messages[at].model_copy(update={"content": content}) for content in contents]
    return [*messages[:at], *replacements, *messages[at + 1 :]]
