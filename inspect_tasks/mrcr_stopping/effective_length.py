"""The effective context length of a run that searched or ran every row, and how sure it is."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspect_tasks.mrcr_data.bins import Bin, short
from inspect_tasks.mrcr_stopping.search import Bins, Length, Results, length_by_means, length_of, search
from inspect_tasks.stats.intervals import estimate
from inspect_tasks.stats.scores import RowScore, exactly, mean_of_bounds


class Effective(NamedTuple):
    """An effective context length, and how sure it is."""

    length: Length
    allowed: tuple[Length, Length] | None
    """The shortest and the longest that the bins' intervals allow. A search has its own risk instead."""


def by_a_search(bins: Bins, results: Results, threshold: float) -> Effective:
    return Effective(length_of(search(bins, results, threshold)), allowed=None)


def by_all_rows(bins: Mapping[Bin, Sequence[RowScore]], threshold: float) -> Effective:
    means = {bin: mean_of_bounds(row.bounds for row in rows) for bin, rows in bins.items()}
    intervals = {bin: estimate(rows) for bin, rows in bins.items()}
    shortest = length_by_means({bin: exactly(each.low or 0) for bin, each in intervals.items()}, threshold)
    longest = length_by_means({bin: exactly(each.high or 0) for bin, each in intervals.items()}, threshold)
    return Effective(length_by_means(means, threshold), allowed=(shortest, longest))


def sureness(effective: Effective) -> str:
    """`by search`, or the range of lengths that a full run's intervals allow, if they allow several."""
    if not effective.length.decided:
        return ""
    if effective.allowed is None:
        return "by search"
    shortest, longest = effective.allowed
    return "" if shortest == longest else f"[{_end(shortest, upper=False)}, {_end(longest, upper=True)}]"


def _end(length: Length, upper: bool) -> str:
    """One end of a range of lengths."""
    if length.exact or not length.tokens or not length.ends_below:
        return length.as_text()
    # Between these two bounds lie bins that never ran.
    return length._replace(tokens=0).as_text() if upper else short(length.tokens)
