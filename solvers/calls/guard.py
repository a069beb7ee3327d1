"""Wraps the evaluated model's provider, so that each of a sample's calls gets a verdict.

Inspect has no place for code between its logging of a request and the provider. So while a sample needs
it, this replaces methods of the model's `ModelAPI` object. Being below the solver, it serves any solver.
Calls from outside such a sample pass through unchanged.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, NamedTuple

from inspect_ai.model import (
    ChatMessage,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelAPI,
    ModelCall,
    ModelOutput,
    ModelUsage,
    RetryDecision,
)
from inspect_ai.tool import ToolInfo
from inspect_ai.util import LimitExceededError, sample_limits, warn_once

from inspect_tasks.core.verdicts import Verdict, as_output, judge
from inspect_tasks.solvers.calls.failures import RequestFailed, Streak, decide, hopeless, remedy
from inspect_tasks.solvers.calls.logged import request_unlogged, without_messages

_ARGUMENTS = ("input", "tools", "tool_choice", "config")
_PROBE_TOKENS = 16

logger = logging.getLogger(__name__)


class Prepared(NamedTuple):
    messages: list[ChatMessage]
    metadata: dict[str, Any]
    """What to add to the output's metadata."""
    hidden: bool
    """Whether to leave the messages out of the logged request."""


Prepare = Callable[[list[ChatMessage], list[ToolInfo], GenerateConfig], Prepared]


@dataclass
class Scope:
    """How the running sample's calls are treated."""

    prepare: Prepare = lambda messages, *_: Prepared(messages, {}, False)
    cost_limited: bool = False
    """Whether there is a cost limit besides the sample's."""
    streak: Streak | None = None


scope: ContextVar[Scope | None] = ContextVar("guard_scope", default=None)
_responses: ContextVar[list[object]] = ContextVar("guard_responses")


@contextmanager
def wrapped(api: ModelAPI) -> Iterator[None]:
    """Keep a provider wrapped. The last user to leave puts its own methods back."""
    guard = getattr(api.generate, "__self__", None)
    guard = guard if isinstance(guard, _Guard) else _Guard(api)
    guard.users += 1
    try:
        yield
    finally:
        guard.users -= 1
        if not guard.users:
            guard.remove()


@contextmanager
def guarded(model: Model, cost_limited: bool) -> Iterator[None]:
    """Judge the calls to a model within this block. They are still prepared as they would be outside it."""
    token = scope.set(replace(scope.get() or Scope(), cost_limited=cost_limited, streak=None))
    try:
        with wrapped(model.api):
            yield
    finally:
        scope.reset(token)


class _Reply(NamedTuple):
    verdict: Verdict
    output: ModelOutput | None
    error: Exception | None
    call: ModelCall | None
    response: object


class _Guard:
    def __init__(self, api: ModelAPI) -> None:
        self.users = 0
        self._api, self._answers = api, 0
        names = [name for name in ("generate", "should_retry", "on_response") if hasattr(api, name)]
        self._own = {name: getattr(api, name) for name in names}
        self._on_instance = {name: vars(api)[name] for name in names if name in vars(api)}
        vars(api).update({name: getattr(self, name) for name in names})

    def remove(self) -> None:
        for name in self._own:
            del vars(self._api)[name]
        vars(self._api).update(self._on_instance)

    def should_retry(self, error: Exception, *args: Any, **kwargs: Any) -> Any:
        if isinstance(error, RequestFailed):
            return error.decision
        return self._own["should_retry"](error, *args, **kwargs)

    def on_response(self, response: object, *args: Any, **kwargs: Any) -> Any:
        """OpenAI-compatible providers show each body here, and lose it if it has an error and no choices."""
        _responses.get([]).append(response)
        return self._own["on_response"](response, *args, **kwargs)

    async def generate(self, *args: Any, **kwargs: Any) -> Any:
        sample = scope.get()
        if sample is None:
            return await self._own["generate"](*args, **kwargs)
        request, more = dict(zip(_ARGUMENTS, args, strict=False)) | kwargs, args[len(_ARGUMENTS) :]
        prepared = sample.prepare(request["input"], request["tools"], request["config"])
        request["input"] = prepared.messages
        await self._probe(sample.streak, request["config"])
        with request_unlogged() if prepared.hidden else nullcontext():
            reply = await self._send(request, *more)
        call = reply.call and without_messages(reply.call) if prepared.hidden else reply.call
        if reply.verdict.kind == "failure":
            error = self._error(sample, reply, prepared.messages, request["config"])
            if error is reply.error and call:
                return error, call
            raise error
        sample.streak = None
        output = as_output(reply.verdict, self._api.model_name, reply.output, reply.response)
        if prepared.metadata:
            output = output.model_copy(update={"metadata": (output.metadata or {}) | prepared.metadata})
        unmetered = reply.verdict.kind != "answer" and not (output.usage and output.usage.total_tokens)
        if unmetered and (sample.cost_limited or sample_limits().cost.limit is not None):
            # Under a cost limit Inspect refuses an output with no usage. A total with no parts is free.
            output.usage = ModelUsage(total_tokens=1)
        return (output, call) if call else output

    async def _send(self, request: dict[str, Any], *more: Any) -> _Reply:
        named = dict(request)
        in_order = [*(named.pop(name) for name in _ARGUMENTS), *more] if more else []
        token = _responses.set(responses := list[object]())
        try:
            returned = await self._own["generate"](*in_order, **named)
        except LimitExceededError:
            raise
        except Exception as error:
            response = responses[-1] if responses else None
            return _Reply(judge(error, response), None, error, None, response)
        finally:
            _responses.reset(token)
        result, call = returned if isinstance(returned, tuple) else (returned, None)
        response = call and call.response
        verdict = judge(result, response, streamed=bool(call and call.request.get("stream")))
        self._answers += verdict.kind == "answer"
        if isinstance(result, Exception):
            return _Reply(verdict, None, result, call, response)
        return _Reply(verdict, result, None, call, response)

    async def _probe(self, streak: Streak | None, config: GenerateConfig) -> None:
        """Where no other request shows whether the server is up, ask it for a few tokens."""
        if streak and streak.suspect and streak.answers == self._answers and not config.batch:
            hello, short = ChatMessageUser(content="Say OK."), GenerateConfig(max_tokens=_PROBE_TOKENS)
            with request_unlogged():
                await self._send({"input": [hello], "tools": [], "tool_choice": "none", "config": short})

    def _error(
        self, sample: Scope, reply: _Reply, messages: list[ChatMessage], config: GenerateConfig
    ) -> Exception:
        """The error for Inspect: the provider's own where there is nothing to add to it."""
        error, verdict = reply.error, reply.verdict
        said = f"{type(error).__name__}: {verdict.quote or str(error)[:500]}" if error else verdict.quote
        providers = error is not None and self._own["should_retry"](error)
        inside_a_reply = error is None or bool(reply.response and not reply.call)
        decision, advice = decide(verdict, providers, inside_a_reply), remedy(said)
        final = hopeless(verdict, sum(len(message.text) for message in messages))
        # A user who sets either of these has chosen Inspect's rule.
        if decision and not final and config.max_retries is None and config.timeout is None:
            sample.streak = sample.streak or Streak(monotonic(), self._answers)
            final = sample.streak.give_up(verdict, decision, self._answers)
        if final:
            sample.streak, decision = None, RetryDecision.no()
        elif decision and advice:
            warn_once(logger, f"Requests to {self._api.model_name} fail, and are tried again. {advice}")
        if error and not final and (providers or not (advice or inside_a_reply)):
            return error
        failed = RequestFailed(" ".join(filter(None, [final, advice, f"The error was: {said}"])), decision)
        failed.__cause__ = error
        return failed
