"""What each way of choosing among k of a sample's independent draws solves, as a mean over all k of them.

Each function gives an array with an entry for each k from 1 to the number of draws. A tie shares the credit.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import comb

_MOST_DRAWS_FOR_EVERY_SUBSET = 12
_ORDERS = 128
"""With more draws, a vote takes at least this many seeded subsets of each size."""


def none_of(some: int, among: int) -> np.ndarray:
    """The chance that k of so many draws hold none of some particular ones."""
    return np.asarray(_chances_of_none(among)[some])


def best_of(right: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """The chance that the draw with the highest rating is right."""
    _, tie, sizes = np.unique(-ratings, return_inverse=True, return_counts=True)
    chances = _chances_of_none(len(right))
    down_to = np.cumsum(sizes)
    is_the_highest = chances[down_to - sizes] - chances[down_to]
    return np.asarray(np.bincount(tie, right) / sizes @ is_the_highest)


def until_accepted(right: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """The chance that the first accepted draw is right, or the last draw if none is accepted."""
    none = none_of(int(accepted.sum()), len(right))
    return np.asarray((1 - none) * _mean(right[accepted]) + none * _mean(right[~accepted]))


def cost_until_accepted(accepted: np.ndarray, draws: np.ndarray, checks: np.ndarray) -> np.ndarray:
    """The mean cost of that, from what each draw and its check cost. The k-th draw needs no check."""
    count = len(accepted)
    before = np.arange(count)
    is_made = np.append(1, none_of(int(accepted.sum()), count)[:-1])

    def of_the_next(costs: np.ndarray) -> np.ndarray:
        """The next is any of those that are left, once so many have been rejected."""
        return np.asarray(is_made * (costs.sum() - before * _mean(costs[~accepted])) / (count - before))

    return np.asarray(np.cumsum(of_the_next(draws)) + np.append(0, np.cumsum(of_the_next(checks))[:-1]))


def vote(right: np.ndarray, ballots: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that the answer with the most weight is right.

    `ballots` numbers each draw's answer from 0, and is -1 where it abstains. If all do, any is taken.
    """
    if right.min() == right.max():
        return np.full(len(right), right[0])
    subsets, sizes = _subsets(len(right))
    voters = (ballots[:, None] == np.arange(max(ballots.max(), 0) + 1)).astype(float)
    # Each has a line for each answer, and a column for each subset.
    votes = voters.T @ subsets
    totals = np.where(votes > 0, (voters.T * weights) @ subsets, -np.inf)
    wins = (totals >= totals.max(axis=0) - 1e-9) & (votes > 0)
    matter = voters.T @ right > 0
    right_votes = (voters.T[matter] * right) @ subsets
    credit = (wins[matter] * right_votes / np.maximum(votes[matter], 1)).sum(axis=0)
    winners = wins.sum(axis=0)
    credit = np.where(winners > 0, credit / np.maximum(winners, 1), right @ subsets / sizes)
    return np.asarray(np.bincount(sizes, credit)[1:] / np.bincount(sizes)[1:])


@cache
def _chances_of_none(count: int) -> np.ndarray:
    """`none_of`, with a line for each number of particular draws from 0."""
    ks = np.arange(1, count + 1)
    return np.asarray(comb(count - np.arange(count + 1)[:, None], ks) / comb(count, ks))


@cache
def _subsets(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Subsets of so many draws, as columns of 0 and 1, and their sizes. Each draw is in equally many."""
    if count <= _MOST_DRAWS_FOR_EVERY_SUBSET:
        subsets = np.array(list(product([0, 1], repeat=count))[1:])
    else:
        rng = np.random.default_rng(0)
        shuffles = [rng.permutation(count) for _ in range(-(-_ORDERS // count))]
        places = np.array([(shuffle + turn) % count for shuffle in shuffles for turn in range(count)])
        subsets = np.concatenate([places < size for size in range(1, count + 1)])
    return np.ascontiguousarray(subsets.T, float), subsets.sum(axis=1)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0
