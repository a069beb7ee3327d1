"""Puts a sample's conversation into its requests, below Inspect's logging of them."""

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI
from inspect_ai.tool import ToolInfo

from inspect_tasks.solvers.calls.guard import Prepare, Prepared
from inspect_tasks.solvers.mrcr.reference import Conversation
from inspect_tasks.state.mrcr import SentRequest


def expanding(conversation: Conversation, api: ModelAPI) -> Prepare:
    """Replaces the reference in each request, and notes in the output what was sent."""
    joins = {
        "system": api.collapse_system_messages(),
        "user": api.collapse_user_messages(),
        "assistant": api.collapse_assistant_messages(),
    }

    def prepare(given: list[ChatMessage], tools: list[ToolInfo], config: GenerateConfig) -> Prepared:
        messages = conversation.expand(given, [role for role, joined in joins.items() if joined])
        chars = sum(len(message.text) for message in messages)
        sent = SentRequest(chars, len(tools), config.max_tokens, expanded=messages is not given)
        return Prepared(messages, sent.as_metadata(), hidden=sent.expanded)

    return prepare
