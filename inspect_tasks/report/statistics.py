"""Intervals and areas, as pure functions. docs/report.md gives the methods."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import special

from inspect_tasks.core.bounds import Bounds, exactly, mean_of_bounds
from inspect_tasks.data.bins import Bin

_QUANTILE = 0.975
_PRIOR_VARIANCE = 0.25
"""The variance that is assumed between clusters before their scores are seen: a fair coin's."""
_Z = float(special.ndtri(_QUANTILE))


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def mean_interval(values: Sequence[float], clusters: Sequence[Hashable]) -> Estimate:
    """The mean of scores that are all known, with the interval of `mean_bounds`."""
    return Estimate(fmean(values), *mean_bounds(list(map(exactly, values)), clusters))


def mean_bounds(scores: Sequence[Bounds], clusters: Sequence[Hashable]) -> Bounds:
    """Wilson's 95% interval for the mean of scores from 0 to 1.

    No such score varies more than a coin with the same mean, so the coin's interval holds for it. It
    stays within 0 to 1, and has a width when all scores are equal. It holds the interval of any scores
    within these bounds.
    """
    mean = mean_of_bounds(scores)
    size = _effective_size(scores, clusters)
    low = _wilson(mean.low, size).low
    high = _wilson(mean.high, size).high
    return _clipped(Bounds(low, high), mean, lowest=0.0)


def difference_bounds(
    differences: Sequence[Bounds], clusters: Sequence[Hashable], among: int = 1, times: float = 1.0
) -> Bounds:
    """A 95% t interval over clusters for the mean of paired differences from -1 to 1.

    One cluster at each extreme, of half the mean weight, keeps it from collapsing when the pairs agree. It
    holds the interval of any differences within these bounds.

    Args:
        differences: One for each row.
        clusters: Each row's.
        among: The number of intervals that are to hold together (Bonferroni).
        times: Give the interval that this many times as many such clusters would have.
    """
    totals = _by_cluster(differences, clusters)
    sizes = totals.sizes
    if len(sizes) == 1:
        return Bounds(-1.0, 1.0)
    cluster_count = times * len(sizes)
    mean_size = float(sizes.mean())
    weight = times * float(sizes.sum()) + mean_size
    centre = Bounds(times * float(totals.lows.sum()) / weight, times * float(totals.highs.sum()) / weight)
    of_the_extremes = mean_size**2 * (1 + max(centre.low**2, centre.high**2))
    sum_of_squares = times * totals.most_sum_of_squares(centre) + of_the_extremes
    standard_error = math.sqrt(sum_of_squares * cluster_count / (cluster_count - 1)) / weight
    half_width = _t_quantile(cluster_count, among) * standard_error
    interval = Bounds(centre.low - half_width, centre.high + half_width)
    return _clipped(interval, mean_of_bounds(differences), lowest=-1.0)


def area_under_curve(means: Mapping[Bin, float], bins: Sequence[Bin]) -> float | None:
    """Context Arena's AUC over these bins' upper edges; None if a bin has no mean."""
    if not all(bin in means for bin in bins):
        return None
    edges = [bin.high for bin in bins]
    return float(np.trapezoid([means[bin] for bin in bins], edges)) / (edges[-1] - edges[0])


def _wilson(mean: float, size: float) -> Bounds:
    shrinkage = 1 + _Z**2 / size
    centre = (mean + _Z**2 / (2 * size)) / shrinkage
    half_width = _Z * math.sqrt(mean * (1 - mean) / size + _Z**2 / (4 * size**2)) / shrinkage
    return Bounds(centre - half_width, centre + half_width)


def _clipped(interval: Bounds, mean: Bounds, lowest: float) -> Bounds:
    """An interval, widened to hold the mean, and kept within `lowest` to 1."""
    return Bounds(max(lowest, min(interval.low, mean.low)), min(1.0, max(interval.high, mean.high)))


def _t_quantile(cluster_count: float, among: int = 1) -> float:
    """The half-width of a 95% t interval over this many clusters, in standard errors."""
    return float(special.stdtrit(cluster_count - 1, 1 - (1 - _QUANTILE) / among))


def least_size(clusters: Sequence[Hashable]) -> float:
    """How many independent rows some rows are worth if those of a cluster always agree."""
    return len(clusters) ** 2 / sum(size**2 for size in Counter(clusters).values())


def _effective_size(scores: Sequence[Bounds], clusters: Sequence[Hashable]) -> float:
    """How many independent rows these are worth (Korn and Graubard).

    That is at most their number, and at least what they are worth if the rows of a cluster always agree.
    """
    totals = _by_cluster(scores, clusters)
    row_count = len(scores)
    cluster_count = len(totals.sizes)
    if cluster_count == row_count:
        return row_count
    least = least_size(clusters)
    if cluster_count == 1:
        return least
    mean = mean_of_bounds(scores)
    variance_of_mean = totals.most_sum_of_squares(mean) * cluster_count / (cluster_count - 1) / row_count**2
    few_clusters_factor = (_t_quantile(cluster_count) / _Z) ** 2
    # Scores near 0 or 1 cannot show whether clusters differ. This much variance is taken to lie between
    # them, which leads smoothly to the least size there, and fades as clusters are added.
    prior_variance = _PRIOR_VARIANCE / cluster_count
    variance_of_row = min(end * (1 - end) for end in mean) + prior_variance
    size = variance_of_row / (variance_of_mean * few_clusters_factor + prior_variance / least)
    return max(least, min(row_count, size))


class _Totals(NamedTuple):
    """For each cluster, the least and the most that its values add up to, and their number."""

    lows: np.ndarray
    highs: np.ndarray
    sizes: np.ndarray

    def most_sum_of_squares(self, centre: Bounds) -> float:
        """The most that the clusters can stray from a mean value for each row."""
        furthest = np.maximum(self.highs - centre.low * self.sizes, centre.high * self.sizes - self.lows)
        return float((furthest**2).sum())


def _by_cluster(values: Sequence[Bounds], clusters: Sequence[Hashable]) -> _Totals:
    members = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        members[cluster].append(value)
    return _Totals(
        lows=np.array([math.fsum(value.low for value in own) for own in members.values()]),
        highs=np.array([math.fsum(value.high for value in own) for own in members.values()]),
        sizes=np.array([len(own) for own in members.values()]),
    )
