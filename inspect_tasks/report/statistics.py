"""Intervals and areas, as pure functions. docs/report.md gives the methods."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import special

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
    """The mean of scores from 0 to 1, with Wilson's 95% interval.

    No such score varies more than a coin with the same mean, so the coin's interval holds for it. It
    stays within 0 to 1, and has a width when all scores are equal.
    """
    mean = fmean(values)
    size = _effective_size(values, clusters)
    shrinkage = 1 + _Z**2 / size
    centre = (mean + _Z**2 / (2 * size)) / shrinkage
    half_width = _Z * math.sqrt(mean * (1 - mean) / size + _Z**2 / (4 * size**2)) / shrinkage
    return _clipped(mean, centre, half_width, lowest=0.0)


def difference_interval(
    differences: Sequence[float], clusters: Sequence[Hashable], among: int = 1, times: float = 1.0
) -> Estimate:
    """The mean of paired differences from -1 to 1, with a 95% t interval over clusters.

    One cluster at each extreme, of half the mean weight, keeps it from collapsing when the pairs agree.

    Args:
        differences: One for each row.
        clusters: Each row's.
        among: The number of intervals that are to hold together (Bonferroni).
        times: Give the interval that this many times as many such clusters would have.
    """
    mean = fmean(differences)
    totals, sizes = _by_cluster(differences, clusters)
    if len(sizes) == 1:
        return Estimate(mean, -1.0, 1.0)
    cluster_count = times * len(sizes)
    mean_size = float(sizes.mean())
    weight = times * sizes.sum() + mean_size
    centre = times * totals.sum() / weight
    sum_of_squares = times * ((totals - centre * sizes) ** 2).sum() + mean_size**2 * (1 + centre**2)
    standard_error = math.sqrt(sum_of_squares * cluster_count / (cluster_count - 1)) / weight
    half_width = _t_quantile(cluster_count, among) * standard_error
    return _clipped(mean, float(centre), float(half_width), lowest=-1.0)


def area_under_curve(means: Mapping[Bin, float], bins: Sequence[Bin]) -> float | None:
    """Context Arena's AUC over these bins' upper edges; None if a bin has no mean."""
    if not all(bin in means for bin in bins):
        return None
    edges = [bin.high for bin in bins]
    return float(np.trapezoid([means[bin] for bin in bins], edges)) / (edges[-1] - edges[0])


def _clipped(mean: float, centre: float, half_width: float, lowest: float) -> Estimate:
    """The interval around `centre`, widened to hold the mean, and kept within `lowest` to 1."""
    low = min(centre - half_width, mean)
    high = max(centre + half_width, mean)
    return Estimate(mean, max(lowest, low), min(1.0, high))


def _t_quantile(cluster_count: float, among: int = 1) -> float:
    """The half-width of a 95% t interval over this many clusters, in standard errors."""
    return float(special.stdtrit(cluster_count - 1, 1 - (1 - _QUANTILE) / among))


def least_size(clusters: Sequence[Hashable]) -> float:
    """How many independent rows some rows are worth if those of a cluster always agree."""
    return len(clusters) ** 2 / sum(size**2 for size in Counter(clusters).values())


def _effective_size(values: Sequence[float], clusters: Sequence[Hashable]) -> float:
    """How many independent rows these are worth (Korn and Graubard).

    That is at most their number, and at least what they are worth if the rows of a cluster always agree.
    """
    totals, sizes = _by_cluster(values, clusters)
    row_count = len(values)
    cluster_count = len(sizes)
    if cluster_count == row_count:
        return row_count
    least = least_size(clusters)
    if cluster_count == 1:
        return least
    mean = fmean(values)
    sum_of_squares = float(((totals - mean * sizes) ** 2).sum())
    variance_of_mean = sum_of_squares * cluster_count / (cluster_count - 1) / row_count**2
    few_clusters_factor = (_t_quantile(cluster_count) / _Z) ** 2
    # Scores near 0 or 1 cannot show whether conversations differ. This much variance is taken to lie between
    # them, which leads smoothly to the least size there, and fades as conversations are added.
    prior_variance = _PRIOR_VARIANCE / cluster_count
    variance_of_row = mean * (1 - mean) + prior_variance
    size = variance_of_row / (variance_of_mean * few_clusters_factor + prior_variance / least)
    return max(least, min(row_count, size))


def _by_cluster(values: Sequence[float], clusters: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """The sum of each cluster's values, and the number of its values."""
    members = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        members[cluster].append(value)
    totals = [math.fsum(group) for group in members.values()]
    sizes = [len(group) for group in members.values()]
    return np.array(totals), np.array(sizes)
