"""The size and cost of an MRCR selection, before it is run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean
from typing import Literal, NamedTuple, NotRequired, TypedDict

from inspect_ai.model import ModelUsage

from inspect_tasks.data.bins import Bin
from inspect_tasks.data.rows import Entry, Row, estimated_tokens
from inspect_tasks.data.search import by_needles, search
from inspect_tasks.report.prices import Prices, most_tokens_for_each
from inspect_tasks.report.render.cells import Line, Section, Table
from inspect_tasks.report.statistics import least_size, mean_interval

_MEAN_ANSWER_TOKENS = 374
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
    prices: Prices | None
    flat_price: float | None
    """Dollars for a million input tokens, which win over the model's."""
    epochs: int
    threshold: float | None

    def plan(self) -> Plan:
        cells = [
            PlanCell(needles=needles, bin=bin.label, fits=self._fits(bin), **self._amount(entries))
            for (needles, bin), entries in self._cells().items()
        ]
        return Plan(
            model=self.model,
            window=self._window(),
            prices=self.prices.source if self.prices else None,
            **self._amount(self.entries),
            cells=cells,
            search=self._search_amounts(),
        )

    def section(self, selection: str) -> Section:
        """The plan as tables for the terminal. `selection` is what they call the selected rows."""
        plan = self.plan()
        lines = []
        for cell, entries in zip(plan["cells"], self._cells().values(), strict=True):
            line = _line(cell, entries, needles=cell["needles"], bin=cell["bin"])
            if plan["window"]:
                line["fits"] = cell["fits"]
            lines.append(line)
        total = _line(plan, self.entries, needles="all", bin="all")
        if plan["window"]:
            total["fits"] = ""
        fitting = [entry for entry in self.entries if self._fits(entry.bin) == "yes"]
        if 0 < len(fitting) < len(self.entries):
            lines.append(
                _line(self._amount(fitting), fitting, needles="all", bin="that fit") | {"fits": "yes"}
            )
        searches: list[Line] = [
            {"search": name} | _amount_line(each) for name, each in plan["search"].items()
        ]
        tables = [
            Table("plan", "By needles and bin", [*lines, total]),
            Table("search", "What the search can cost", searches),
        ]
        return Section(
            title=f"MRCR plan for {self.model}" if self.model else "MRCR plan",
            facts=self._facts(selection),
            tables=[table for table in tables if table.rows],
            notes=list(filter(None, [self.caution()])),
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
        zeros = {entry.id: 0 for entry in self.entries}
        needed: set[str] = set()
        for cells in by_needles(self.entries).values():
            shortest = search(cells, zeros, self.threshold)[0]
            needed.update(shortest.rows)
        least = [entry for entry in self.entries if entry.id in needed]
        return {"least": self._amount(least), "most": self._amount(self.entries)}

    def _facts(self, selection: str) -> dict[str, str]:
        epochs = "one epoch" if self.epochs == 1 else f"{self.epochs} epochs"
        excess = most_tokens_for_each(self.prices) - 1
        facts = {
            "selection": selection,
            "tokens": f"approximate, for {epochs}; a provider may count up to {excess:.0%} more",
            "interval": "the 95% interval of the mean, in points, where it is widest: at a score of 50",
        }
        if self._shares_conversations:
            facts["interval"] += "; from a conversation's questions being independent, to their being alike"
        if self.flat_price is not None:
            facts["input"] = f"at ${self.flat_price:g} for a million tokens"
        if self.prices:
            facts["prices"] = self.prices.source
            facts["cache"] = "the input cost is that with no hits in a prompt cache"
            if self._shares_conversations and self.flat_price is None:
                facts["cache"] += "; with the cache, each conversation is written once and then read"
            facts["output"] = "a lower bound: the answers alone, with no reasoning"
            window = self.prices.window
            facts["window"] = (
                f"{window:,} tokens of input; a refused row is not billed" if window else "not known"
            )
        return facts

    def _cells(self) -> dict[tuple[int, Bin], list[Entry]]:
        cells = defaultdict(list)
        for entry in self.entries:
            cells[entry.needles, entry.bin].append(entry)
        return dict(sorted(cells.items()))

    def _window(self) -> int | None:
        return self.prices.window if self.prices else None

    def _fits(self, bin: Bin) -> Fits | None:
        window = self._window()
        if not window:
            return None
        if window <= bin.low:
            return "no"
        if window < most_tokens_for_each(self.prices) * bin.high:
            return "not all"
        return "yes"

    def _amount(self, entries: Sequence[Entry]) -> Amount:
        tokens = self.epochs * sum(entry.tokens for entry in entries)
        amount = Amount(
            rows=len(entries),
            input_tokens=tokens,
            output_tokens=self.epochs * sum(map(_answer_tokens, entries)),
            input_cost=None,
            output_cost=None,
        )
        if self.prices and entries:
            # With caching on, a request that misses the cache is written to it.
            is_written = self._shares_conversations or self.prices.writes_every_prompt
            billed: Billed = "input_tokens_cache_write" if is_written else "input_tokens"
            costs = [_cost(entry, self.prices, billed) for entry in entries]
            amount["input_cost"] = self.epochs * sum(cost.input for cost in costs)
            amount["output_cost"] = self.epochs * sum(cost.output for cost in costs)
        if self.flat_price is not None:
            amount["input_cost"] = tokens / 1e6 * self.flat_price
        elif self.prices and self._shares_conversations:
            amount["cached_input_cost"] = self.epochs * _cached_cost(entries, self.prices)
        return amount

    @cached_property
    def _shares_conversations(self) -> bool:
        return len({entry.conversation for entry in self.entries}) < len(self.entries)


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
        billed: Billed = (
            "input_tokens_cache_read" if entry.conversation in seen else "input_tokens_cache_write"
        )
        total += _cost(entry, prices, billed).input
        seen.add(entry.conversation)
    return total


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


def _amount_line(amount: Amount) -> dict[str, object]:
    costs = {
        "input cost": amount["input_cost"],
        "with the cache": amount.get("cached_input_cost"),
        "output cost": amount["output_cost"],
    }
    shown = {name: f"${cost:,.2f}" for name, cost in costs.items() if cost is not None}
    return {"rows": amount["rows"], "input tokens": amount["input_tokens"], **shown}


def _line(amount: Amount, entries: Sequence[Entry], *, needles: int | str, bin: str) -> dict[str, object]:
    """A line of the plan's table, with the interval that these rows would give at a score of 50."""
    narrowest = _half_width(len(entries))
    widest = _half_width(round(least_size([entry.conversation for entry in entries])))
    interval = widest if narrowest == widest else f"{narrowest} to {widest}"
    return {"needles": needles, "bin": bin, **_amount_line(amount), "interval": interval}


def _half_width(rows: int) -> str:
    """Half the interval of this many independent rows at a score of 50, in points."""
    _, low, high = mean_interval([0.5] * rows, range(rows))
    return f"±{50 * (high - low):.1f}"
