"""A seed of its own for each resampled attempt. With the run's one seed, a server repeats attempt 1."""

from dataclasses import replace
from random import Random

from inspect_tasks.solvers.calls.guard import SampleCalls
from inspect_tasks.solvers.calls.requests import Reply, Request, Send

# Every provider takes a seed that fits a signed 32-bit integer.
_SEEDS = 2**31


def reseeded(calls: SampleCalls, attempt: int) -> SampleCalls:
    """A sample's calls, changed to send each seed's own derived seed for this attempt.

    This is done beneath the model, as an agent calls it without `generate`. The request's config is the
    object that the log holds, so the log shows the seed that was sent.
    """
    derived: set[int] = set()

    async def transport(request: Request, send: Send) -> Reply:
        seed = request.config.seed
        # A request that is tried again has its derived seed already.
        if seed is not None and seed not in derived:
            request.config.seed = Random(f"{seed}/{attempt}").randrange(_SEEDS)
            derived.add(request.config.seed)
        return await calls.transport(request, send)

    return replace(calls, transport=transport)
