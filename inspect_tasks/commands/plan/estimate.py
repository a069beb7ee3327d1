"""The size and cost of an MRCR selection, before it is run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean
from typing import Literal, NamedTuple, NotRequired, TypedDict

from inspect_ai.model import ModelUsage

from inspect_tasks.model_calls.prices import Prices, caches_only_at_marks, most_tokens_for_each
from inspect_tasks.mrcr_data.bins import Bin, Cell, by_needles
from inspect_tasks.mrcr_data.rows import (
    Entry,
    Row,
    by_cell,
    estimated_tokens,
    ids_by_cell,
    share_conversations,
)
from inspect_tasks.mrcr_stopping.search import search
from inspect_tasks.stats.scores import exactly

_MEAN_ANSWER_TOKENS = 374
_FEWEST_TOKENS_FOR_EACH = 0.95
_SPREAD = 20
"""The number of lengths at which a row is priced when only its bin's mean length is known."""

Fits = Literal["yes", "not all", "no"]
"""Whether a bin's rows fit in the model's window."""
Billed = Literal["input_tokens", "input_tokens_cache_write", "input_tokens_cache_read"]
"""The field of a usage that a prompt's tokens are billed under."""


class Amount(TypedDict):
    rows: int
    input_tokens: int
    output_tokens: int
    input_cost: float | None
    output_cost: float | None
    cached_input_cost: NotRequired[float]
    """Where rows share conversations: the cost if each is written to the cache once, and then read."""


class PlanCell(Amount):
    needles: int
    bin: str
    fits: Fits | None


class Plan(Amount):
    model: str | None
    window: int | None
    prices: str | None
    cells: list[PlanCell]
    search: dict[str, Amount]
    """The `least` and the `most` that a search can take; empty with no threshold."""


@dataclass(frozen=True)
class Planner:
    entries: Sequence[Entry]
    model: str | None
    flat_price: float | None
    """Dollars for a million input tokens, which win over the model's."""
    epochs: int
    threshold: float | None

    @cached_property
    def prices(self) -> Prices | None:
        return Prices.find(self.model) if self.model else None

    def plan(self) -> Plan:
        cells = [
            PlanCell(needles=needles, bin=bin.label, fits=self.fits(bin), **self.amount(entries))
            for (needles, bin), entries in self.cells().items()
        ]
        return Plan(
            model=self.model,
            window=self.prices.window if self.prices else None,
            prices=self.prices.source if self.prices else None,
            **self.amount(self.entries),
            cells=cells,
            search=self._search_amounts(),
        )

    def caution(self) -> str | None:
        """A sentence if the model has no price, or one that is only a lower bound."""
        if self.model and not self.prices and self.flat_price is None:
            return f"No prices are known for {self.model}. Give the price of input with --price."
        if self.prices and self.prices.has_larger_counts:
            return (
                f"The tokens and costs for {self.model} are lower bounds: its tokenizer counts more than "
                f"the rows' own, by up to {most_tokens_for_each(self.prices):.1f} times."
            )
        return None

    def _search_amounts(self) -> dict[str, Amount]:
        """The `least` and the `most` that a search can take; empty with no threshold."""
        if not self.threshold:
            return {}
        # The cheapest search finds the shortest bin below at once.
        zeros = {entry.id: exactly(0) for entry in self.entries}
        needed: set[str] = set()
        for bins in by_needles(ids_by_cell(self.entries)).values():
            shortest = search(bins, zeros, self.threshold)[0]
            needed.update(shortest.rows)
        least = [entry for entry in self.entries if entry.id in needed]
        return {"least": self.amount(least), "most": self.amount(self.entries)}

    def cells(self) -> dict[Cell, list[Entry]]:
        """The entries by their needle count and bin, in order."""
        return dict(sorted(by_cell(self.entries).items()))

    def fits(self, bin: Bin) -> Fits | None:
        """Whether a bin's rows fit in the model's window; None if that is not known."""
        window = self.prices and self.prices.window
        if not window:
            return None
        shortest, longest = self._lengths[bin]
        if window <= shortest:
            return "no"
        return "not all" if window < longest else "yes"

    @cached_property
    def _lengths(self) -> dict[Bin, tuple[float, float]]:
        """The fewest and the most tokens that the model may count in each bin's rows."""
        counts: defaultdict[Bin, list[float]] = defaultdict(list)
        for entry in self.entries:
            most = most_tokens_for_each(self.prices)
            if not isinstance(entry, Row):
                counts[entry.bin] += [entry.bin.low, most * entry.bin.high]
            elif entry.format == "deepmind" and "gemini" in str(self.model):
                # DeepMind's lengths are in Gemini's own tokens.
                counts[entry.bin] += [entry.tokens]
            else:
                counts[entry.bin] += [_FEWEST_TOKENS_FOR_EACH * entry.tokens, most * entry.tokens]
        return {bin: (min(own), max(own)) for bin, own in counts.items()}

    def amount(self, entries: Sequence[Entry]) -> Amount:
        """The rows, tokens and costs of some of the entries, over all epochs."""
        tokens = self.epochs * sum(entry.tokens for entry in entries)
        amount = Amount(
            rows=len(entries),
            input_tokens=tokens,
            output_tokens=self.epochs * sum(map(_answer_tokens, entries)),
            input_cost=None,
            output_cost=None,
        )
        if self.prices and entries:
            billed = _as_a_miss(self.prices) if self._writes_each_prompt(self.prices) else "input_tokens"
            costs = [_cost(entry, self.prices, billed) for entry in entries]
            amount["input_cost"] = self.epochs * sum(cost.input for cost in costs)
            amount["output_cost"] = self.epochs * sum(cost.output for cost in costs)
        if self.flat_price is not None:
            amount["input_cost"] = tokens / 1e6 * self.flat_price
        elif self.prices and self.shares_conversations:
            amount["cached_input_cost"] = self.epochs * _cached_cost(entries, self.prices)
        return amount

    def _writes_each_prompt(self, prices: Prices) -> bool:
        """Whether a request that misses the cache is written to it. Some routes to a GPT cannot stop that."""
        cannot_be_told = prices.seller in ("openai", "azure") and not caches_only_at_marks(str(self.model))
        return self.shares_conversations or cannot_be_told

    @cached_property
    def shares_conversations(self) -> bool:
        return share_conversations(self.entries)


class _Cost(NamedTuple):
    """The dollars for one row."""

    input: float
    output: float


def _answer_tokens(entry: Entry) -> int:
    return estimated_tokens(len(entry.answer)) if isinstance(entry, Row) else _MEAN_ANSWER_TOKENS


def _cached_cost(entries: Sequence[Entry], prices: Prices) -> float:
    """The dollars for input if a conversation's first row writes it to the cache, and the rest read it."""
    seen = set()
    total = 0.0
    for entry in entries:
        billed = "input_tokens_cache_read" if entry.conversation in seen else _as_a_miss(prices)
        total += _cost(entry, prices, billed).input
        seen.add(entry.conversation)
    return total


def _as_a_miss(prices: Prices) -> Billed:
    """How a prompt is billed that is not in the cache yet. No run asks for storage that is charged apart."""
    return "input_tokens_cache_write" if prices.charges_for_writes else "input_tokens"


def _cost(entry: Entry, prices: Prices, billed: Billed) -> _Cost:
    sizes = 1 if isinstance(entry, Row) else _SPREAD
    return _spread_cost(
        prices, tokens=entry.tokens, answer_tokens=_answer_tokens(entry), sizes=sizes, billed=billed
    )


@cache
def _spread_cost(prices: Prices, tokens: int, answer_tokens: int, sizes: int, billed: Billed) -> _Cost:
    """The mean cost of a row at `sizes` lengths, spread evenly from 2/3 to 4/3 of `tokens`.

    A pinned row has its bin's mean length. The real ones spread around it, across price tiers.
    """
    lengths = [round(tokens * (2 + 2 * (step + 0.5) / sizes) / 3) for step in range(sizes)]
    usages = [
        ModelUsage.model_validate({billed: length, "output_tokens": answer_tokens}) for length in lengths
    ]
    costs = [prices.of(usage) for usage in usages]
    input_costs, output_costs = zip(*costs, strict=True)
    return _Cost(input=fmean(input_costs), output=fmean(output_costs))
