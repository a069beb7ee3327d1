"""A short message that stands in for a long conversation everywhere but in the request."""

from collections.abc import Collection, Sequence
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser

from inspect_tasks.data.rows import Message, Row

_MESSAGE_TYPES: dict[str, Any] = {
    "system": ChatMessageSystem,
    "user": ChatMessageUser,
    "assistant": ChatMessageAssistant,
}


def reference_text(row: Row) -> str:
    """It holds the conversation's hash, so `--cache` tells two conversations apart."""
    note = f"[MRCR conversation {row.conversation}, about {row.tokens:,} tokens, is sent here. It ends:]"
    return f"{note}\n\n{row.question}"


def chat_messages(row: Row, messages: Sequence[Message]) -> list[ChatMessage]:
    # Given ids save Inspect from drawing thousands of random ones.
    return [
        _MESSAGE_TYPES[role](id=f"{row.id}-{index}", content=content, source="input")
        for index, (role, content) in enumerate(messages)
    ]


def expand(messages: list[ChatMessage], row: Row, joined_roles: Collection[str] = ()) -> list[ChatMessage]:
    """The messages with a row's reference replaced by its conversation; the same list if they hold none.

    Args:
        messages: A model's input.
        row: The sample's row.
        joined_roles: Roles whose consecutive messages the provider needs as one. Inspect has joined
            them by then, but not within the conversation, which it has not seen.
    """
    reference = reference_text(row)
    at = next((index for index, message in enumerate(messages) if message.content == reference), None)
    if at is None:
        return messages
    expanded = messages[:at]
    for message in chat_messages(row, row.messages()):
        if expanded and message.role in joined_roles and message.role == expanded[-1].role:
            joined = f"{expanded.pop().text}\n{message.content}"
            expanded.append(message.model_copy(update={"content": joined}))
        else:
            expanded.append(message)
    return expanded + messages[at + 1 :]
