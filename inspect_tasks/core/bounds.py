"""A number that is known only to lie in a range."""

from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple


class Bounds(NamedTuple):
    low: float
    high: float

    def minus(self, other: "Bounds") -> "Bounds":
        return Bounds(self.low - other.high, self.high - other.low)


ANY_SCORE = Bounds(0.0, 1.0)


def exactly(value: float) -> Bounds:
    return Bounds(value, value)


def mean_of_bounds(each: Iterable[Bounds]) -> Bounds:
    """The least and the most that the mean of one or more such numbers can be."""
    lows, highs = zip(*each, strict=True)
    return Bounds(fmean(lows), fmean(highs))
