"""A candidate's recovery: its mean score as a share of a baseline's, on the same rows."""

from collections.abc import Sequence

from scipy.optimize import brentq

from inspect_tasks.results.contenders import Pair
from inspect_tasks.stats.intervals import interval
from inspect_tasks.stats.scores import Bounds, supported_mean

_MOST = 10.0
"""A recovery that could be this high has no interval."""


def recovery(pairs: Sequence[Pair]) -> float | None:
    """The recovery on these rows; None if too many are unknown, or the baseline scores nothing."""
    if supported_mean([[each.difference for each in pairs]], lowest=-1).mean is None:
        return None
    values = [(each.baseline.ratio.value, each.candidate.ratio.value) for each in pairs]
    scored = [(before, after) for before, after in values if before is not None and after is not None]
    baselines_sum = sum(before for before, _ in scored)
    return sum(after for _, after in scored) / baselines_sum if baselines_sum else None


def interval_of_the_gap(pairs: Sequence[Pair], share: float = 1, among: int = 1) -> Bounds:
    """The 95% interval of the candidate's mean minus this share of the baseline's."""
    rows = [each.as_bounds for each in pairs]
    gaps = [row.candidate.minus(Bounds(share * row.baseline.low, share * row.baseline.high)) for row in rows]
    return interval(gaps, [row.group for row in rows], lowest=-share, among=among)


def recovery_interval(pairs: Sequence[Pair], among: int = 1) -> Bounds | None:
    """The shares of the baseline's mean that the candidate's does not differ from, as in Fieller's method."""

    def lower(share: float) -> float:
        return interval_of_the_gap(pairs, share, among).low

    def upper(share: float) -> float:
        return interval_of_the_gap(pairs, share, among).high

    if upper(_MOST) >= 0:
        return None
    low = brentq(lower, 0, _MOST, xtol=1e-5) if lower(0) > 0 else 0
    return Bounds(low, brentq(upper, 0, _MOST, xtol=1e-5))
