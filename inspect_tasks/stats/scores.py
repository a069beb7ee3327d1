"""Scores that are known only to lie in a range, and the rows that have them."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple


class Bounds(NamedTuple):
    low: float
    high: float

    def minus(self, other: "Bounds") -> "Bounds":
        return Bounds(self.low - other.high, self.high - other.low)


ANY_SCORE = Bounds(0.0, 1.0)

MOST_UNKNOWN = 0.05 + 1e-9
"""The share of its rows that may be unknown before a mean is withheld, with room for rounding."""


class RowScore(NamedTuple):
    """A row's value, averaged over its epochs, which are not independent."""

    id: str
    group: str
    """Equal for rows that are not independent: MRCR's group of needles, or else the row's own id."""
    fingerprint: str | None = None
    """Differs where two logs give one id to different questions. A row that was not scored has none."""
    value: float | None = None
    """What it adds to a mean."""
    bounds: Bounds = ANY_SCORE
    """The least and the most that it may be. They lie apart by the share of its epochs that is unknown."""


Curve = list[list[RowScore]]
"""The same rows of a retry, in the same order, after each attempt."""


def exactly(value: float) -> Bounds:
    return Bounds(value, value)


def mean_of_bounds(each: Iterable[Bounds]) -> Bounds:
    """The least and the most that the mean of one or more such numbers can be."""
    lows, highs = zip(*each, strict=True)
    return Bounds(math.fsum(lows) / len(lows), math.fsum(highs) / len(highs))


def values_of(rows: Iterable[RowScore]) -> list[float]:
    """The values that exist."""
    return [row.value for row in rows if row.value is not None]


class Mean(NamedTuple):
    """A mean; or, where too many of its rows are unknown, the three figures that stand in its place."""

    mean: float | None = None
    at_least: float | None = None
    """The mean with each unknown score as 0."""
    at_most: float | None = None
    """The mean with each unknown score as 1."""
    mean_of_scored: float | None = None
    """The mean of the values that exist."""

    def as_metrics(self, name: str, suffix: str = "") -> dict[str, float | None]:
        """Its metrics in a log: the mean under `name`, or else NaN, and the other figures with a `suffix`."""
        mean, *others = self
        beside = {field + suffix: value for field, value in zip(self._fields[1:], others, strict=True)}
        return {name: math.nan if mean is None else mean, **beside}


def supported_mean(
    parts: Sequence[Sequence[RowScore]], weights: Sequence[float] | None = None, lowest: float = 0.0
) -> Mean:
    """The weighted mean of the means of some sets of rows, as far as the rows support one.

    This alone decides whether a mean is given. It is not if over 5% of the rows are unknown, or if they could
    move it by over 0.05. Values outside `lowest` to 1 have no known bounds, and so get no range.
    """
    if not all(parts):
        return Mean()
    values = [values_of(rows) for rows in parts]
    of_scored = fmean(list(map(fmean, values)), weights) if all(values) else None
    lows, highs = zip(*(mean_of_bounds(row.bounds for row in rows) for rows in parts), strict=True)
    at_least, at_most = fmean(lows, weights), fmean(highs, weights)
    unknown = fmean(row.bounds.high - row.bounds.low for rows in parts for row in rows)
    if of_scored is not None and max(unknown, at_most - at_least) <= MOST_UNKNOWN:
        return Mean(of_scored)
    if not all(lowest <= value <= 1 for own in values for value in own):
        return Mean(mean_of_scored=of_scored)
    return Mean(None, at_least, at_most, of_scored)


def mean_of(rows: Sequence[RowScore]) -> float | None:
    """The mean of some rows; None if they do not support one."""
    return supported_mean([rows]).mean


def row_difference(row: RowScore, minus: RowScore) -> RowScore:
    value = None if row.value is None or minus.value is None else row.value - minus.value
    return RowScore(row.id, row.group, row.fingerprint, value, row.bounds.minus(minus.bounds))


def row_differences(rows: Sequence[RowScore], minus: Sequence[RowScore]) -> list[RowScore]:
    """Each row that both have, with the difference of its two values if both exist.

    It is empty unless a row has both values, and each side has a row that is graded or refused.
    """
    others = {row.id: row for row in minus}
    pairs = [(row, others[row.id]) for row in rows if row.id in others and _may_be_same(row, others[row.id])]
    differences = [row_difference(row, other) for row, other in pairs]
    both_have_results = all(any(row.bounds != ANY_SCORE for row in side) for side in zip(*pairs, strict=True))
    return differences if values_of(differences) and both_have_results else []


def _may_be_same(row: RowScore, other: RowScore) -> bool:
    return row.fingerprint is None or other.fingerprint is None or row.fingerprint == other.fingerprint
