"""The conversation across attempts: attempt 1's prompt, then each attempt and its feedback."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool


@dataclass
class Thread:
    prompt: list[ChatMessage]
    past: list[ChatMessage] = field(default_factory=list)

    def splice(self, messages: Sequence[ChatMessage]) -> list[ChatMessage]:
        """An attempt's messages, with the earlier attempts put in after the prompt.

        Where the attempt words its prompt differently, the part that differs follows them. The model
        then answers what this attempt's solver and scorer believe it was asked.
        """
        if not self.past:
            return list(messages)
        shared = _shared(self.prompt, messages)
        if shared == len(self.prompt):
            return [*messages[:shared], *self.past, *messages[shared:]]
        system = [message for message in messages if message.role == "system"]
        return [*system, *without_system(self.prompt), *self.past, *self.own(messages)]

    def own(self, messages: Sequence[ChatMessage]) -> list[ChatMessage]:
        """What an attempt added to the prompt."""
        added = without_system(messages)
        return added[_shared(without_system(self.prompt), added) :]


def without_system(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    return [message for message in messages if message.role != "system"]


def with_calls_answered(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Servers refuse a conversation that goes on after a tool call with no result."""
    answered = {message.tool_call_id for message in messages if isinstance(message, ChatMessageTool)}
    result: list[ChatMessage] = []
    for message in messages:
        result.append(message)
        if isinstance(message, ChatMessageAssistant):
            result += [
                ChatMessageTool(content="The tool was not run.", tool_call_id=call.id, function=call.function)
                for call in message.tool_calls or []
                if call.id not in answered
            ]
    return result


def _shared(prompt: Sequence[ChatMessage], messages: Sequence[ChatMessage]) -> int:
    pairs = enumerate(zip(prompt, messages, strict=False))
    differing = (index for index, (a, b) in pairs if (a.role, a.content) != (b.role, b.content))
    return next(differing, min(len(prompt), len(messages)))
