"""Turns a run's usage into dollars, with one price list for each model."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache

import numpy as np
from inspect_ai.model import ModelUsage

from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.retry_records import ModelUse
from inspect_tasks.logs.run_settings import retry_role
from inspect_tasks.model_calls.prices import Prices, tier_of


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
        priced = defaultdict(list)
        for sample in (sample for log in logs for sample in log.samples):
            for model, usage in sample.summary.model_usage.items():
                if usage.total_cost is not None:
                    priced[model].append(usage)
        self._users = {model: _UsersPrices(usages) for model, usages in priced.items()}
        # A call is priced again for each later attempt.
        self._of_use = cache(
            lambda model, requests, usage: self.of(model, ModelUsage(**dict(usage)), requests)
        )
        self.why_unknown: str | None = None
        """Why the last usage that had no price had none."""

    def of(self, model: str, usage: ModelUsage, requests: int) -> float | None:
        """The dollars for this many requests to a model; None if they are not known."""
        if model in self._users:
            dollars = self._users[model].of(usage)
            reason = f"parts of the run priced {model} differently. Give each the same --model-cost-config"
        elif usage.total_cost is not None:
            return usage.total_cost
        else:
            listed = self._listed(model)
            dollars = sum(listed.of(usage, max(requests, 1))) if listed else None
            tier = f" in the tier {self._tiers[model]}" if self._tiers.get(model) else ""
            reason = f"no price is known for {model}{tier}. Give one with --model-cost-config"
        if dollars is None:
            self.why_unknown = reason
        return dollars

    def of_uses(self, uses: Sequence[ModelUse] | None) -> float | None:
        """The dollars for the calls in a retry's record; None if any is not known."""
        if uses is None or any(use["usage"] is None for use in uses):
            return None
        keys = [(use["model"], use["requests"], tuple((use["usage"] or {}).items())) for use in uses]
        return total([self._of_use(*key) for key in keys])


def total(dollars: Sequence[float | None]) -> float | None:
    return None if None in dollars else sum(filter(None, dollars), 0.0)


class _UsersPrices:
    """The prices that a user gave Inspect for one model, solved for from the costs that it logged.

    A log holds those costs but not the prices, and `eval-retry` forgets them.
    """

    def __init__(self, priced: Sequence[ModelUsage]) -> None:
        tokens = np.array(list(map(_tokens, priced)))
        costs = np.array([usage.total_cost for usage in priced])
        inverse = np.linalg.pinv(tokens)
        self._prices = inverse @ costs
        self._onto_the_known = inverse @ tokens
        self._are_one_list = np.allclose(tokens @ self._prices, costs, rtol=1e-6, atol=1e-12)

    def of(self, usage: ModelUsage) -> float | None:
        """The dollars for a usage; None if the costs come from two lists, or do not tell its prices."""
        tokens = _tokens(usage)
        if not (self._are_one_list and np.allclose(self._onto_the_known @ tokens, tokens, atol=1e-3)):
            return None
        return float(tokens @ self._prices) if usage.total_cost is None else usage.total_cost


def _tokens(usage: ModelUsage) -> np.ndarray:
    """The four counts that Inspect has a price for."""
    counts = (
        usage.input_tokens,
        usage.output_tokens,
        usage.input_tokens_cache_read,
        usage.input_tokens_cache_write,
    )
    return np.array([count or 0 for count in counts], float)
