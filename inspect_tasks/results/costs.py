"""A run's dollars: what its outputs cost to make, and what was paid, which Inspect's cache lowers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspect_ai.event import ModelEvent
from inspect_ai.log import read_eval_log_samples_by_id
from inspect_ai.model import ModelUsage

from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.run_settings import retry_role
from inspect_tasks.logs.samples import BULK, LoggedSample
from inspect_tasks.model_calls.users_prices import PRICES_KEY
from inspect_tasks.results.pricing import Pricing, total

_SAMPLES_READ_AT_ONCE = 50


class _Cached(NamedTuple):
    """A call that Inspect's cache answered, with the usage that its output had when it was made."""

    model: str
    usage: ModelUsage


class Costs(NamedTuple):
    """Each is None if the run has no usage, or the price of one of its models is not known."""

    to_make: float | None
    paid: float | None
    why_unknown: str | None = None
    by_row: Mapping[str, float | None] = {}
    """What each row's outputs cost to make, by its id."""


def costs_of(logs: Sequence[Log]) -> Costs:
    paid: list[float | None] = []
    made: defaultdict[str, list[float | None]] = defaultdict(list)
    pricing = Pricing(logs)
    for part in logs:
        cached = _cached_calls(part)
        for sample in part.samples:
            calls = cached.get(sample.key, [])
            requests = _requests(part, sample) - Counter(call.model for call in calls)
            own = [
                pricing.of(name, each, requests[name]) for name, each in sample.summary.model_usage.items()
            ]
            paid += own
            made[sample.id] += own + [pricing.of(*call, requests=1) for call in calls]
    if not any(made.values()):
        return Costs(to_make=None, paid=None)
    to_make = total([each for own in made.values() for each in own])
    return Costs(
        to_make=to_make,
        paid=total(paid) if paid or to_make is not None else None,
        why_unknown=pricing.why_unknown,
        by_row={id: total(own) for id, own in made.items()},
    )


def _requests(log: Log, sample: LoggedSample) -> Counter[str]:
    """How many requests a sample made of each model, as far as its log tells. A price can depend on size."""
    history = sample.history
    steps = [history.usage_of(number) for number in range(1, len(history.attempts) + 2)] if history else []
    requests: Counter[str] = Counter()
    for use in (use for uses in steps for use in uses or []):
        requests[use["model"]] += use["requests"]
    return requests or Counter({log.header.eval.model: sample.summary.turn_count or 1})


def _cached_calls(log: Log) -> dict[tuple[int | str, int], list[_Cached]]:
    """The calls that the cache answered, by sample. Only a sample's events have them, so these are read."""
    keys = [sample.key for sample in log.samples if _may_have_used_the_cache(log, sample)]
    found = {}
    for start in range(0, len(keys), _SAMPLES_READ_AT_ONCE):
        some = keys[start : start + _SAMPLES_READ_AT_ONCE]
        for whole in read_eval_log_samples_by_id(log.header.location, some, exclude_fields=BULK - {"events"}):
            calls = [
                event for event in whole.events if isinstance(event, ModelEvent) and event.cache == "read"
            ]
            # An output keeps the cost that it had when it was made. Only older logs lack their own prices.
            anew = {"total_cost": None} if PRICES_KEY in whole.metadata else {}
            found[whole.id, whole.epoch] = [
                _Cached(call.model, call.output.usage.model_copy(update=anew))
                for call in calls
                if call.output.usage
            ]
    return found


def _may_have_used_the_cache(log: Log, sample: LoggedSample) -> bool:
    """Whether the run or its solver asked for the cache, or a retry counted tokens that were not paid."""
    plan = log.header.plan
    if plan.config.cache or any(step.params.get("cache") for step in plan.steps):
        return True
    counted = sum(attempt.tokens for attempt in sample.history.attempts) if sample.history else 0
    role = retry_role(log.header.eval)
    solving = {log.header.eval.model, role.model if role else None}
    usages = [usage for model, usage in sample.summary.model_usage.items() if model in solving]
    return counted > sum(usage.total_tokens for usage in usages)
