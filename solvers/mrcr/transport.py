"""Wraps the provider to expand references and to recognise refusals.

Inspect has no place for code between its logging of a request and the provider, so this wraps the
`generate` method of the evaluated model's `ModelAPI`. Outside an MRCR sample the wrapper does nothing.
Being below the solver, it also serves a solver given by `--solver`.
"""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from functools import partial

import anyio
from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelCall, ModelOutput, get_model
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_tasks.core.refusals import overflow_message, overflow_output, quota_message, status_of
from inspect_tasks.data.rows import Row
from inspect_tasks.solvers.mrcr.reference import expand
from inspect_tasks.state.mrcr import SentRequest

_MAX_FAILURES = 5
_CONVERSATION_FIELDS = ("messages", "contents", "input", "inputs", "prompt")

Result = ModelOutput | tuple[ModelOutput | Exception, ModelCall]


class RequestFailed(RuntimeError):
    """An error that Inspect does not retry."""


@dataclass
class _Sample:
    row: Row
    context: Context
    """The sample's context outside any model call."""
    failures: int = 0


_sample: ContextVar[_Sample | None] = ContextVar("mrcr_sample", default=None)


def route_requests(row: Row) -> None:
    """Send the running sample's requests through the wrapper."""
    api = get_model().api
    if not isinstance(api.generate, _Transport):
        api.generate = _Transport(api)  # type: ignore[method-assign]
    _sample.set(_Sample(row, copy_context()))


class _Transport:
    def __init__(self, api: ModelAPI) -> None:
        self._generate = api.generate
        self._model = api.model_name
        joins = {
            "system": api.collapse_system_messages(),
            "user": api.collapse_user_messages(),
            "assistant": api.collapse_assistant_messages(),
        }
        self._joined_roles = {role for role, joined in joins.items() if joined}

    async def __call__(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> Result:
        send = partial(self._generate, tools=tools, tool_choice=tool_choice, config=config)
        sample = _sample.get()
        if sample is None:
            return await send(input=input)
        messages = expand(input, sample.row, self._joined_roles)
        chars = sum(len(message.text) for message in messages)
        sent = SentRequest(chars, len(tools), config.max_tokens, expanded=messages is not input)
        send = partial(send, input=messages)
        try:
            # The watch on an idle stream lives in the model call's context.
            unlogged = sent.expanded and config.stream_idle_timeout is None
            result = await (_unlogged(send, sample.context) if unlogged else send())
        except Exception as error:
            if refused := self._judge(error, sample, config):
                return refused
            raise
        if not isinstance(result, tuple):
            sample.failures = 0
            return sent.attach(result)
        output, call = result
        if sent.expanded:
            left_out = {
                field: "(see the messages)" for field in _CONVERSATION_FIELDS if field in call.request
            }
            call = call.model_copy(update={"request": call.request | left_out})
        if isinstance(output, Exception):
            return self._judge(output, sample, config) or output, call
        sample.failures = 0
        return sent.attach(output), call

    def _judge(self, error: Exception, sample: _Sample, config: GenerateConfig) -> ModelOutput | None:
        """An overflow as an output, or None for an error that Inspect may treat as usual."""
        if said := overflow_message(error):
            return overflow_output(self._model, said)
        if said := quota_message(error):
            raise RequestFailed(
                f"This request of about {sample.row.tokens:,} tokens is larger than the account's per-minute "
                "quota, so it can never succeed. Raise the quota, or select shorter rows with "
                f"-T max_context=N. The server said: {said}"
            ) from None
        # By default Inspect retries without end. That suits a rate limit, but not a row that always fails.
        if status_of(error) != 429 and config.max_retries is None and config.timeout is None:
            sample.failures += 1
            if sample.failures >= _MAX_FAILURES:
                raise RequestFailed(
                    f"The request failed {sample.failures} times; --max-retries allows more. "
                    f"The last error was {type(error).__name__}: {str(error)[:500]}"
                ) from None
        return None


async def _unlogged(send: Callable[[], Awaitable[Result]], context: Context) -> Result:
    """Call a provider in a context with no model call under way.

    Providers copy their raw request into the log of the call under way, which for a long conversation
    costs more than all else in the sample.
    """
    result: Future[Result] = Future()

    async def call() -> None:
        try:
            result.set_result(await send())
        except Exception as error:
            result.set_exception(error)

    async with anyio.create_task_group() as group:
        context.copy().run(group.start_soon, call)
    return result.result()
