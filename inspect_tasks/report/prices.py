"""List prices and context windows, from the data that `genai-prices` comes with. Nothing is fetched."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Self

from inspect_ai.model import ModelUsage

from inspect_tasks.core.usage import prompt_tokens, written_tokens

# Inspect's providers, by the names that genai-prices has for them. One's own server has no price.
_SELLERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "azureai": "azure",
    "bedrock": "aws",
    "cerebras": "cerebras",
    "cf": "cloudflare",
    "cloudflare": "cloudflare",
    "deepseek": "deepseek",
    "fireworks": "fireworks",
    "google": "google",
    "grok": "x-ai",
    "groq": "groq",
    "minimax": "minimax",
    "mistral": "mistral",
    "moonshot": "moonshotai",
    "openai": "openai",
    "openrouter": "openrouter",
    "perplexity": "perplexity",
    "together": "together",
    "vertex": "google",
    "xai": "x-ai",
    "zai": "zai",
}


@dataclass(frozen=True)
class Prices:
    seller: str
    name: str
    window: int | None
    date: datetime
    batch: bool = False

    @classmethod
    def find(cls, model: str, date: datetime | None = None, batch: bool = False) -> Self | None:
        """The prices of a model, named as Inspect names it, on a date or else today; None if unknown."""
        provider, _, name = model.removeprefix("openai-api/").partition("/")
        # In a name such as anthropic/bedrock/claude, the seller is the cloud in the middle.
        if provider != "openrouter" and name.partition("/")[0] in ("azure", "bedrock", "vertex"):
            provider, _, name = name.partition("/")
        if provider not in _SELLERS:
            return None
        seller = _SELLERS[provider]
        # Imported here, as it takes most of a second.
        from genai_prices import Usage, calc_price

        try:
            found = calc_price(Usage(input_tokens=1), name, provider_id=seller)
        except LookupError:
            return None
        return cls(
            seller=seller,
            name=name,
            window=found.model.context_window,
            date=date or datetime.now(UTC),
            batch=batch,
        )

    @property
    def source(self) -> str:
        return f"list prices for {self.date:%Y-%m-%d}, as known to genai-prices {version('genai-prices')}"

    def of(self, usage: ModelUsage, requests: int = 1) -> tuple[float, float]:
        """The dollars for input and for output. A tier depends on a request's size, taken as the mean."""
        from genai_prices import Usage, calc_price

        mean_request = Usage(
            input_tokens=prompt_tokens(usage) // requests,
            cache_read_tokens=(usage.input_tokens_cache_read or 0) // requests,
            cache_write_tokens=(usage.input_tokens_cache_write or 0) // requests,
            output_tokens=written_tokens(usage) // requests,
        )
        context = {"processing": "batch"} if self.batch else None
        price = calc_price(
            mean_request,
            self.name,
            provider_id=self.seller,
            genai_request_timestamp=self.date,
            price_context=context,
        )
        return float(price.input_price) * requests, float(price.output_price) * requests
