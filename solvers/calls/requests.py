"""A request to the evaluated model, and its reply."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from inspect_ai.model import ChatMessage, GenerateConfig, ModelCall, ModelOutput
from inspect_ai.tool import ToolInfo


class Request(NamedTuple):
    """A call as Inspect has logged it."""

    input: list[ChatMessage]
    tools: list[ToolInfo]
    config: GenerateConfig


Reply = tuple[ModelOutput, ModelCall | None]
Send = Callable[[Request], Awaitable[Reply]]
"""Sends a request, logged or changed. It raises a failure, and returns any other verdict."""
