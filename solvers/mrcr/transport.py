"""Puts a sample's conversation into its requests, below Inspect's logging of them."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from inspect_ai.model import ModelAPI, ModelCall, get_model

from inspect_tasks.internals.context import request_unlogged, routed_by
from inspect_tasks.logs.mrcr_records import SentRequest
from inspect_tasks.model_calls.clients import editing_the_body
from inspect_tasks.model_calls.requests import Reply, Request, Send
from inspect_tasks.model_calls.servers import address_of, fingerprint_of, is_llama_cpp, is_ollama, window_of
from inspect_tasks.model_calls.tokens import count_words, is_far_below, tokens_seen
from inspect_tasks.mrcr_data.rows import estimated_tokens
from inspect_tasks.mrcr_run.live_run import LiveRun
from inspect_tasks.solvers.mrcr.gpt_cache import set_cache_fields
from inspect_tasks.solvers.mrcr.output_limit import (
    is_users_limit,
    may_be_refused,
    send_with_an_accepted_limit,
)
from inspect_tasks.solvers.mrcr.prompt_cache import with_a_mark
from inspect_tasks.solvers.mrcr.reference import Conversation

_CONVERSATION_FIELDS = ("messages", "contents", "input", "inputs", "prompt")


@dataclass(frozen=True)
class Transport:
    """Replaces the reference in each request, and records in the output what was sent."""

    conversation: Conversation
    run: LiveRun
    shared: bool
    """Whether other selected rows have the same conversation."""

    async def __call__(self, request: Request, send: Send) -> Reply:
        # In a retry's later attempts, this can be another model than the run's.
        model = get_model()
        messages = self.conversation.expand(request.input, _joined_roles(model.api))
        expanded = messages is not request.input
        messages = self.conversation.with_its_question(messages)
        changed = request._replace(input=messages)
        row = self.conversation.row
        shared = row.conversation if self.shared and request.config.cache_prompt is not False else None
        if shared:
            changed = changed._replace(input=with_a_mark(messages, model, row))
        limit = request.config.max_tokens
        limit_is_users = is_users_limit(request.config, model, self.run)
        with ExitStack() as while_it_is_sent:
            while_it_is_sent.enter_context(
                editing_the_body(partial(set_cache_fields, model=model, request=changed, shared=shared))
            )
            # A sentinel needs the sample's own id.
            if request.config.cache_prompt and not self.run.spec.config.sentinel:
                while_it_is_sent.enter_context(routed_by(row.conversation))
            if expanded:
                while_it_is_sent.enter_context(request_unlogged())
            if limit and may_be_refused(model) and not limit_is_users:
                (output, call), limit = await send_with_an_accepted_limit(changed, send, limit)
            else:
                output, call = await send(changed)
        if call and expanded:
            call = _without_messages(call)
        if not output.error:
            on_slots = is_ollama(model, call) or is_llama_cpp(call)
            self.run.queue.answered(on_slots, by_the_runs_model=not model.role)

        chars = sum(len(message.text) for message in messages)
        words = None
        # Counting takes time, and matters only where the characters suggest truncation.
        if is_far_below(tokens_seen(output), estimated_tokens(chars)):
            words = count_words(messages)
        sent = SentRequest(
            chars=chars,
            tools=len(request.tools),
            max_tokens=limit,
            expanded=expanded,
            window=await window_of(model, output, call),
            base_url=address_of(model),
            fingerprint=fingerprint_of(call),
            limit_is_users=limit_is_users,
            words=words,
        )
        metadata = (output.metadata or {}) | sent.as_metadata()
        return output.model_copy(update={"metadata": metadata}), call


def _joined_roles(api: ModelAPI) -> list[str]:
    """The roles whose consecutive messages a provider needs as one."""
    joins = {
        "system": api.collapse_system_messages(),
        "user": api.collapse_user_messages(),
        "assistant": api.collapse_assistant_messages(),
    }
    return [role for role, joined in joins.items() if joined]


def _without_messages(call: ModelCall) -> ModelCall:
    """A call's record with a short text in place of its conversation."""
    left_out = dict.fromkeys(call.request.keys() & _CONVERSATION_FIELDS, "(see the messages)")
    return call.model_copy(update={"request": call.request | left_out})
