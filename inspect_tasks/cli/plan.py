"""The size and cost of an MRCR selection, before it is run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Literal, TypedDict

from inspect_ai.model import ModelUsage

from inspect_tasks.data.bins import Bin
from inspect_tasks.data.rows import CHARS_PER_TOKEN, Entry, Row
from inspect_tasks.data.search import by_needles, search
from inspect_tasks.report.prices import Prices
from inspect_tasks.report.render.cells import Line, Section, Table
from inspect_tasks.report.statistics import mean_interval

_MEAN_ANSWER_TOKENS = 374
_SPREAD = 20
_MOST_PROVIDER_TOKENS = 1.21
"""What a provider has been seen to count for each o200k token."""


class Amount(TypedDict):
    rows: int
    input_tokens: int
    output_tokens: int
    input_cost: float | None
    output_cost: float | None


class PlanCell(Amount):
    needles: int
    bin: str
    fits: Literal["yes", "not all", "no"] | None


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
        window, source = (self.prices.window, self.prices.source) if self.prices else (None, None)
        searches: dict[str, Amount] = {}
        if self.threshold:
            # The cheapest search finds the shortest bin below at once.
            zeros = {entry.id: 0 for entry in self.entries}
            first = [search(cells, zeros, self.threshold)[0] for cells in by_needles(self.entries).values()]
            least = [entry for entry in self.entries if any(entry.id in placed.rows for placed in first)]
            searches = {"least": self._amount(least), "most": self._amount(self.entries)}
        total = self._amount(self.entries)
        return Plan(model=self.model, window=window, prices=source, **total, cells=cells, search=searches)

    def section(self, selection: str) -> Section:
        plan = self.plan()
        lines = [
            _line(cell["needles"], cell["bin"], cell, entries)
            | ({"fits": cell["fits"]} if plan["window"] else {})
            for cell, entries in zip(plan["cells"], self._cells().values(), strict=True)
        ]
        total = _line("all", "all", plan, self.entries) | ({"fits": ""} if plan["window"] else {})
        searches: list[Line] = [
            {"search": name} | _amount_line(each) for name, each in plan["search"].items()
        ]
        tables = [
            Table("plan", "By needles and bin", [*lines, total]),
            Table("search", "What the search can cost", searches),
        ]
        return Section("MRCR plan", self._facts(selection), [table for table in tables if table.rows])

    def _facts(self, selection: str) -> dict[str, str]:
        epochs = "one epoch" if self.epochs == 1 else f"{self.epochs} epochs"
        facts = {
            "selection": selection,
            "tokens": f"approximate, for {epochs}; a provider may count up to 21% more",
            "interval": "the 95% interval of the mean, in points, where it is widest: at a score of 50",
        }
        if self.flat_price is not None:
            facts["input"] = f"at ${self.flat_price:g} for a million tokens"
        if self.prices:
            facts["prices"] = f"{self.model}: {self.prices.source}, with no discount for a prompt cache"
            facts["output"] = "for the answers alone; reasoning comes on top"
            window = self.prices.window
            facts["window"] = f"{window:,} tokens; a refused row is not billed" if window else "not known"
        elif self.model and self.flat_price is None:
            facts["prices"] = f"none are known for {self.model}; give the price of input with --price"
        return facts

    def _cells(self) -> dict[tuple[int, Bin], list[Entry]]:
        cells = defaultdict(list)
        for entry in self.entries:
            cells[entry.needles, entry.bin].append(entry)
        return dict(sorted(cells.items()))

    def _fits(self, bin: Bin) -> Literal["yes", "not all", "no"] | None:
        if not (window := self.prices and self.prices.window):
            return None
        return (
            "no" if window <= bin.low else "not all" if window < _MOST_PROVIDER_TOKENS * bin.high else "yes"
        )

    def _amount(self, entries: Sequence[Entry]) -> Amount:
        tokens = self.epochs * sum(entry.tokens for entry in entries)
        costs = [_cost(entry, self.prices) for entry in entries] if self.prices else []
        read, written = (
            self.epochs * sum(cost[side] for cost in costs) if costs else None for side in (0, 1)
        )
        return Amount(
            rows=len(entries),
            input_tokens=tokens,
            output_tokens=self.epochs * sum(map(_answer_tokens, entries)),
            input_cost=read if self.flat_price is None else tokens / 1e6 * self.flat_price,
            output_cost=written,
        )


def _answer_tokens(entry: Entry) -> int:
    return round(len(entry.answer) / CHARS_PER_TOKEN) if isinstance(entry, Row) else _MEAN_ANSWER_TOKENS


def _cost(entry: Entry, prices: Prices) -> tuple[float, float]:
    return _spread_cost(prices, entry.tokens, _answer_tokens(entry), 1 if isinstance(entry, Row) else _SPREAD)


@cache
def _spread_cost(prices: Prices, tokens: int, answer: int, sizes: int) -> tuple[float, float]:
    """A pinned row has its bin's mean length. The real ones spread around it, across price tiers."""
    lengths = [round(tokens * (2 + 2 * (step + 0.5) / sizes) / 3) for step in range(sizes)]
    costs = [prices.of(ModelUsage(input_tokens=length, output_tokens=answer)) for length in lengths]
    return fmean(cost[0] for cost in costs), fmean(cost[1] for cost in costs)


def _amount_line(amount: Amount) -> dict[str, object]:
    costs = {"input cost": amount["input_cost"], "output cost": amount["output_cost"]}
    shown = {name: f"${cost:,.2f}" for name, cost in costs.items() if cost is not None}
    return {"rows": amount["rows"], "input tokens": amount["input_tokens"], **shown}


def _line(needles: int | str, bin: str, amount: Amount, entries: Sequence[Entry]) -> dict[str, object]:
    _, low, high = mean_interval([0.5] * len(entries), [entry.conversation for entry in entries])
    return {"needles": needles, "bin": bin, **_amount_line(amount), "interval": f"±{50 * (high - low):.1f}"}
