"""Requests to a model: as they are sent, as they were logged, and those to a local server's own API."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelAPI, ModelCall, ModelOutput
from inspect_ai.tool import ToolInfo

RETRY_ROLE = "retry"
"""The role of a model that stands in for the evaluated one in a retry's later attempts."""


class Request(NamedTuple):
    """A call as Inspect has logged it."""

    input: list[ChatMessage]
    tools: list[ToolInfo]
    config: GenerateConfig


Reply = tuple[ModelOutput, ModelCall | None]
Send = Callable[[Request], Awaitable[Reply]]
"""Sends a request, logged or changed. It raises a failure, and returns any other reply."""


def openai_client(api: ModelAPI) -> Any:
    """A provider's client if it is OpenAI's, and otherwise None."""
    client = getattr(api, "client", None)
    return client if type(client).__module__.startswith("openai") else None


async def native_request(model: Model, path: str, body: dict[str, Any] | None = None) -> Any:
    """The JSON at a path of a model's server, or the error in its place. With a body it is a POST.

    It goes through the provider's own client, and so has the run's key, headers and time limit. A provider
    that is not built on OpenAI's client gives None.
    """
    client = openai_client(model.api)
    if client is None:
        return None
    # Imported here, as only such providers need that package.
    from openai import APIError

    client = client.with_options(max_retries=0)
    url = str(client.base_url).rstrip("/").removesuffix("/v1") + path
    try:
        if body is None:
            return await client.get(url, cast_to=object)
        return await client.post(url, body=body, cast_to=object)
    except (APIError, ValueError) as error:
        return error


def model_calls(since: int = 0) -> list[ModelEvent]:
    """The running sample's calls to any model, from the event with this index on."""
    return [event for event in transcript().history.events_from(since) if isinstance(event, ModelEvent)]


def is_evaluated(call: ModelEvent, model: str) -> bool:
    """Whether a call went to the evaluated model or to its stand-in, and not to one in another role."""
    return call.role == RETRY_ROLE or (call.model == model and not call.role)


def answering_time(model: str) -> float | None:
    """The seconds that the evaluated model took to answer the running sample's calls, without failed tries.

    None if it answered none, or Inspect's cache answered one, whose output keeps its former time.
    """
    answered = [
        call for call in model_calls() if is_evaluated(call, model) and not (call.error or call.output.error)
    ]
    if any(call.cache == "read" for call in answered):
        return None
    return sum(call.output.time or 0 for call in answered) or None
