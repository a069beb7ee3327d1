"""Puts a sample's conversation into its requests, below Inspect's logging of them."""

import re

from inspect_ai.model import ChatMessage, ContentText, GenerateConfig, Model
from inspect_ai.tool import ToolInfo

from inspect_tasks.solvers.calls.guard import Prepare, Prepared
from inspect_tasks.solvers.mrcr.reference import Conversation
from inspect_tasks.state.mrcr import SentRequest


def expanding(conversation: Conversation, model: Model, shared: bool) -> Prepare:
    """Replaces the reference in each request, and notes in the output what was sent.

    Args:
        conversation: The sample's.
        model: The evaluated model.
        shared: Whether other selected rows have the same conversation.
    """
    api, marks = model.api, shared and _needs_breakpoint(str(model))
    joins = {
        "system": api.collapse_system_messages(),
        "user": api.collapse_user_messages(),
        "assistant": api.collapse_assistant_messages(),
    }

    def prepare(given: list[ChatMessage], tools: list[ToolInfo], config: GenerateConfig) -> Prepared:
        messages = conversation.expand(given, [role for role, joined in joins.items() if joined])
        chars = sum(len(message.text) for message in messages)
        sent = SentRequest(chars, len(tools), config.max_tokens, expanded=messages is not given)
        if marks and config.cache_prompt is not False:
            messages = _with_breakpoint(messages, conversation.row.question)
        return Prepared(messages, sent.as_metadata(), hidden=sent.expanded)

    return prepare


def _needs_breakpoint(model: str) -> bool:
    """Anthropic, and OpenAI from GPT-5.6, find a cached prompt only where a request marks its end."""
    gpt = re.fullmatch(r"openai/gpt-(\d)(?:\.(\d+))?(?:-.*)?", model)
    return model.startswith("anthropic/") or bool(gpt and (int(gpt[1]), int(gpt[2] or 0)) >= (5, 6))


def _with_breakpoint(messages: list[ChatMessage], question: str) -> list[ChatMessage]:
    """Marks the last user text before the question. OpenAI takes no mark in a reply."""
    asked = False
    for at, message in reversed(list(enumerate(messages))):
        if message.role != "user" or not isinstance(text := message.content, str):
            continue
        own = question if not asked and text.endswith(question) else ""
        asked = asked or bool(own)
        if asked and (common := text.removesuffix(own)).strip():
            parts = [
                ContentText(text=common, cache_breakpoint=True),
                *([ContentText(text=own)] if own else []),
            ]
            return [*messages[:at], message.model_copy(update={"content": parts}), *messages[at + 1 :]]
    return messages
