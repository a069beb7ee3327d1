"""Puts a sample's conversation into its requests, below Inspect's logging of them."""

from contextlib import nullcontext
from dataclasses import dataclass

from inspect_ai.model import Model

from inspect_tasks.core.addresses import address_of
from inspect_tasks.core.usage import count_words, is_far_below, tokens_seen
from inspect_tasks.data.rows import estimated_tokens
from inspect_tasks.solvers.calls.requests import Reply, Request, Send
from inspect_tasks.solvers.mrcr.logged import request_unlogged, without_messages
from inspect_tasks.solvers.mrcr.output_limit import is_users_limit
from inspect_tasks.solvers.mrcr.prompt_cache import for_the_cache, has_slots
from inspect_tasks.solvers.mrcr.reference import Conversation
from inspect_tasks.solvers.mrcr.window import window_of
from inspect_tasks.state.mrcr import SentRequest
from inspect_tasks.state.running import Run


@dataclass(frozen=True)
class Transport:
    """Replaces the reference in each request, and records in the output what was sent."""

    conversation: Conversation
    model: Model
    run: Run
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
        if not output.error:
            self.run.turns.answered(on_slots=has_slots(self.model, call))

        chars = sum(len(message.text) for message in messages)
        words = None
        # Counting takes time, and matters only where the characters suggest a cut.
        if is_far_below(tokens_seen(output), estimated_tokens(chars)):
            words = count_words(messages)
        sent = SentRequest(
            chars=chars,
            tools=len(request.tools),
            max_tokens=request.config.max_tokens,
            expanded=expanded,
            window=await window_of(self.model, output, call),
            base_url=address_of(self.model),
            limit_is_users=is_users_limit(request.config, self.model, self.run),
            words=words,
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
