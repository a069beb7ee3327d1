"""What is particular to a model's server: its address, and what Ollama and llama.cpp need and can tell."""

import math
import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from time import monotonic
from typing import NamedTuple

import anyio
from anyio.lowlevel import RunVar
from inspect_ai.model import Model, ModelCall, ModelOutput

from inspect_tasks.inputs.arguments import as_integer
from inspect_tasks.inputs.secrets import public_url
from inspect_tasks.model_calls.ollama import ask_whether_it_fits
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.model_calls.requests import Request, native_request
from inspect_tasks.model_calls.tokens import ASKED_OLLAMA

_FINGERPRINT_CHARS = 100
_LLAMA_BUILD = re.compile(r"b\d+-\w+")
"""The fingerprint of llama.cpp's replies: the number and the commit of its build."""

Returned = tuple[ModelOutput | Exception, ModelCall | None]
"""A provider's output or error, and its record of the call."""


class Exchange(NamedTuple):
    """What came of one try."""

    result: ModelOutput | Exception
    call: ModelCall | None
    ollama_was_asked: bool


class Server:
    """What the running evaluation has learnt of one model's server."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.is_ollama = is_ollama(model, call=None)
        self._places = anyio.CapacityLimiter(math.inf)

    def go_one_at_a_time(self) -> None:
        """From now on, let a request wait until no other is at the server."""
        self._places.total_tokens = 1

    async def exchange(self, request: Request, generate: Callable[[], Awaitable[Returned]]) -> Exchange:
        """Make one try. A prompt that Ollama cannot hold whole gets Ollama's refusal in place of a reply."""
        if self.is_ollama and request.config.max_connections is None:
            # Another request between the question and the prompt would push that out of Ollama's one slot.
            self.go_one_at_a_time()
        with ExitStack() as until_the_reply:
            await take_a_place(self._places, until_the_reply)
            began = monotonic()
            fit = await ask_whether_it_fits(self._model, request) if self.is_ollama else None
            asking = monotonic() - began
            if fit and fit.refusal:
                return Exchange(fit.refusal, None, ollama_was_asked=True)
            result, call = await generate()
            if fit and call and call.time:
                # Ollama read the prompt when it was asked, so that is part of the answer's time.
                call.time += asking
            # Through another provider than its own, Ollama is known only by its first replies.
            if fit is None and isinstance(result, ModelOutput) and is_ollama(self._model, call):
                self.is_ollama = True
                fit = await ask_whether_it_fits(self._model, request)
        if fit and fit.refusal:
            return Exchange(fit.refusal, None, ollama_was_asked=True)
        return Exchange(result, call, ollama_was_asked=fit is not None)


async def take_a_place(places: anyio.CapacityLimiter, until: ExitStack) -> None:
    """Wait for a place, and hold it until the stack is closed."""
    # Not in the name of the task, which may hold one already, or leave the closing to another.
    holder = object()
    await places.acquire_on_behalf_of(holder)
    until.callback(places.release_on_behalf_of, holder)


# Inspect keeps a model from one eval() to the next, but gives each its own event loop.
_servers: RunVar[dict[int, Server]] = RunVar("servers")


def server_of(model: Model) -> Server:
    servers = _servers.get({})
    _servers.set(servers)
    if id(model.api) not in servers:
        servers[id(model.api)] = Server(model)
    return servers[id(model.api)]


def is_ollama(model: Model, call: ModelCall | None) -> bool:
    """Whether a model runs in the user's own Ollama, by its provider or by the reply to a call."""
    # Ollama's cloud bills each prompt that it reads, so it must not be asked.
    if str(model).endswith((":cloud", "-cloud")) or "//ollama.com" in str(model.api.base_url):
        return False
    return route_of(model).service.name == "ollama" or fingerprint_of(call) == "fp_ollama"


def is_llama_cpp(call: ModelCall | None) -> bool:
    return bool(_LLAMA_BUILD.fullmatch(fingerprint_of(call) or ""))


def fingerprint_of(call: ModelCall | None) -> str | None:
    """The `system_fingerprint` of a reply, by which a server names its build."""
    found = ((call.response if call else None) or {}).get("system_fingerprint")
    return str(found)[:_FINGERPRINT_CHARS] if found else None


def address_of(model: Model) -> str:
    """A model's address; empty for its provider's default, and for a server that Inspect itself started."""
    # Such a server gets a new port in each run.
    if getattr(model.api, "server_is_running", False):
        return ""
    return public_url(model.api.base_url or "")


async def window_of(model: Model, output: ModelOutput, call: ModelCall | None) -> int | None:
    """The window in tokens, where the output may have filled it and the server tells it.

    It is asked after each such reply, as a server may be restarted with another window during a run.
    """
    if output.error or output.empty:
        return None
    # A server that does not tell gives an error, or a reply of another shape.
    with suppress(LookupError, TypeError, AttributeError):
        # Ollama writes on through a full window, and gives no sign of that.
        if ASKED_OLLAMA in (output.metadata or {}):
            loaded = {
                each["name"].lower(): each for each in (await native_request(model, "/api/ps"))["models"]
            }
            name = output.model.lower()
            return as_integer((loaded.get(name) or loaded[f"{name}:latest"])["context_length"])
        if is_llama_cpp(call) and output.stop_reason == "max_tokens":
            return as_integer((await native_request(model, "/props"))["default_generation_settings"]["n_ctx"])
    return None
