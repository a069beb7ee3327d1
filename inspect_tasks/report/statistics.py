"""Intervals and areas, as pure functions. docs/report.md gives the methods."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import special

from inspect_tasks.data.bins import Bin

_QUANTILE = 0.975
_DOUBT = 0.25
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
    centre = (mean + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * math.sqrt(mean * (1 - mean) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return Estimate(mean, max(0.0, min(centre - reach, mean)), min(1.0, max(centre + reach, mean)))


def difference_interval(differences: Sequence[float], clusters: Sequence[Hashable]) -> Estimate:
    """The mean of paired differences from -1 to 1, with a 95% t interval over clusters.

    One cluster at each extreme, of half the mean weight, keeps it from collapsing when the pairs agree.
    """
    mean = fmean(differences)
    totals, sizes = _by_cluster(differences, clusters)
    if len(sizes) == 1:
        return Estimate(mean, -1.0, 1.0)
    size = float(sizes.mean())
    centre = totals.sum() / (sizes.sum() + size)
    spread = ((totals - centre * sizes) ** 2).sum() + size**2 * (1 + centre**2)
    error = math.sqrt(spread * len(sizes) / (len(sizes) - 1)) / (sizes.sum() + size)
    reach = float(special.stdtrit(len(sizes) - 1, _QUANTILE)) * error
    low, high = float(centre - reach), float(centre + reach)
    return Estimate(mean, max(-1.0, min(low, mean)), min(1.0, max(high, mean)))


def area_under_curve(means: Mapping[Bin, float], bins: Sequence[Bin]) -> float | None:
    """Context Arena's AUC over these bins' upper edges; None if a bin has no mean."""
    if not all(bin in means for bin in bins):
        return None
    edges = [bin.high for bin in bins]
    return float(np.trapezoid([means[bin] for bin in bins], edges)) / (edges[-1] - edges[0])


def _effective_size(values: Sequence[float], clusters: Sequence[Hashable]) -> float:
    """How many independent rows these are worth (Korn and Graubard): from their clusters to their number."""
    totals, sizes = _by_cluster(values, clusters)
    count, mean = len(values), fmean(values)
    if len(sizes) == count:
        return count
    least = count**2 / float((sizes**2).sum())
    if len(sizes) == 1:
        return least
    variance = float(((totals - mean * sizes) ** 2).sum()) * len(sizes) / (len(sizes) - 1) / count**2
    few_clusters = (float(special.stdtrit(len(sizes) - 1, _QUANTILE)) / _Z) ** 2
    # Scores near 0 or 1 cannot show whether conversations differ. This much variance is taken to lie between
    # them, which leads smoothly to the least size there, and fades as conversations are added.
    doubt = _DOUBT / len(sizes)
    return max(least, min(count, (mean * (1 - mean) + doubt) / (variance * few_clusters + doubt / least)))


def _by_cluster(values: Sequence[float], clusters: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    members = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        members[cluster].append(value)
    return np.array(list(map(math.fsum, members.values()))), np.array(list(map(len, members.values())))
