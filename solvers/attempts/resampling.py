"""Refuses settings under which a resample's draws would be alike. An agent calls the model itself."""

from dataclasses import replace

from inspect_ai.model import GenerateConfig

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.model_calls.guard import SampleCalls
from inspect_tasks.model_calls.requests import Reply, Request, Send


def as_new_draws(calls: SampleCalls) -> SampleCalls:
    """A sample's calls, changed to refuse a greedy first request."""
    is_first = True

    async def transport(request: Request, send: Send) -> Reply:
        nonlocal is_first
        if is_first:
            check_not_greedy(request.config)
            is_first = False
        return await calls.transport(request, send)

    return replace(calls, transport=transport)


def check_not_greedy(config: GenerateConfig) -> None:
    """Refuse settings under which the model gives one answer however often it is asked."""
    if config.temperature == 0:
        raise InputError(
            "mode=resample at temperature 0 would pay for one answer again and again. Pass --temperature, "
            "such as 1. The base may have set the 0 itself; if its solver does, change that."
        )
    if config.top_k == 1:
        raise InputError("mode=resample with --top-k 1 would pay for one answer again and again. Raise it.")
