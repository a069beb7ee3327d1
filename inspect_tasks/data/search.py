"""Finding the effective context length from as few rows as it takes. Pure functions.

Each bin is placed on one side of the threshold by two betting tests for sampling without replacement
(Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting"). They stay valid
however often they are looked at. docs/effective-length.md gives the method.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, fsum
from statistics import fmean
from typing import Literal, NamedTuple, Self

from inspect_tasks.core.arguments import InputError, flag, number, refusal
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

`open` needs more rows. `undecided` has none left, as too many failed or were blocked.
"""

Results = Mapping[str, float | None]
"""The score of each row that has ended, with 0 for an overflow; None where it is no evidence."""

Cells = Mapping[Bin, Sequence[str]]
"""The ids in each bin of one needle count."""

Mean = Callable[[Mapping[str, float]], float]
"""Estimates a bin's mean from the scores of its rows, by their id."""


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


def _plain_mean(scores: Mapping[str, float]) -> float:
    return fmean(scores.values())


def by_means(cells: Cells, results: Results, threshold: float, mean: Mean = _plain_mean) -> list[Placed]:
    """The bins up to the first that is not above, each placed by the `mean` of its rows.

    This is for a run that did not search.
    """
    placed = []
    for bin in sorted(cells):
        found = {id: results.get(id) for id in cells[bin]}
        scores = {id: score for id, score in found.items() if score is not None}
        side: Side
        if not scores:
            side = "undecided"
        elif mean(scores) >= threshold:
            side = "above"
        else:
            side = "below"
        placed.append(Placed(bin, side, list(cells[bin])))
        if side != "above":
            break
    return placed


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


def evidence(ratio: object, outcome: object) -> float | None:
    """A row's entry in `Results`. A length that the model refuses is not usable, but a block says nothing."""
    if outcome == "overflow":
        return 0.0
    if outcome == "blocked":
        return None
    return float(ratio) if isinstance(ratio, int | float) and ratio >= 0 else None


@dataclass(frozen=True)
class _Test:
    """The two betting tests of a bin of `size` rows, after the scores that they have seen."""

    size: int
    threshold: float
    risk_below: float
    scores: tuple[float, ...] = ()
    wealth_above: tuple[float, ...] = (1.0,) * len(_STAKES)
    """The wealth of each bettor who bets that the bin is above."""
    wealth_below: tuple[float, ...] = (1.0,) * len(_STAKES)
    """The wealth of each bettor who bets that the bin is below."""

    @property
    def side(self) -> Side:
        total = fsum(self.scores)
        left = self.size - len(self.scores)
        if total / self.size >= self.threshold:
            return "above"
        if (total + left) / self.size < self.threshold:
            return "below"
        if fmean(self.wealth_above) >= 1 / _RISK_ABOVE:
            return "above"
        if fmean(self.wealth_below) >= 1 / self.risk_below:
            return "below"
        return "open"

    def after(self, score: float) -> Self:
        """The test once it has seen one more score."""
        # What the rows that are left would average, were the bin's mean exactly the threshold.
        even = (self.size * self.threshold - fsum(self.scores)) / (self.size - len(self.scores))
        gain_above = score / even - 1 if even > 0 else 0
        gain_below = (1 - score) / (1 - even) - 1 if even < 1 else 0
        return type(self)(
            size=self.size,
            threshold=self.threshold,
            risk_below=self.risk_below,
            scores=(*self.scores, score),
            wealth_above=_after_bet(self.wealth_above, gain_above),
            wealth_below=_after_bet(self.wealth_below, gain_below),
        )

    def rows_to_decide(self, score: float) -> int:
        """How many more rows would decide the bin, if each had this score."""
        test = self
        while test.side == "open":
            test = test.after(score)
        return len(test.scores) - len(self.scores)


def _after_bet(wealths: Sequence[float], gain: float) -> tuple[float, ...]:
    """Each bettor's wealth after a bet that gains `gain` for each unit staked."""
    return tuple(wealth * (1 + stake * gain) for wealth, stake in zip(wealths, _STAKES, strict=True))


def _place(order: Sequence[str], results: Results, test: _Test) -> tuple[Side, int]:
    """A bin's side, and how many rows of `order` it took. For an open bin, the fewest that it can take."""
    for count, id in enumerate(order):
        if id not in results:
            return "open", count + min(test.rows_to_decide(0), test.rows_to_decide(1))
        score = results[id]
        if score is None:
            continue
        test = test.after(score)
        if test.side != "open":
            return test.side, count + 1
    return "undecided", len(order)
