"""A short message that stands in for a long conversation everywhere but in the request."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser

from inspect_tasks.mrcr_data.rows import Message, Row

_MESSAGE_TYPES: dict[str, Any] = {
    "system": ChatMessageSystem,
    "user": ChatMessageUser,
    "assistant": ChatMessageAssistant,
}


@dataclass(frozen=True)
class Conversation:
    """A row's conversation as Inspect's messages."""

    row: Row
    join_user_turns: bool = False
    may_be_compacted: bool = False
    """Whether to leave the messages unmarked. Inspect's compaction never drops one marked as input."""

    @property
    def reference(self) -> str:
        """The text that stands in for the conversation. Its hash lets `--cache` tell two apart."""
        row = self.row
        joined = ", user turns joined" if self.join_user_turns else ""
        named = f"MRCR conversation {row.conversation}, about {row.tokens:,} tokens{joined}"
        return f"[{named}, is sent here. It ends:]\n\n{row.question}"

    def chat_messages(self, stored: Sequence[Message]) -> list[ChatMessage]:
        source = None if self.may_be_compacted else "input"
        # Given ids save Inspect from drawing thousands of random ones.
        messages = [
            _MESSAGE_TYPES[role](id=f"{self.row.id}-{index}", content=content, source=source)
            for index, (role, content) in enumerate(stored)
        ]
        return _joined([], messages, ["user"]) if self.join_user_turns else messages

    def with_its_question(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        """The messages with the question added to a compaction's summary, if that has taken its place.

        Marking the question as input would keep it, but `CompactionTrim` would then move it to the front.
        """
        question = self.row.question
        summaries = [index for index, message in enumerate(messages) if "summary" in (message.metadata or {})]
        if not summaries or any(message.role == "user" and question in message.text for message in messages):
            return messages
        at = summaries[-1]
        summary = messages[at].model_copy(update={"content": f"{messages[at].text}\n\n{question}"})
        return [*messages[:at], summary, *messages[at + 1 :]]

    def expand(self, messages: list[ChatMessage], joined_roles: Collection[str]) -> list[ChatMessage]:
        """The messages with the reference replaced by the conversation; the same list if they hold none.

        Args:
            messages: A model's input.
            joined_roles: Roles whose consecutive messages the provider needs as one. Inspect has joined
                them by then, but not within the conversation, which it has not seen.
        """
        reference = self.reference
        at = next((index for index, message in enumerate(messages) if message.content == reference), None)
        if at is None:
            return messages
        conversation = self.chat_messages(self.row.messages())
        return _joined(messages[:at], conversation, joined_roles) + messages[at + 1 :]


def _joined(start: list[ChatMessage], more: list[ChatMessage], roles: Collection[str]) -> list[ChatMessage]:
    """Two lists of messages as one. A message with one of the roles joins its like just before it."""
    messages = list(start)
    for message in more:
        if messages and message.role in roles and message.role == messages[-1].role:
            content = f"{messages[-1].text}\n{message.content}"
            messages[-1] = message.model_copy(update={"content": content})
        else:
            messages.append(message)
    return messages
