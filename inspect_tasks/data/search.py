"""Finding the effective context length from as few rows as it takes. Pure functions.

Each bin is placed on one side of the threshold by two betting tests for sampling without replacement
(Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting"). They stay valid
however often they are looked at. docs/effective-length.md gives the method.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, fsum
from statistics import fmean
from typing import Literal, NamedTuple, Self

from inspect_tasks.core.arguments import InputError, number, refusal
from inspect_tasks.data.bins import LONG, Bin
from inspect_tasks.data.rows import Entry, digest

# The answer is wrong only if the first bin that is below passes, or one before it is called below. So the
# first risk is taken once, and the second is shared among the bins. Together they are 5%.
_RISK_ABOVE, _RISK_BELOW = 0.025, 0.025
_STAKES = (0.5, 0.95)
"""A test's wealth is split among bettors who each stake this share of theirs."""
_FIRST_ROUND, _ROUND = 8, 4
"""Rows are drawn in rounds, which keeps a server busy. Larger rounds cost more rows past a decision."""

Side = Literal["above", "below", "open", "undecided"]
"""`open` needs more rows. `undecided` has none left, as too many failed or were blocked."""

Results = Mapping[str, float | None]
"""The score of each row that has ended, with 0 for an overflow; None where it is no evidence."""

Cells = Mapping[Bin, Sequence[str]]
"""The ids in each bin of one needle count."""


class Placed(NamedTuple):
    bin: Bin
    side: Side
    rows: list[str]
    """The rows to run. Each is needed whatever the others score, or fills the round of one that is."""


class Length(NamedTuple):
    tokens: int
    next_bin: Bin | None
    """The bin after the last that passed; None if all did."""
    exact: bool
    """False where `tokens` is only a lower bound, as no bin was found to be below."""


def parse_threshold(threshold: object, skip: object = None, name: str = "threshold") -> float | None:
    if threshold is None:
        return None
    if skip is not None:
        raise InputError("threshold cannot be used with skip: a search must draw from all of a bin's rows.")
    if not 0 < (parsed := number(name, threshold)) <= 1:
        raise refusal(name, threshold, "a number above 0, up to 1")
    return parsed


def by_needles(entries: Iterable[Entry]) -> dict[int, Cells]:
    cells: defaultdict[int, defaultdict[Bin, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        cells[entry.needles][entry.bin].append(entry.id)
    return dict(sorted(cells.items()))


def search(cells: Cells, results: Results, threshold: float) -> list[Placed]:
    """The bins that a search has reached. It reads rows in a fixed order, whichever ended first."""
    placed = []
    for bin in sorted(cells):
        order = sorted(cells[bin], key=lambda id: digest("search", id))
        side, count = _place(order, results, _Test(len(order), threshold, _RISK_BELOW / len(cells)))
        placed.append(Placed(bin, side, order[: max(ceil(count / _ROUND) * _ROUND, _FIRST_ROUND)]))
        if side != "above":
            break
    return placed


def by_means(cells: Cells, results: Results, threshold: float) -> list[Placed]:
    """The same for a run that did not search: a bin's side is that of the mean of its rows."""
    placed = []
    for bin in sorted(cells):
        scores = [score for id in cells[bin] if (score := results.get(id)) is not None]
        side: Side = "undecided" if not scores else "above" if fmean(scores) >= threshold else "below"
        placed.append(Placed(bin, side, list(cells[bin])))
        if side != "above":
            break
    return placed


def length_of(placed: Sequence[Placed]) -> Length:
    passed = [each.bin for each in placed if each.side == "above"]
    tokens = 0 if not passed else passed[-1].low if passed[-1] == LONG else passed[-1].high
    return Length(tokens, None if placed[-1].side == "above" else placed[-1].bin, placed[-1].side == "below")


def evidence(ratio: object, outcome: object) -> float | None:
    """A row's entry in `Results`. A length that the model refuses is not usable, but a block says nothing."""
    if outcome == "overflow":
        return 0.0
    return float(ratio) if isinstance(ratio, int | float) and ratio >= 0 and outcome != "blocked" else None


@dataclass(frozen=True)
class _Test:
    size: int
    threshold: float
    risk_below: float
    scores: tuple[float, ...] = ()
    on_above: tuple[float, ...] = (1.0,) * len(_STAKES)
    on_below: tuple[float, ...] = (1.0,) * len(_STAKES)

    @property
    def side(self) -> Side:
        total, left = fsum(self.scores), self.size - len(self.scores)
        if total / self.size >= self.threshold:
            return "above"
        if (total + left) / self.size < self.threshold:
            return "below"
        if fmean(self.on_above) >= 1 / _RISK_ABOVE:
            return "above"
        return "below" if fmean(self.on_below) >= 1 / self.risk_below else "open"

    def after(self, score: float) -> Self:
        # What the rows that are left would average, were the bin's mean exactly the threshold.
        even = (self.size * self.threshold - fsum(self.scores)) / (self.size - len(self.scores))
        up = score / even - 1 if even > 0 else 0
        down = (1 - score) / (1 - even) - 1 if even < 1 else 0
        above = tuple(wealth * (1 + stake * up) for wealth, stake in zip(self.on_above, _STAKES, strict=True))
        below = tuple(
            wealth * (1 + stake * down) for wealth, stake in zip(self.on_below, _STAKES, strict=True)
        )
        return type(self)(self.size, self.threshold, self.risk_below, (*self.scores, score), above, below)

    def rows_to_decide(self, score: float) -> int:
        test = self
        while test.side == "open":
            test = test.after(score)
        return len(test.scores) - len(self.scores)


def _place(order: Sequence[str], results: Results, test: _Test) -> tuple[Side, int]:
    for count, id in enumerate(order):
        if id not in results:
            return "open", count + min(test.rows_to_decide(0), test.rows_to_decide(1))
        if (score := results[id]) is not None and (test := test.after(score)).side != "open":
            return test.side, count + 1
    return "undecided", len(order)
