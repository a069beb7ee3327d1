"""Puts a sample's conversation into its requests, below Inspect's logging of them."""

import re
from contextlib import nullcontext
from dataclasses import dataclass

from inspect_ai.model import ChatMessage, ContentText, Model

from inspect_tasks.core.addresses import address_of
from inspect_tasks.core.usage import tokens_seen
from inspect_tasks.solvers.calls.guard import Reply, Request, Send
from inspect_tasks.solvers.mrcr import ollama
from inspect_tasks.solvers.mrcr.logged import request_unlogged, without_messages
from inspect_tasks.solvers.mrcr.reference import Conversation
from inspect_tasks.state.mrcr import SentRequest


@dataclass(frozen=True)
class Transport:
    """Replaces the reference in each request, and records in the output what was sent."""

    conversation: Conversation
    model: Model
    shared: bool
    """Whether other selected rows have the same conversation."""

    async def __call__(self, request: Request, send: Send) -> Reply:
        messages = self.conversation.expand(request.input, self._joined_roles())
        expanded = messages is not request.input
        with request_unlogged() if expanded else nullcontext():
            output, call = await send(self._marked_for_the_cache(messages, request))
        if call and expanded:
            call = without_messages(call)

        window = None
        if not output.error and ollama.is_ollama(self.model, call):
            window = await ollama.window_of(self.model, output.model)
        sent = SentRequest(
            chars=sum(len(message.text) for message in messages),
            tools=len(request.tools),
            max_tokens=request.config.max_tokens,
            expanded=expanded,
            window=window,
            cut_to_window=window is not None and ollama.may_be_cut(messages, tokens_seen(output), window),
            base_url=address_of(self.model),
        )
        metadata = (output.metadata or {}) | sent.as_metadata()
        return output.model_copy(update={"metadata": metadata}), call

    def _joined_roles(self) -> list[str]:
        """The roles whose consecutive messages the provider needs as one."""
        api = self.model.api
        joins = {
            "system": api.collapse_system_messages(),
            "user": api.collapse_user_messages(),
            "assistant": api.collapse_assistant_messages(),
        }
        return [role for role, joined in joins.items() if joined]

    def _marked_for_the_cache(self, messages: list[ChatMessage], request: Request) -> list[ChatMessage]:
        if self.shared and request.config.cache_prompt is not False and _needs_breakpoint(str(self.model)):
            return _with_breakpoint(messages, self.conversation.row.question)
        return messages


def _needs_breakpoint(model: str) -> bool:
    """Whether a model finds a cached prompt only where it is marked: Claude, and OpenAI's from GPT-5.6."""
    gpt = re.fullmatch(r"openai/gpt-(?P<major>\d)(?:\.(?P<minor>\d+))?(?:-.*)?", model)
    if gpt:
        return (int(gpt["major"]), int(gpt["minor"] or 0)) >= (5, 6)
    return model.startswith("anthropic/")


def _with_breakpoint(messages: list[ChatMessage], question: str) -> list[ChatMessage]:
    """The messages with a mark on the last user text before the question. OpenAI takes none in a reply."""
    question_found = False
    for at, message in reversed(list(enumerate(messages))):
        if message.role != "user" or not isinstance(message.content, str):
            continue
        holds_question = not question_found and message.content.endswith(question)
        question_found = question_found or holds_question
        common = message.content.removesuffix(question) if holds_question else message.content
        if question_found and common.strip():
            parts = [ContentText(text=common, cache_breakpoint=True)]
            if holds_question:
                parts.append(ContentText(text=question))
            return [*messages[:at], message.model_copy(update={"content": parts}), *messages[at + 1 :]]
    return messages
