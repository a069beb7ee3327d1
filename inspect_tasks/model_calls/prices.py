"""List prices and context windows, from the data that `genai-prices` comes with. Nothing is fetched."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any, Self

from inspect_ai.model import GenerateConfig, ModelUsage, get_model_info

from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.model_calls.tokens import prompt_tokens, with_the_cached_tokens, written_tokens

_GPT = re.compile(r"(openai/)?gpt-(?P<major>\d)(\.(?P<minor>\d+))?([-:].*)?")
_STANDARD_TIERS = (None, "auto", "default", "standard_only")
_RESPONSES_BY_DEFAULT = re.compile(r"gpt-[5-9]|o\d|.*codex")
_MOST_TOKENS = 1.21
"""The most tokens that a provider has been seen to count for each o200k token."""
_MOST_BY_CLAUDES_NEWER_TOKENIZER = 1.35
"""The most tokens that Claude counts from version 4.7 for each of its earlier ones, as Anthropic states."""
# From 2026-12-01 the Gemini API answers and bills these as another model. Vertex keeps them, at their prices.
_REROUTED = ("gemini-2.5-pro", "gemini-2.5-flash")
_BEFORE_THE_REROUTING = datetime(2026, 11, 30, tzinfo=UTC)


@dataclass(frozen=True)
class Prices:
    seller: str
    name: str
    window: int | None
    """The most tokens that a prompt may have, which for some models is less than their whole window."""
    date: datetime
    tier: str | None = None
    """`batch`, or a service tier such as `flex`; None for the standard one."""
    for_an_hour: bool = False
    """Whether prompts are cached for an hour, which costs more than for five minutes."""

    @classmethod
    def find(
        cls, model: str, date: datetime | None = None, tier: str | None = None, for_an_hour: bool = False
    ) -> Self | None:
        """The prices of a model, named as Inspect names it, on a date or else today; None if unknown."""
        _, service, name = route_of(model)
        if (seller := service.seller) is None:
            return None
        # Imported here, as it takes most of a second.
        from genai_prices import Usage, calc_price

        try:
            found = calc_price(Usage(input_tokens=1), name, provider_id=seller)
        except LookupError:
            return None
        date = date or datetime.now(UTC)
        if service.name == "vertex" and found.model.id in _REROUTED:
            date = min(date, _BEFORE_THE_REROUTING)
        window = _window(model, found.model.id, found.model.context_window)
        prices = cls(seller=seller, name=name, window=window, date=date, tier=tier, for_an_hour=for_an_hour)
        # For a tier that it does not list, genai-prices gives the standard price.
        if tier and prices._price(1000).input_price == replace(prices, tier=None)._price(1000).input_price:
            return None
        return prices

    @property
    def charges_for_writes(self) -> bool:
        """Whether a prompt costs more if it is written to the cache."""
        return self._times_as_much_for_a_write > 1

    @cached_property
    def _times_as_much_for_a_write(self) -> float:
        plain = self._price(1000).input_price
        return float(self._price(1000, written=1000).input_price / plain) if plain else 1.0

    @property
    def has_larger_counts(self) -> bool:
        """Whether the model is a Claude from version 4.7, whose tokenizer counts more than others."""
        claude = re.search(r"claude-\D*(?P<major>\d)(?:[.-](?P<minor>\d\d?)(?!\d))?", self.name)
        return claude is not None and (int(claude["major"]), int(claude["minor"] or 0)) >= (4, 7)

    @property
    def source(self) -> str:
        return f"list prices for {self.date:%Y-%m-%d}, as known to genai-prices {version('genai-prices')}"

    def of(self, usage: ModelUsage, requests: int = 1) -> tuple[float, float]:
        """The dollars for input and for output. A tier depends on a request's size, taken as the mean."""
        usage = with_the_cached_tokens(usage)
        prompt, output = prompt_tokens(usage) // requests, written_tokens(usage) // requests
        read = (usage.input_tokens_cache_read or 0) // requests
        written = (usage.input_tokens_cache_write or 0) // requests
        price = self._price(prompt, read, written, output)
        for_input = price.input_price
        if written and self._times_as_much_for_a_write < 1:
            # A write that is listed below the price of input is a charge for storage, which comes on top.
            for_input = (
                self._price(prompt, read).input_price + self._price(written, written=written).input_price
            )
        return float(for_input) * requests, float(price.output_price) * requests

    def _price(self, prompt: int, read: int = 0, written: int = 0, output: int = 0) -> Any:
        """The price of one request, by its tokens. Those that are read and written are part of the prompt."""
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=prompt,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=written if self.for_an_hour else None,
            output_tokens=output,
        )
        context = {"processing" if self.tier == "batch" else "service_tier": self.tier} if self.tier else None
        return calc_price(
            usage,
            self.name,
            provider_id=self.seller,
            genai_request_timestamp=self.date,
            price_context=context,
        )


def _window(model: str, listed_name: str, listed_window: int | None) -> int | None:
    """The most tokens in a model's prompt, from the seller's list, or from Inspect if it knows that model.

    Inspect matches names loosely: it takes `claude-opus-4.6` for Claude Opus 4.
    """
    info = get_model_info(model)
    names = [_letters_and_digits(name.rpartition("/")[2]) for name in (model, listed_name)]
    if info is None or _letters_and_digits(info.model or "") not in names:
        return listed_window
    # Only Inspect knows that a model keeps a part of its window for output.
    return info.input_tokens if listed_window in (None, info.context_length) else listed_window


def _letters_and_digits(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def is_batched(model: str, config: GenerateConfig) -> bool:
    """Whether a model's requests go to a batch API. Inspect's other providers ignore `--batch`."""
    return bool(config.batch) and route_of(model).client.has_batches


def tier_of(model: str, config: GenerateConfig, arguments: dict[str, Any]) -> str | None:
    """`batch`, or the service tier that is sent with these settings; None for the standard one."""
    if is_batched(model, config):
        return "batch"
    client, _, name = route_of(model)
    in_the_body = (config.extra_body or {}) if client.sends_extra_body else {}
    by_default = _RESPONSES_BY_DEFAULT.match(name) and config.num_choices is None
    # Where both give a tier, only OpenAI's chat API takes that of the body.
    if client.name == "openai" and not arguments.get("responses_api", by_default):
        sent = arguments | in_the_body
    else:
        sent = in_the_body | arguments | (arguments.get("extra_body") or {})
    tier = sent.get("service_tier")
    return None if tier in _STANDARD_TIERS else str(tier)


def caches_only_at_marks(model: str) -> bool:
    """Whether a model is a GPT from 5.6, reached where a request can say what it is to cache.

    It then finds a prompt only where that is marked. If it is not told, it writes every prompt, and charges.
    """
    _, service, name = route_of(model)
    gpt = _GPT.fullmatch(name) if service.takes_cache_fields else None
    return gpt is not None and (int(gpt["major"]), int(gpt["minor"] or 0)) >= (5, 6)


def most_tokens_for_each(prices: Prices | None) -> float:
    """The most tokens that a model may count for each o200k token."""
    if prices and prices.has_larger_counts:
        return _MOST_TOKENS * _MOST_BY_CLAUDES_NEWER_TOKENIZER
    return _MOST_TOKENS
