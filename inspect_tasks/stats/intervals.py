"""95% confidence intervals of means, paired differences and ratios. docs/reference.md gives the methods."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from inspect_tasks.stats.scores import Bounds, RowScore, supported_mean, values_of

_RISK_ON_EACH_SIDE = 0.025


class Estimate(NamedTuple):
    """A `Mean` with the bounds of its confidence interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    mean_of_scored: float | None = None

    @property
    def is_positive(self) -> bool:
        """Whether the whole interval lies above 0."""
        return self.low is not None and self.low > 0

    @property
    def is_negative(self) -> bool:
        return self.high is not None and self.high < 0

    def negated(self) -> Self:
        # Negating 0 would give -0.
        mean, high, low, at_most, at_least, of_scored = (None if x is None else 0 - x for x in self)
        return type(self)(mean, low, high, at_least, at_most, of_scored)

    def as_difference(self) -> dict[str, float | None]:
        """Its fields as the JSON has those of a difference."""
        return {"difference" if name == "mean" else name: value for name, value in self._asdict().items()}


class Ratio(NamedTuple):
    """The ratio of two means on the same rows, with its interval."""

    ratio: float
    low: float
    high: float


def estimate(rows: Sequence[RowScore]) -> Estimate:
    """The mean of some scores, with its interval."""
    return weighted_estimate([rows], [1])


def estimate_difference(differences: Sequence[RowScore], among: int = 1) -> Estimate:
    """The mean of what `row_differences` gave, with its interval."""
    return weighted_estimate([differences], [1], lowest=-1, among=among)


def weighted_estimate(
    parts: Sequence[Sequence[RowScore]], weights: Sequence[float], lowest: float = 0, among: int = 1
) -> Estimate:
    """The weighted mean of the means of some sets of rows. Values outside `lowest` to 1 get no interval."""
    mean = supported_mean(parts, weights, lowest)._asdict()
    rows = [row for part in parts for row in part]
    if not all(parts) or not all(lowest <= value <= 1 for value in values_of(rows)):
        return Estimate(**mean)
    row_weights = [weight / len(part) for weight, part in zip(weights, parts, strict=True) for _ in part]
    bounds, groups = [row.bounds for row in rows], [row.group for row in rows]
    return Estimate(**mean, **interval(bounds, groups, lowest, row_weights, among)._asdict())


def interval(
    values: Sequence[Bounds],
    groups: Sequence[Hashable],
    lowest: float = 0,
    weights: Sequence[float] | None = None,
    among: int = 1,
    times: float = 1,
    at_the_lowest: float = 1,
) -> Bounds:
    """The 95% t interval over groups for the weighted mean of values that lie from `lowest` to 1.

    One group is added at each extreme, as heavy as the heaviest. Without them the interval would collapse
    where nearly all values agree, though rare ones may not have shown yet. Where values are known only within
    bounds, the interval holds that of any values within them.

    Args:
        values: One for each row.
        groups: Each row's. The rows of one group need not be independent.
        lowest: 0 for scores, and -1 for differences of scores.
        weights: Each row's; by default all are equal.
        among: The number of intervals that are to hold together (Bonferroni's correction).
        times: Give the interval that this many times as many such groups would have.
        at_the_lowest: How many groups are added at the lowest value.
    """
    row_weights = np.ones(len(values)) if weights is None else np.array(weights, float)
    row_lows = np.array([value.low for value in values]) * row_weights
    row_highs = np.array([value.high for value in values]) * row_weights
    own_lows, own_highs, own_sizes = _sums(groups, row_lows, row_highs, row_weights)
    heaviest = own_sizes.max()
    lows = np.append(own_lows, [lowest * heaviest, heaviest])
    highs = np.append(own_highs, [lowest * heaviest, heaviest])
    sizes = np.append(own_sizes, [heaviest, heaviest])
    counts = np.append(np.full(len(own_sizes), times), [at_the_lowest, 1])

    total = counts @ sizes
    centre = Bounds(counts @ lows / total, counts @ highs / total)
    furthest = np.maximum(highs - centre.low * sizes, centre.high * sizes - lows)
    # Kish's effective number of groups, which is their number where all are equally heavy.
    effective = total**2 / (counts @ sizes**2)
    standard_error = math.sqrt(counts @ furthest**2 * effective / (effective - 1)) / total
    half_width = t_quantile(effective, among) * standard_error
    # The added groups pull the centre inwards, but the interval must still hold the mean.
    low = min(centre.low - half_width, row_lows.sum() / row_weights.sum())
    high = max(centre.high + half_width, row_highs.sum() / row_weights.sum())
    return Bounds(float(max(low, lowest)), float(min(high, 1)))


def cost_ratio(
    costs: Sequence[float], others: Sequence[float], groups: Sequence[Hashable], among: int = 1
) -> Ratio | None:
    """The ratio of some rows' costs to their other costs; None without two groups and both costs.

    Its 95% interval is a t interval over groups for the ratio's logarithm. Rows that cost much can be too
    rare to have shown, so the upper bound is taken as if one more group had had both costs.
    """
    totals, other_totals = _sums(groups, np.array(costs), np.array(others))
    if len(totals) < 2 or not (totals.sum() and other_totals.sum()):
        return None
    plain = _ratio_of(totals, other_totals, among)
    dear = _ratio_of(
        np.append(totals, max(totals.max(), totals.mean() + other_totals.mean())),
        np.append(other_totals, other_totals.mean()),
        among,
    )
    return plain._replace(high=max(plain.high, dear.high))


def _ratio_of(totals: np.ndarray, others: np.ndarray, among: int) -> Ratio:
    count = len(totals)
    ratio = float(totals.sum() / others.sum())
    shifts = totals / totals.sum() - others / others.sum()
    factor = math.exp(t_quantile(count, among) * math.sqrt(float((shifts**2).sum()) * count / (count - 1)))
    return Ratio(ratio, ratio / factor, ratio * factor)


def t_quantile(group_count: float, among: int = 1) -> float:
    """The half-width of a 95% t interval over this many groups, in standard errors."""
    return float(special.stdtrit(group_count - 1, 1 - _RISK_ON_EACH_SIDE / among))


def _sums(groups: Sequence[Hashable], *columns: np.ndarray) -> list[np.ndarray]:
    """For each column, the sum of each group's values, in the order in which the groups first occur."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    of_rows = np.array([numbers[group] for group in groups])
    return [np.bincount(of_rows, column) for column in columns]
