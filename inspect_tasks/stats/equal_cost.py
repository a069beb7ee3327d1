"""The difference in what two retries solve for the same cost. docs/reference.md gives the method."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from inspect_tasks.stats.intervals import Estimate, estimate_difference, t_quantile
from inspect_tasks.stats.scores import Bounds, Curve, RowScore

_MOST_BUDGETS = 16
_RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 200


class Arm(NamedTuple):
    """One side of the comparison. Each array has a line for each row, and a column for each attempt."""

    spent: np.ndarray
    solved: np.ndarray
    """Like `spent`, it is NaN for a missing row."""
    least_solved: np.ndarray
    most_solved: np.ndarray


def arm_of(spent: Curve, solved: Curve, rows: Sequence[RowScore]) -> Arm:
    """A run's curves on these rows."""

    def array(curve: Curve, number: Callable[[RowScore], float | None]) -> np.ndarray:
        columns = [{row.id: number(row) for row in attempt} for attempt in curve]
        return np.array([[column[row.id] for column in columns] for row in rows], float)

    return Arm(
        spent=array(spent, lambda row: row.value),
        solved=array(solved, lambda row: row.value),
        least_solved=array(solved, lambda row: row.bounds.low),
        most_solved=array(solved, lambda row: row.bounds.high),
    )


def at_equal_cost(a: Arm, b: Arm, groups: Sequence[str], among: int = 1) -> dict[float, Estimate]:
    """The share that a solves minus that of b, for each mean cost of a sample that both reach, in order.

    The usual paired interval takes the costs as known, so it is widened to hold that of a bootstrap, in which
    they are as random as the scores. `among` is the number of intervals that are to hold together.
    """
    both_scored = ~np.isnan(a.solved[:, 0] + b.solved[:, 0])
    scored_a, scored_b = (Arm(*(array[both_scored] for array in arm)) for arm in (a, b))
    budgets = _budgets(scored_a, scored_b)
    if not budgets.size:
        return {}

    def differences(solved_a: np.ndarray, solved_b: np.ndarray) -> np.ndarray:
        """A line for each budget, and a column for each row."""
        within_a = _solved_within(budgets, solved_a, scored_a.spent.mean(axis=0))
        within_b = _solved_within(budgets, solved_b, scored_b.spent.mean(axis=0))
        return np.transpose(within_a - within_b).clip(-1, 1)

    values = differences(a.solved, b.solved)
    least = differences(a.least_solved, b.most_solved)
    most = differences(a.most_solved, b.least_solved)
    lows, highs = _bootstrap(budgets, scored_a, scored_b, np.array(groups)[both_scored].tolist())
    # The bootstrap has too few draws for a far tail, so its interval is stretched as a t interval would be.
    group_count = max(len(set(groups)), 2)
    stretch = t_quantile(group_count, among) / t_quantile(group_count)
    estimates = {}
    for at, budget in enumerate(budgets):
        rows = [
            RowScore("", group, value=None if math.isnan(value) else value, bounds=Bounds(low, high))
            for group, value, low, high in zip(groups, values[at], least[at], most[at], strict=True)
        ]
        paired = estimate_difference(rows, among)
        mean = np.nanmean(values[at])
        low = max(least[at].mean() - stretch * (mean - lows[at]), -1)
        high = min(most[at].mean() + stretch * (highs[at] - mean), 1)
        low, high = min(low, paired.low or 0), max(high, paired.high or 0)
        estimates[float(budget)] = paired._replace(low=float(low), high=float(high))
    return estimates


def _budgets(a: Arm, b: Arm) -> np.ndarray:
    """What either has spent on a mean sample after each further attempt, where both cover that, in order.

    A run of a single attempt has only its one cost. The other covers that if it lies beyond its first.
    Of very many, some are taken at even steps, down from the highest.
    """
    costs_a, costs_b = a.spent.mean(axis=0), b.spent.mean(axis=0)
    for single, other in ((costs_a, costs_b), (costs_b, costs_a)):
        if len(single) == 1:
            return np.asarray(single[(other[0] < single) & (single <= other[-1])])
    costs = np.union1d(costs_a[1:], costs_b[1:])
    least = max(costs_a[0], costs_b[0])
    most = min(costs_a[-1], costs_b[-1])
    covered = costs[(least < costs) & (costs <= most)]
    step = math.ceil(len(covered) / _MOST_BUDGETS) or 1
    return np.asarray(covered[::-step][::-1])


def _solved_within(budgets: np.ndarray, solved: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The chance of being solved, with a line for each of `solved` and a column for each budget.

    Between the mean costs of k and k + 1 attempts, a random share of the samples gets the further one.
    `costs` holds those means. It and `budgets` are each one line for all, or a line for each of `solved`.
    """
    left = budgets[..., None] - costs[..., None, :-1]
    needed = np.diff(costs)[..., None, :]
    # An attempt that costs nothing is given to all, once those before it are paid for.
    share_given = np.divide(left, needed, out=np.where(left >= 0, 1.0, 0.0), where=needed > 0).clip(0, 1)
    chances: np.ndarray = solved[:, :1] + (share_given * np.diff(solved)[:, None, :]).sum(axis=-1)
    return chances


def _bootstrap(budgets: np.ndarray, a: Arm, b: Arm, groups: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper bounds of a 95% percentile interval for the difference at each budget.

    Each draw of groups gives both runs new curves. A budget is one run's mean cost after some attempt, so
    a draw gives it a new value too. There is therefore one interval at the observed budget, and one at the
    drawn budget. The result spans both, because either alone is too narrow where a curve ends.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    if len(names) == 1:
        return np.full(len(budgets), -1.0), np.full(len(budgets), 1.0)

    sets_it = np.append(a.spent.mean(axis=0), b.spent.mean(axis=0))[:, None] == budgets
    setting = sets_it / sets_it.sum(axis=0)

    def differences(drawn: np.ndarray) -> np.ndarray:
        """Two lines for each budget, and a column for each draw of groups."""
        times_drawn = np.array([np.bincount(draw, minlength=len(names)) for draw in drawn])
        weights = times_drawn[:, group_of_row]
        weights = weights / weights.sum(axis=1, keepdims=True)
        costs_a, costs_b = weights @ a.spent, weights @ b.spent
        made_anew = np.hstack([costs_a, costs_b]) @ setting
        both = np.hstack([np.broadcast_to(budgets, made_anew.shape), made_anew])
        solved_a = _solved_within(both, weights @ a.solved, costs_a)
        solved_b = _solved_within(both, weights @ b.solved, costs_b)
        return np.transpose(solved_a - solved_b)

    rng, shape = np.random.default_rng(0), (_RESAMPLES_AT_ONCE, len(names))
    batches = [differences(rng.integers(len(names), size=shape)) for _ in range(0, _RESAMPLES, shape[0])]
    tail = (1 - _percentile_level(len(names))) / 2
    lows, highs = np.quantile(np.hstack(batches), [tail, 1 - tail], axis=1)
    return lows.reshape(2, -1).min(axis=0), highs.reshape(2, -1).max(axis=0)


def _percentile_level(group_count: int) -> float:
    """The level at which a percentile bootstrap over this many groups gives a 95% interval (Hesterberg)."""
    half_width = t_quantile(group_count) * math.sqrt(group_count / (group_count - 1))
    return 2 * float(special.ndtr(half_width)) - 1
