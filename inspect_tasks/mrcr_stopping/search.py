"""The search: it goes up the bins, and leaves each once a betting test has placed it. Pure functions."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from math import ceil
from typing import Literal, NamedTuple

from inspect_tasks.inputs.arguments import InputError, flag, number, refusal
from inspect_tasks.mrcr_data.bins import LONG, STANDARD, Bin, short
from inspect_tasks.mrcr_data.rows import digest
from inspect_tasks.stats.betting import BettingTest, Side
from inspect_tasks.stats.scores import Bounds, exactly

# The answer is wrong only if the first bin that is below passes, or one before it is called below. So the
# first risk is taken once, and the second is shared among the bins. Together they are 5%.
_RISK_ABOVE = 0.025
_RISK_BELOW = 0.025
# Rows are drawn in rounds, which keeps a server busy. Larger rounds cost more rows past a verdict.
_FIRST_ROUND = 8
_ROUND = 4


Bins = Mapping[Bin, Collection[str]]
"""The ids in each bin of one needle count."""

Results = Mapping[str, Bounds]
"""What the score of each row that has ended may be, by its status."""

BinSide = Side | Literal["undecided"]
"""An `open` bin needs more rows. An `undecided` one has none left, as too many are doubtful or missing."""


class Placed(NamedTuple):
    """A bin, and the side of the threshold that it is on."""

    bin: Bin
    side: BinSide
    rows: list[str]
    """The rows to run. Each is needed whatever the others score, or fills the round of one that is."""


class Length(NamedTuple):
    """A usable length."""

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

    def as_text(self, at_least: str = "≥", under: str = "<", but: str = " ") -> str:
        """Such as `32k`, `≥32k` or `<64k`. It makes no claim about a bin that never ran."""
        if not self.decided:
            return "undecided"
        if self.exact and self.tokens:
            return short(self.tokens)
        lower = [at_least + short(self.tokens)] if self.tokens else []
        upper = [under + self.next_bin.edge] if self.ends_below and self.next_bin else []
        return but.join(lower + upper)

    @property
    def in_words(self) -> str:
        """Such as `at least 32k tokens`."""
        words = self.as_text("at least ", "under ", but=" but ")
        return f"{words} tokens" if self.decided else words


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


def search(bins: Bins, results: Results, threshold: float) -> list[Placed]:
    """The bins that a search has reached. It reads rows in a fixed order, whichever ended first."""
    test = BettingTest(threshold, risk_above=_RISK_ABOVE, risk_below=_RISK_BELOW / len(bins))
    placed = []
    for bin in sorted(bins):
        order = sorted(bins[bin], key=lambda id: digest("search", id))
        side, needed = _place(order, results, test)
        in_whole_rounds = max(ceil(needed / _ROUND) * _ROUND, _FIRST_ROUND)
        placed.append(Placed(bin, side, order[:in_whole_rounds]))
        if side != "above":
            break
    return placed


def _place(order: Sequence[str], results: Results, test: BettingTest) -> tuple[BinSide, int]:
    """The side of these rows' mean, and how many of them that took. If it is open, the fewest it can take."""
    scores = [results[id] for id in takewhile(results.__contains__, order)]
    left = len(order) - len(scores)
    side, count = test.read_part(scores, len(order))
    if side != "open":
        return side, count
    if not left:
        return "undecided", count
    return "open", min(test.read_part(scores + [exactly(each)] * left, len(order)).scores for each in (0, 1))


def length_by_means(means: Mapping[Bin, Bounds], threshold: float) -> Length:
    """The usable length of a run that did not search, from what each bin's mean may be."""
    placed = []
    for bin, mean in sorted(means.items()):
        side: BinSide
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
    """The usable length: the upper edge of the last bin that is above the threshold."""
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
