"""The usable length of a run that searched or ran every row, and how sure it is."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspect_tasks.mrcr_data.bins import Bin, short
from inspect_tasks.mrcr_stopping.search import Bins, Length, Results, length_by_means, length_of, search
from inspect_tasks.stats.intervals import estimate
from inspect_tasks.stats.scores import RowScore, exactly, mean_of_bounds


class Effective(NamedTuple):
    """A usable length, and how sure it is."""

    length: Length
    allowed: tuple[Length, Length]
    """The shortest and the longest that the confidence intervals of the bins that ran allow."""
    is_by_search: bool = False


def by_a_search(bins: Bins, results: Results, threshold: float, by_its_rows: Effective | None) -> Effective:
    """A search finds the length that a full run would give, and is no surer of it than that run."""
    length = length_of(search(bins, results, threshold))
    return Effective(length, by_its_rows.allowed if by_its_rows else (length, length), is_by_search=True)


def by_all_rows(bins: Mapping[Bin, Sequence[RowScore]], threshold: float) -> Effective:
    means = {bin: mean_of_bounds(row.bounds for row in rows) for bin, rows in bins.items()}
    intervals = {bin: estimate(rows) for bin, rows in bins.items()}
    shortest = length_by_means({bin: exactly(each.low or 0) for bin, each in intervals.items()}, threshold)
    longest = length_by_means({bin: exactly(each.high or 0) for bin, each in intervals.items()}, threshold)
    return Effective(length_by_means(means, threshold), allowed=(shortest, longest))


def sureness(effective: Effective) -> str:
    """The range of lengths that the intervals allow, if they allow several, and `by search` if it was."""
    if not effective.length.decided:
        return ""
    shortest, longest = effective.allowed
    ends = "" if shortest == longest else f"[{_end(shortest, upper=False)}, {_end(longest, upper=True)}]"
    return f"{ends} by search".strip() if effective.is_by_search else ends


def _end(length: Length, upper: bool) -> str:
    """One end of a range of lengths."""
    if length.exact or not length.tokens or not length.ends_below:
        return length.as_text()
    # Between these two bounds lie bins that never ran.
    return length._replace(tokens=0).as_text() if upper else short(length.tokens)
