"""Wraps the evaluated model's provider, so that each of a sample's calls gets a verdict.

Inspect has no place for code between its logging of a request and the provider. So while a sample needs
it, this replaces methods of the model's `ModelAPI` object. Being below the solver, it serves any solver.
Calls from outside such a sample pass through unchanged.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
)
from inspect_ai.tool import ToolInfo
from inspect_ai.util import LimitExceededError, sample_limits, warn_once

from inspect_tasks.core.verdicts import Verdict, as_output, judge
from inspect_tasks.solvers.calls.failures import RequestFailed, Streak, decide, hopeless, remedy
from inspect_tasks.solvers.calls.logged import drop_messages_from_event, without_messages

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

    prepare: Prepare | None = None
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
        rest, request = args[len(_ARGUMENTS) :], dict(zip(_ARGUMENTS, args, strict=False)) | kwargs
        messages, tools, tool_choice, config = (request.pop(name) for name in _ARGUMENTS)
        prepared = (
            sample.prepare(messages, tools, config) if sample.prepare else Prepared(messages, {}, False)
        )
        await self._probe(sample.streak, config)
        result, call, response = await self._send(
            prepared.messages, tools, tool_choice, config, *rest, **request
        )
        verdict = judge(result, response, streamed=bool(call and call.request.get("stream")))
        if prepared.hidden:
            call = call and without_messages(call)
            drop_messages_from_event()
        if verdict.kind == "failure":
            chars = sum(len(message.text) for message in prepared.messages)
            error = self._failure(
                sample, verdict, result, bool(response and not (call and call.error)), chars, config
            )
            if error is result and call:
                return error, call
            raise error
        sample.streak = None
        self._answers += verdict.kind == "answer"
        output = as_output(
            verdict, self._api.model_name, None if isinstance(result, Exception) else result, response
        )
        if prepared.metadata:
            output = output.model_copy(update={"metadata": (output.metadata or {}) | prepared.metadata})
        if verdict.kind != "answer" and (sample.cost_limited or sample_limits().cost.limit is not None):
            # Under a cost limit Inspect refuses an output with no usage. A total with no parts is free.
            output.usage = (
                output.usage if output.usage and output.usage.total_tokens else ModelUsage(total_tokens=1)
            )
        return (output, call) if call else output

    async def _send(
        self, *args: Any, **kwargs: Any
    ) -> tuple[ModelOutput | Exception, ModelCall | None, object]:
        token = _responses.set(responses := list[object]())
        named = dict(zip(_ARGUMENTS, args, strict=True)) if len(args) == len(_ARGUMENTS) else {}
        try:
            result = await self._own["generate"](*args[len(named) :], **named, **kwargs)
        except LimitExceededError:
            raise
        except Exception as error:
            return error, None, next(reversed(responses), None)
        finally:
            _responses.reset(token)
        output, call = result if isinstance(result, tuple) else (result, None)
        return output, call, call and call.response

    async def _probe(self, streak: Streak | None, config: GenerateConfig) -> None:
        """Where no other request shows whether the server is up, ask it for a few tokens."""
        if streak and streak.suspect and streak.answers == self._answers and not config.batch:
            hello = [ChatMessageUser(content="Say OK.")]
            result, _, response = await self._send(
                hello, [], "none", GenerateConfig(max_tokens=_PROBE_TOKENS)
            )
            self._answers += judge(result, response).kind == "answer"

    def _failure(
        self,
        sample: Scope,
        verdict: Verdict,
        result: ModelOutput | Exception,
        inside_a_reply: bool,
        chars: int,
        config: GenerateConfig,
    ) -> Exception:
        """The error for Inspect: the provider's own where there is nothing to add to it."""
        error = result if isinstance(result, Exception) else None
        said = f"{type(error).__name__}: {verdict.quote or str(error)[:500]}" if error else verdict.quote
        providers = error is not None and self._own["should_retry"](error)
        decision = decide(verdict, providers, inside_a_reply or error is None)
        advice, last = remedy(said), hopeless(verdict, chars)
        # A user who sets either of these has chosen Inspect's rule.
        if decision and not last and config.max_retries is None and config.timeout is None:
            sample.streak = sample.streak or Streak(monotonic(), self._answers)
            last = sample.streak.give_up(verdict, decision, self._answers)
        if decision and advice and not last:
            warn_once(logger, f"Requests to {self._api.model_name} fail, and are tried again. {advice}")
        if error and not last and (providers or not (decision or advice or inside_a_reply)):
            return error
        if last:
            sample.streak = None
        failed = RequestFailed(
            " ".join(filter(None, [last, advice, f"The error was: {said}"])), None if last else decision
        )
        failed.__cause__ = error
        return failed
