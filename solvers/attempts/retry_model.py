"""Gives the attempts after the first to the model that has the role `retry`."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    GenerateConfig,
    Model,
    execute_tools,
    get_model,
    model_roles,
)
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolFunction

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.internals.context import as_the_active_model
from inspect_tasks.model_calls.requests import RETRY_ROLE

_OF_THE_RUN = (
    # How requests are made. Inspect passes most of these on to any role.
    *("max_connections", "adaptive_connections", "max_retries", "timeout", "attempt_timeout"),
    *("cache", "cache_prompt", "fail_on_refusal"),
    # What the task asks for.
    *("system_message", "response_schema", "stop_seqs", "max_tool_output"),
)
"""The settings that the role's model takes from the run, unless it has its own."""


def retry_model() -> Model | None:
    """The model that has the role, if any does."""
    model = model_roles().get(RETRY_ROLE)
    if isinstance(model, list):
        raise InputError(f"The role {RETRY_ROLE} takes one model, and was given {len(model)}.")
    return model


def standing_in(model: Model) -> AbstractContextManager[None]:
    """Make a model the one that `get_model()` gives in this sample, without the evaluated one's settings."""

    def settings(of_the_run: GenerateConfig) -> GenerateConfig:
        return GenerateConfig(**{name: getattr(of_the_run, name) for name in _OF_THE_RUN}).merge(model.config)

    return as_the_active_model(model, settings)


async def generate_with_the_stand_in(
    state: TaskState, tool_calls: Literal["loop", "single", "none"] = "loop", **settings: Any
) -> TaskState:
    """A solver's `generate`, on `get_model()`. The one that Inspect gives is bound to the evaluated model."""
    config = GenerateConfig(**settings)
    tool_choice = state.tool_choice
    while True:
        state.output = await get_model().generate(state.messages, state.tools, tool_choice, config)
        state.messages.append(state.output.message)
        if state.completed or tool_calls == "none" or not state.output.message.tool_calls:
            return state
        results, output = await execute_tools(state.messages, state.tools, config.max_tool_output)
        state.messages.extend(results)
        state.output = output or state.output
        if state.completed or tool_calls == "single":
            return state
        if isinstance(tool_choice, ToolFunction):
            # Forced again, the tool would be called without end.
            tool_choice = "auto"


def for_another_model(messages: Sequence[ChatMessage], but: Collection[str | None]) -> list[ChatMessage]:
    """The messages, with just the text and the tool calls of each reply, `but` for those with these ids.

    Its reasoning, and whatever else a provider keeps with a reply or under its ids, only that model can read.
    """
    changed: list[ChatMessage] = []
    new_ids: dict[str | None, str] = {}
    for message in messages:
        if isinstance(message, ChatMessageAssistant) and message.id not in but:
            # Nine letters and digits suit every provider.
            new_ids |= {
                call.id: hashlib.sha256(call.id.encode()).hexdigest()[:9] for call in message.tool_calls or []
            }
            calls = [replace(call, id=new_ids[call.id]) for call in message.tool_calls or []]
            changed.append(
                ChatMessageAssistant(content=message.text, tool_calls=calls or None, model=message.model)
            )
        elif isinstance(message, ChatMessageTool) and message.tool_call_id in new_ids:
            changed.append(message.model_copy(update={"tool_call_id": new_ids[message.tool_call_id]}))
        else:
            changed.append(message)
    return changed
