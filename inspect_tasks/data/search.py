"""Finding the effective context length from as few rows as it takes. Pure functions.

Each bin is placed on one side of the threshold by two betting tests for sampling without replacement
(Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting"). They stay valid
however often they are looked at. docs/effective-length.md gives the method.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, fsum
from statistics import fmean
from typing import Literal, NamedTuple, Self

from inspect_tasks.core.arguments import InputError, flag, number, refusal
from inspect_tasks.core.bounds import Bounds, exactly
from inspect_tasks.data.bins import LONG, STANDARD, Bin
from inspect_tasks.data.rows import Entry, digest

# The answer is wrong only if the first bin that is below passes, or one before it is called below. So the
# first risk is taken once, and the second is shared among the bins. Together they are 5%.
_RISK_ABOVE = 0.025
_RISK_BELOW = 0.025
_STAKES = (0.5, 0.95)
"""A test's wealth is split among bettors who each stake this share of theirs."""
# Rows are drawn in rounds, which keeps a server busy. Larger rounds cost more rows past a decision.
_FIRST_ROUND = 8
_ROUND = 4

Side = Literal["above", "below", "open", "undecided"]
"""Where a bin's mean lies against the threshold.

`open` needs more rows. `undecided` has none left, as too many are doubtful or missing.
"""

Results = Mapping[str, Bounds]
"""What the score of each row that has ended may be, by its standing."""

Cells = Mapping[Bin, Sequence[str]]
"""The ids in each bin of one needle count."""


class Placed(NamedTuple):
    """A bin, and the side of the threshold that it is on."""

    bin: Bin
    side: Side
    rows: list[str]
    """The rows to run. Each is needed whatever the others score, or fills the round of one that is."""


class Length(NamedTuple):
    """An effective context length."""

    tokens: int
    next_bin: Bin | None
    """The bin after the last that passed; None if all did."""
    exact: bool
    """False where `tokens` is only a lower bound, as the very next bin was not found to be below."""
    ends_below: bool
    """Whether `next_bin` was found to be below."""

    @property
    def decided(self) -> bool:
        """Whether any bin was placed. If none was, `tokens` says nothing."""
        return self.tokens > 0 or self.ends_below


def parse_threshold(
    threshold: object, skip: object = None, every_needle: object = False, name: str = "threshold"
) -> float | None:
    if threshold is None:
        return None
    if skip is not None:
        raise InputError("threshold cannot be used with skip: a search must draw from all of a bin's rows.")
    if flag("every_needle", every_needle):
        raise InputError(
            "threshold cannot be used with every_needle: a search asks one question of each row."
        )
    parsed = number(name, threshold)
    if not 0 < parsed <= 1:
        raise refusal(name, threshold, "a number above 0, up to 1")
    return parsed


def by_needles(entries: Iterable[Entry]) -> dict[int, Cells]:
    """The entries' ids by bin, for each needle count in rising order."""
    cells: defaultdict[int, defaultdict[Bin, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        cells[entry.needles][entry.bin].append(entry.id)
    return dict(sorted(cells.items()))


def search(cells: Cells, results: Results, threshold: float) -> list[Placed]:
    """The bins that a search has reached. It reads rows in a fixed order, whichever ended first."""
    placed = []
    for bin in sorted(cells):
        order = sorted(cells[bin], key=lambda id: digest("search", id))
        test = _Test(size=len(order), threshold=threshold, risk_below=_RISK_BELOW / len(cells))
        side, needed = _place(order, results, test)
        in_whole_rounds = max(ceil(needed / _ROUND) * _ROUND, _FIRST_ROUND)
        placed.append(Placed(bin, side, order[:in_whole_rounds]))
        if side != "above":
            break
    return placed


def length_by_means(means: Mapping[Bin, Bounds], threshold: float) -> Length:
    """The effective context length of a run that did not search, from what each bin's mean may be."""
    placed = []
    for bin, mean in sorted(means.items()):
        side: Side
        if mean.low >= threshold:
            side = "above"
        elif mean.high < threshold:
            side = "below"
        else:
            side = "undecided"
        placed.append(Placed(bin, side, rows=[]))
        if side != "above":
            break
    return length_of(placed)


def length_of(placed: Sequence[Placed]) -> Length:
    """The effective context length: the upper edge of the last bin that is above the threshold."""
    passed = [each.bin for each in placed if each.side == "above"]
    if not passed:
        tokens = 0
    elif passed[-1] == LONG:
        # This bin has no upper edge.
        tokens = LONG.low
    else:
        tokens = passed[-1].high
    last = placed[-1]
    next_bin = None if last.side == "above" else last.bin
    ends_below = last.side == "below"
    # Nothing is known of a bin that never ran. The standard bins begin at 4k.
    adjoins = last.bin.low <= max(tokens, STANDARD[0].low)
    return Length(tokens=tokens, next_bin=next_bin, exact=ends_below and adjoins, ends_below=ends_below)


@dataclass(frozen=True)
class _Test:
    """The two betting tests of a bin of `size` rows, after the scores that they have seen.

    The test for above sees the least that each score may be, and the test for below the most.
    """

    size: int
    threshold: float
    risk_below: float
    lows: tuple[float, ...] = ()
    highs: tuple[float, ...] = ()
    wealth_above: tuple[float, ...] = (1.0,) * len(_STAKES)
    """The wealth of each bettor who bets that the bin is above."""
    wealth_below: tuple[float, ...] = (1.0,) * len(_STAKES)
    """The wealth of each bettor who bets that the bin is below."""

    @property
    def side(self) -> Side:
        left = self.size - len(self.lows)
        if fsum(self.lows) / self.size >= self.threshold:
            return "above"
        if (fsum(self.highs) + left) / self.size < self.threshold:
            return "below"
        if fmean(self.wealth_above) >= 1 / _RISK_ABOVE:
            return "above"
        if fmean(self.wealth_below) >= 1 / self.risk_below:
            return "below"
        return "open" if left else "undecided"

    def after(self, score: Bounds) -> Self:
        """The test once it has seen one more score."""
        even_above = self._even(self.lows)
        even_below = self._even(self.highs)
        gain_above = score.low / even_above - 1 if even_above > 0 else 0
        gain_below = (1 - score.high) / (1 - even_below) - 1 if even_below < 1 else 0
        return replace(
            self,
            lows=(*self.lows, score.low),
            highs=(*self.highs, score.high),
            wealth_above=_after_bet(self.wealth_above, gain_above),
            wealth_below=_after_bet(self.wealth_below, gain_below),
        )

    def rows_to_decide(self, score: float) -> int:
        """How many more rows would close the bin, if each had this score."""
        test = self
        while test.side == "open":
            test = test.after(exactly(score))
        return len(test.lows) - len(self.lows)

    def _even(self, seen: Sequence[float]) -> float:
        """What the rows that are left would average, were the bin's mean exactly the threshold."""
        return (self.size * self.threshold - fsum(seen)) / (self.size - len(seen))


def _after_bet(wealths: Sequence[float], gain: float) -> tuple[float, ...]:
    """Each bettor's wealth after a bet that gains `gain` for each unit staked."""
    return tuple(wealth * (1 + stake * gain) for wealth, stake in zip(wealths, _STAKES, strict=True))


def _place(order: Sequence[str], results: Results, test: _Test) -> tuple[Side, int]:
    """A bin's side, and how many rows of `order` it took. For an open bin, the fewest that it can take."""
    for count, id in enumerate(order):
        if id not in results:
            return "open", count + min(test.rows_to_decide(0), test.rows_to_decide(1))
        test = test.after(results[id])
        if test.side != "open":
            break
    return test.side, len(test.lows)
