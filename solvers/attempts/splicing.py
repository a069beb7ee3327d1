"""The conversation across attempts: attempt 1's prompt, then each attempt and its feedback."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool, ChatMessageUser, ContentText

NO_ANSWER = "(No answer was given.)"


@dataclass
class EarlierAttempts:
    prompt: list[ChatMessage]
    past: list[ChatMessage] = field(default_factory=list)
    """The finished attempts, each followed by its feedback."""
    resumed: list[ChatMessage] = field(default_factory=list)
    """What is given again after the feedback: see `resumption`."""
    feedback_ids: set[str | None] = field(default_factory=set)

    def add(self, messages: Sequence[ChatMessage], feedback: Sequence[ChatMessage]) -> None:
        """Add a finished attempt."""
        self.feedback_ids |= {message.id for message in feedback}
        has_same_prompt = _shared_length(self.prompt, messages) == len(self.prompt)
        resumed = self.resumed if has_same_prompt else []
        self.past += [*resumed, *sendable(self._after_prompt(messages)), *feedback]
        self.resumed = resumption(self.prompt, self._after_prompt(messages)) if feedback else []

    def splice(self, messages: Sequence[ChatMessage]) -> list[ChatMessage]:
        """An attempt's messages, with the earlier attempts put in after the prompt.

        Where the attempt words its prompt differently, the part that differs follows them. The model
        then answers what this attempt's solver and scorer believe it was asked.
        """
        if not self.past:
            return list(messages)
        shared = _shared_length(self.prompt, messages)
        if shared == len(self.prompt):
            return [
                *messages[:shared],
                *joined([*self.past, *self.resumed, *messages[shared:]], self.feedback_ids),
            ]
        system = [message for message in messages if message.role == "system"]
        later = joined([*self.past, *self._after_prompt(messages)], self.feedback_ids)
        return [*system, *without_system(self.prompt), *later]

    def _after_prompt(self, messages: Sequence[ChatMessage]) -> list[ChatMessage]:
        """What an attempt added to the prompt."""
        conversation = without_system(messages)
        shared = _shared_length(without_system(self.prompt), conversation)
        return conversation[shared:]


def resumption(prompt: Sequence[ChatMessage], attempt: Sequence[ChatMessage]) -> list[ChatMessage]:
    """New copies of the messages at a prompt's end that must follow the feedback on an attempt.

    Usually that is only the start of a reply, if the prompt ends with one. If the attempt went on to another
    question, it is the prompt from its own question on. Otherwise the model would answer the newer question,
    and the solver would file the reply under the first.
    """
    question = question_in(prompt)
    if question and any(message.role == "user" for message in attempt):
        again = prompt[prompt.index(question) :]
    else:
        again = [message for message in prompt[-1:] if message.role == "assistant"]
    return [
        type(each)(content=each.content, source=each.source)
        for each in again
        if isinstance(each, ChatMessageUser)
        or (isinstance(each, ChatMessageAssistant) and not each.tool_calls)
    ]


def joined(messages: Sequence[ChatMessage], feedback_ids: Collection[str | None]) -> list[ChatMessage]:
    """The messages, with each feedback and a user's message after it as one. Some servers need that."""
    result: list[ChatMessage] = []
    for before, message in zip([None, *messages], messages, strict=False):
        if before and before.id in feedback_ids and message.role == "user":
            opening = f"{before.text}\n\n"
            is_text = isinstance(message.content, str)
            content = (
                opening + message.text if is_text else [ContentText(text=opening), *message.content_list]
            )
            result[-1] = before.model_copy(update={"content": content})
        else:
            result.append(message)
    return result


def question_in(prompt: Sequence[ChatMessage]) -> ChatMessageUser | None:
    """The last user message of the sample's own input. If the solver has replaced that, the last of any."""
    asked = [message for message in prompt if isinstance(message, ChatMessageUser)]
    own = [message for message in asked if message.source == "input"]
    return (own or asked)[-1] if asked else None


def without_system(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    return [message for message in messages if message.role != "system"]


def sendable(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """The messages, with a text for each reply that has none, and a result for each tool call that has none.

    Servers refuse a conversation that goes on after either.
    """
    answered = {message.tool_call_id for message in messages if isinstance(message, ChatMessageTool)}
    result: list[ChatMessage] = []
    for message in messages:
        if isinstance(message, ChatMessageAssistant) and not (message.text.strip() or message.tool_calls):
            kept = [part for part in message.content_list if not isinstance(part, ContentText)]
            content = [*kept, ContentText(text=NO_ANSWER)] if kept else NO_ANSWER
            message = message.model_copy(update={"content": content})
        result.append(message)
        if isinstance(message, ChatMessageAssistant):
            result += [
                ChatMessageTool(content="The tool was not run.", tool_call_id=call.id, function=call.function)
                for call in message.tool_calls or []
                if call.id not in answered
            ]
    return result


def _shared_length(prompt: Sequence[ChatMessage], messages: Sequence[ChatMessage]) -> int:
    """How many messages at the start of both have the same role and content."""
    for index, (a, b) in enumerate(zip(prompt, messages, strict=False)):
        if a.role != b.role or a.content != b.content:
            return index
    return min(len(prompt), len(messages))
