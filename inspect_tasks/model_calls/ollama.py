"""Asks Ollama whether a prompt fits its window.

Its OpenAI-compatible API cuts a long prompt in silence. Its own API can be told to refuse one instead. A
prompt that fits stays in its cache, so the request that follows does not read it again.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from inspect_ai.model import Model, messages_to_openai
from inspect_ai.tool import ToolInfo

from inspect_tasks.model_calls.reply_kinds import classify
from inspect_tasks.model_calls.requests import Request, native_request

_FIRST_VERSION_THAT_REFUSES = (0, 12, 6)


class Fit(NamedTuple):
    """What Ollama said of a prompt."""

    refusal: Exception | None
    """Its error, if the prompt does not fit."""


async def ask_whether_it_fits(model: Model, request: Request) -> Fit | None:
    """Ollama's word on a request; None if it is too old to be asked, or did not say."""
    if _version(await native_request(model, "/api/version")) < _FIRST_VERSION_THAT_REFUSES:
        return None
    api: Any = model.api
    sent: list[Any] = await messages_to_openai(request.input)
    # Nothing else is set, as some options would make Ollama load the model again.
    body = {
        "model": api.service_model_name(),
        "messages": [each for message in sent for each in _as_ollama_reads(message)],
        "tools": [_tool(tool) for tool in request.tools],
        "truncate": False,
        "stream": False,
        "options": {"num_predict": 1},
    }
    if request.config.reasoning_effort == "none":
        # Some chat templates then add tokens to the prompt.
        body["think"] = False
    reply = await native_request(model, "/api/chat", body)
    if isinstance(reply, Exception):
        return Fit(refusal=reply) if classify(reply).kind == "overflow" else None
    return Fit(refusal=None) if isinstance(reply, dict) and reply.get("done") else None


def _version(reply: object) -> tuple[int, ...]:
    """The numbers of the version in a reply; empty if it has none."""
    text = str(reply.get("version")) if isinstance(reply, dict) else ""
    return tuple(int(number) for number in re.findall(r"\d+", text)[:3])


def _as_ollama_reads(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The messages that Ollama makes of one in OpenAI's format: one for each part of its content."""
    role, content = message["role"], message.get("content") or ""
    if isinstance(content, str):
        functions = [call["function"] for call in message.get("tool_calls", [])]
        calls = [{"function": each | {"arguments": json.loads(each["arguments"])}} for each in functions]
        yield {"role": role, "content": content, "tool_calls": calls}
        return
    for part in content:
        if part["type"] == "image_url":
            yield {"role": role, "images": [part["image_url"]["url"].partition("base64,")[2]]}
        else:
            yield {"role": role, "content": part.get("text", "")}


def _tool(tool: ToolInfo) -> dict[str, Any]:
    function = tool.model_dump(include={"name", "description", "parameters"}, exclude_none=True)
    return {"type": "function", "function": function}
