"""The last step before an MRCR request reaches its provider.

Inspect has no place for code between its logging of a request and the provider, so this wraps the
`generate` method of the evaluated model's `ModelAPI`. Outside an MRCR sample the wrapper does nothing.
Being below the solver, it also serves a solver given by `--solver`.
"""

import os
from contextvars import ContextVar, copy_context
from dataclasses import dataclass

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelCall, ModelOutput, get_model
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_tasks.data.rows import Row
from inspect_tasks.haystack import Sent
from inspect_tasks.refusals import overflow_message, overflow_output, quota_message, status_of
from inspect_tasks.solvers.reference import expand

_MAX_FAILURES = 5


class RequestFailed(RuntimeError):
    """An error that Inspect does not retry."""


@dataclass
class _Sample:
    row: Row
    failures: int = 0


_sample: ContextVar[_Sample | None] = ContextVar("mrcr_sample", default=None)


def carry(row: Row) -> None:
    """Send the running sample's requests through the wrapper."""
    api = get_model().api
    if not isinstance(api.generate, _Transport):
        api.generate = _Transport(api)  # type: ignore[method-assign]
    _sample.set(_Sample(row))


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
    ) -> ModelOutput | tuple[ModelOutput | Exception, ModelCall]:
        sample = _sample.get()
        if sample is None:
            return await self._generate(input=input, tools=tools, tool_choice=tool_choice, config=config)
        messages = expand(input, sample.row, self._joined_roles)
        chars = sum(len(message.text) for message in messages)
        sent = Sent(chars, len(tools), config.max_tokens, expanded=messages is not input)
        try:
            result = await self._generate(input=messages, tools=tools, tool_choice=tool_choice, config=config)
        except Exception as error:
            if refused := self._judge(error, sample, config):
                return refused
            raise
        output, call = result if isinstance(result, tuple) else (result, None)
        if isinstance(output, Exception):
            output = self._judge(output, sample, config) or output
        else:
            sample.failures = 0
            output = sent.attach(output)
        return output if call is None else (output, call)

    def _judge(self, error: Exception, sample: _Sample, config: GenerateConfig) -> ModelOutput | None:
        """An overflow as an output, or None for an error that Inspect may treat as usual."""
        if said := overflow_message(error):
            return overflow_output(self._model, said)
        if said := quota_message(error):
            raise RequestFailed(
                f"This request of about {sample.row.tokens:,} tokens is larger than the account's per-minute "
                "quota, so it can never succeed. Raise the quota, or select shorter rows with "
                f"-T max_context=…. The server said: {said}"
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
