"""Puts a sample's conversation into its requests, below Inspect's logging of them."""

from contextlib import nullcontext
from dataclasses import dataclass

from inspect_ai.model import Model

from inspect_tasks.core.addresses import address_of
from inspect_tasks.core.usage import tokens_seen
from inspect_tasks.solvers.calls.guard import Reply, Request, Send
from inspect_tasks.solvers.mrcr import ollama
from inspect_tasks.solvers.mrcr.logged import request_unlogged, without_messages
from inspect_tasks.solvers.mrcr.prompt_cache import for_the_cache, has_slots
from inspect_tasks.solvers.mrcr.reference import Conversation
from inspect_tasks.state.mrcr import SentRequest
from inspect_tasks.state.turns import Turns


@dataclass(frozen=True)
class Transport:
    """Replaces the reference in each request, and records in the output what was sent."""

    conversation: Conversation
    model: Model
    turns: Turns
    shared: bool
    """Whether other selected rows have the same conversation."""

    async def __call__(self, request: Request, send: Send) -> Reply:
        messages = self.conversation.expand(request.input, self._joined_roles())
        expanded = messages is not request.input
        messages = self.conversation.with_its_question(messages)
        changed = request._replace(input=messages)
        if self.shared and request.config.cache_prompt is not False:
            changed = for_the_cache(changed, self.model, self.conversation.row)
        with request_unlogged() if expanded else nullcontext():
            output, call = await send(changed)
        if call and expanded:
            call = without_messages(call)
        if self.shared and has_slots(self.model, call):
            self.turns.server_has_slots = True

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
