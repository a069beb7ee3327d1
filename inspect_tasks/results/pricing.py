"""Turns a run's usage into dollars, with one price list for each model."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache

from inspect_ai.model import ModelCost, ModelUsage

from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.retry_records import ModelUse
from inspect_tasks.logs.run_settings import retry_role
from inspect_tasks.model_calls.prices import Prices, tier_of
from inspect_tasks.model_calls.users_prices import PRICES_KEY


class Pricing:
    """A model has the prices that the user gave Inspect, or else its list prices on the run's first day."""

    def __init__(self, logs: Sequence[Log]) -> None:
        header = logs[0].header
        date = datetime.fromisoformat(header.eval.created)
        models = [(header.eval.model, header.plan.config, header.eval.model_args)]
        if role := retry_role(header.eval):
            models.append((role.model, role.config, role.args))
        self._tiers = {model: tier_of(model, config, arguments) for model, config, arguments in models}
        hourly = {model for model, _, arguments in models if arguments.get("cache_ttl") == "1h"}
        self._listed = cache(lambda model: Prices.find(model, date, self._tiers.get(model), model in hourly))
        self._users: defaultdict[str, list[dict[str, float] | None]] = defaultdict(list)
        """Each of the user's price lists for a model; None for one that a log does not hold."""
        for summary in (sample.summary for log in logs for sample in log.samples):
            charged = [model for model, usage in summary.model_usage.items() if usage.total_cost is not None]
            for model, prices in (dict.fromkeys(charged) | summary.metadata.get(PRICES_KEY, {})).items():
                if prices not in self._users[model]:
                    self._users[model].append(prices)
        self._was_resumed = any(log.was_resumed for log in logs)
        # A call is priced again for each later attempt.
        self._of_use = cache(
            lambda model, requests, usage: self.of(model, ModelUsage(**dict(usage)), requests)
        )
        self.why_unknown: str | None = None
        """Why the last usage that had no price had none."""

    def of(self, model: str, usage: ModelUsage, requests: int) -> float | None:
        """The dollars for this many requests to a model; None if they are not known."""
        lists = self._users[model]
        if None in lists and (self._was_resumed or usage.total_cost is None):
            self.why_unknown = f"the run was made in parts, and its logs do not hold your prices for {model}"
        elif len(list(filter(None, lists))) > 1:
            self.why_unknown = (
                f"parts of the run priced {model} differently. Give each the same --model-cost-config"
            )
        elif usage.total_cost is not None:
            return usage.total_cost
        elif lists and lists[0]:
            return _dollars(usage, ModelCost(**lists[0]))
        elif listed := self._listed(model):
            return sum(listed.of(usage, max(requests, 1)))
        else:
            tier = f" in the tier {self._tiers[model]}" if self._tiers.get(model) else ""
            self.why_unknown = f"no price is known for {model}{tier}. Give one with --model-cost-config"
        return None

    def of_uses(self, uses: Sequence[ModelUse] | None) -> float | None:
        """The dollars for the calls in a retry's record; None if any is not known."""
        if uses is None or any(use["usage"] is None for use in uses):
            return None
        keys = [(use["model"], use["requests"], tuple((use["usage"] or {}).items())) for use in uses]
        return total([self._of_use(*key) for key in keys])


def total(dollars: Sequence[float | None]) -> float | None:
    return None if None in dollars else sum(filter(None, dollars), 0.0)


def _dollars(usage: ModelUsage, for_a_million: ModelCost) -> float:
    return (
        usage.input_tokens * for_a_million.input
        + usage.output_tokens * for_a_million.output
        + (usage.input_tokens_cache_read or 0) * for_a_million.input_cache_read
        + (usage.input_tokens_cache_write or 0) * for_a_million.input_cache_write
    ) / 1e6
