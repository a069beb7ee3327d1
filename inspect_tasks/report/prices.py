"""List prices and context windows, from the data that `genai-prices` comes with. Nothing is fetched."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Self

from inspect_ai.model import ModelUsage

# Inspect's providers, by the names that genai-prices has for them. One's own server has no price.
_SELLERS = {
    name: name for name in ("openai", "anthropic", "google", "mistral", "deepseek", "groq", "openrouter")
}
_SELLERS |= {name: name for name in ("together", "fireworks", "perplexity", "cerebras", "minimax", "zai")}
_SELLERS |= {"bedrock": "aws", "azure": "azure", "azureai": "azure", "vertex": "google", "grok": "x-ai"}
_SELLERS |= {"xai": "x-ai", "moonshot": "moonshotai", "cf": "cloudflare", "cloudflare": "cloudflare"}


@dataclass(frozen=True)
class Prices:
    seller: str
    name: str
    window: int | None
    date: datetime
    batch: bool = False

    @classmethod
    def find(cls, model: str, date: datetime | None = None, batch: bool = False) -> Self | None:
        provider, _, name = model.removeprefix("openai-api/").partition("/")
        if provider != "openrouter" and name.partition("/")[0] in ("azure", "bedrock", "vertex"):
            provider, _, name = name.partition("/")
        if provider not in _SELLERS:
            return None
        # Imported here, as it takes most of a second.
        from genai_prices import Usage, calc_price

        try:
            found = calc_price(Usage(input_tokens=1), name, provider_id=_SELLERS[provider])
        except LookupError:
            return None
        return cls(_SELLERS[provider], name, found.model.context_window, date or datetime.now(UTC), batch)

    @property
    def source(self) -> str:
        return f"list prices for {self.date:%Y-%m-%d}, as known to genai-prices {version('genai-prices')}"

    def of(self, usage: ModelUsage, requests: int = 1) -> tuple[float, float]:
        """The dollars for input and for output. A tier depends on a request's size, taken as the mean."""
        from genai_prices import Usage, calc_price

        read, written = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
        # Inspect leaves cached tokens out of the input, and some providers reasoning out of the output.
        sent = usage.input_tokens + read + written
        counts = sent, read, written, max(usage.output_tokens, usage.total_tokens - sent)
        sent, read, written, output = (count // requests for count in counts)
        each = Usage(
            input_tokens=sent, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output
        )
        context = {"processing": "batch"} if self.batch else None
        price = calc_price(
            each, self.name, provider_id=self.seller, genai_request_timestamp=self.date, price_context=context
        )
        return float(price.input_price) * requests, float(price.output_price) * requests
