"""Makes each resampled attempt a new draw. This works on requests, as an agent calls the model itself."""

from dataclasses import replace
from random import Random

from inspect_ai.model import GenerateConfig

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.model_calls.guard import SampleCalls
from inspect_tasks.model_calls.requests import Reply, Request, Send

# Every provider takes a seed that fits a signed 32-bit integer.
_SEEDS = 2**31


def as_new_draws(calls: SampleCalls, attempt: int) -> SampleCalls:
    """A sample's calls, changed to refuse a greedy first request, and to send this attempt's own seeds.

    With the run's one seed, a server would repeat attempt 1.
    """
    is_first = True
    derived: set[int] = set()

    def has_the_runs_seed(config: GenerateConfig) -> bool:
        # A request that is tried again has its derived seed already.
        return attempt > 1 and config.seed is not None and config.seed not in derived

    def derive_the_seed(config: GenerateConfig) -> None:
        if has_the_runs_seed(config):
            config.seed = Random(f"{config.seed}/{attempt}").randrange(_SEEDS)
            derived.add(config.seed)

    async def transport(request: Request, send: Send) -> Reply:
        nonlocal is_first
        if is_first:
            check_not_greedy(request.config)
            is_first = False
        # Inspect only warns if a hook fails.
        if has_the_runs_seed(request.config):
            raise RuntimeError("The hook that gives each attempt its own seed did not run.")
        return await calls.transport(request, send)

    return replace(calls, adjust=derive_the_seed, transport=transport)


def check_not_greedy(config: GenerateConfig) -> None:
    """Refuse settings under which the model gives one answer however often it is asked."""
    if config.temperature == 0:
        raise InputError(
            "mode=resample at temperature 0 would pay for one answer again and again. Pass --temperature, "
            "such as 1. The base may have set the 0 itself; if its solver does, change that."
        )
    if config.top_k == 1:
        raise InputError("mode=resample with --top-k 1 would pay for one answer again and again. Raise it.")
