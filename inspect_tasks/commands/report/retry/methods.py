"""The ways to choose an answer among a resampled run's draws, each with what it solves and costs."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from inspect_tasks.commands.report.retry.votes import ballots_of, why_only_right_ones_vote
from inspect_tasks.logs.retry_records import Attempt, History, ModelUse
from inspect_tasks.logs.retry_rows import RetryRows
from inspect_tasks.stats import draws
from inspect_tasks.stats.scores import MOST_UNKNOWN, Curve, RowScore, mean_of, values_of

NAMES = {
    "any_solved": "pass@k",
    "majority": "majority vote",
    "best_of": "best of k",
    "weighted_vote": "weighted vote",
    "until_accepted": "until accepted",
}
"""Each method in words, by its field in the JSON."""

Price = Callable[[int, list[ModelUse] | None], float | None]
"""What some calls cost in one unit, from their tokens and their usage by model."""


class Method(NamedTuple):
    """What each row solves and costs with each number of attempts."""

    solved: Curve
    spent: Curve
    dollars: Curve
    """Empty unless every price is known."""

    def costs(self, k: int) -> dict[str, float | None]:
        """The mean cost of a sample with k attempts, as the JSON has it."""
        curves = {"spent": self.spent, "dollars": self.dollars}
        return {name: mean_of(curve[k - 1]) if curve else None for name, curve in curves.items()}


def least_cost(rows: Sequence[RowScore]) -> float | None:
    """The mean cost of a sample. Where too many are unknown, it is the mean of what they did spend."""
    mean, values = mean_of(rows), values_of(rows)
    return sum(values) / len(rows) if mean is None and values else mean


class _Draws:
    """A sample's draws whose results are known, among those that it was to have."""

    def __init__(self, history: History, need_ratings: bool) -> None:
        self.history = history
        graded = [each for each in history.attempts if each.score is not None]
        # A refusal was not shown to the verifier.
        is_refused = len(graded) == 1 and not history.is_unfinished
        rated = [each for each in graded if each.verified is not None or is_refused or not need_ratings]
        known = [each for each in rated if not each.doubtful]
        self.count = history.max_attempts if history.is_unfinished else len(history.attempts)
        self.unknown = self.count - len(known)
        self.attempts = known or graded
        """Where none is known, those that were graded still give a mean of the scores that exist."""
        self.right = np.array([history.accepts(each.score) for each in self.attempts], float)
        self.ratings = np.array([each.verified or 0.0 for each in self.attempts])
        self.accepted = np.array([history.passes(each.verified) for each in self.attempts])

    def by_k(self, values: np.ndarray) -> np.ndarray:
        """Values for each k up to `max_attempts`. The last holds for any k that the sample did not reach."""
        return np.take(values, np.arange(self.history.max_attempts), mode="clip")

    def bounded(self, solved: np.ndarray, or_else: np.ndarray | None = None) -> np.ndarray:
        """Lines of a method's values and their bounds. A subset with an unknown draw may have any result."""
        known = self.by_k(draws.none_of(self.unknown, self.count))
        value, other = self.by_k(solved), self.by_k(solved if or_else is None else or_else)
        least, most = np.minimum(value, other), np.maximum(value, other)
        return np.array([value, known * least, known * most + 1 - known])

    def any_solved(self) -> np.ndarray:
        right = int(self.right.sum())
        surely = right if self.unknown < self.count else 0
        counts = [(right, len(self.right)), (surely, self.count), (surely + self.unknown, self.count)]
        return np.array([self.by_k(1 - draws.none_of(*each)) for each in counts])

    def vote(self, weights: np.ndarray) -> np.ndarray:
        """It is in doubt as far as it would end otherwise if right answers in different words were one."""
        ballots = ballots_of(self.attempts)
        solved = draws.vote(self.right, ballots, weights)
        of_the_right = ballots[self.right > 0]
        if len(set(of_the_right)) < 2:
            return self.bounded(solved)
        as_one = np.where(self.right > 0, ballots.max() + 1, ballots)
        return self.bounded(solved, or_else=draws.vote(self.right, as_one, weights))

    def costs(self, price: Price) -> tuple[np.ndarray, np.ndarray]:
        """What each draw cost, and its check. A repeat costs the check that it would have needed."""
        checked = [self._checked_as(each) for each in self.attempts]
        return (
            np.array([price(each.tokens, each.usage) for each in self.attempts], float),
            np.array([price(each.check_tokens or 0, each.check_usage) for each in checked], float),
        )

    def _checked_as(self, attempt: Attempt) -> Attempt:
        return self.history.attempts[attempt.keeps_grades_of - 1] if attempt.keeps_grades_of else attempt


class Methods:
    """All the methods of a run that holds several independent draws of each sample from one model."""

    def __init__(self, rows: RetryRows, in_dollars: Price) -> None:
        self._rows = rows
        self._prices: list[Price] = [lambda tokens, _: tokens, in_dollars]
        histories = [each.history for each in rows.retried if each.is_graded]
        self._plain = {id(each): _Draws(each, need_ratings=False) for each in histories}
        self._has_verifier = any(each.verifier for each in histories)
        self._rated = {id(each): _Draws(each, need_ratings=True) for each in histories if each.verifier}

        self.why_no_majority = why_only_right_ones_vote(histories)
        all_draws = self._costs(self._plain, partial(_of_k_draws, checked=False))
        self.by_field = {"any_solved": Method(self._curve(self._plain, _Draws.any_solved), *all_draws)}
        self.one_draw = Method(*(curve[:1] for curve in self.by_field["any_solved"]))
        if majority := self._vote(self._plain, lambda own: np.ones(len(own.right))):
            self.by_field["majority"] = Method(majority, *all_draws)
        if self._has_verifier:
            self._add_those_of_the_verifier()

    @cached_property
    def until_right(self) -> Method:
        """pass@k at the cost of a loop that the ground truth stops, which is how it would be reached."""

        def cost(own: _Draws, of_draws: np.ndarray, of_checks: np.ndarray) -> np.ndarray:
            return draws.cost_until_accepted(own.right > 0, of_draws, of_checks * (not self._has_verifier))

        return Method(self.by_field["any_solved"].solved, *self._costs(self._plain, cost))

    def _add_those_of_the_verifier(self) -> None:
        rated = self._rated
        all_checked = self._costs(rated, partial(_of_k_draws, checked=True))
        best = self._curve(rated, lambda own: own.bounded(draws.best_of(own.right, own.ratings)))
        self.by_field["best_of"] = Method(best, *all_checked)
        # Negative weights would count each further vote against an answer.
        are_weights = all(own.ratings.min() >= 0 for own in rated.values())
        if are_weights and (weighted := self._vote(rated, lambda own: own.ratings)):
            self.by_field["weighted_vote"] = Method(weighted, *all_checked)
        self.by_field["until_accepted"] = Method(
            self._curve(rated, lambda own: own.bounded(draws.until_accepted(own.right, own.accepted))),
            *self._costs(rated, lambda own, *costs: draws.cost_until_accepted(own.accepted, *costs)),
        )

    def _vote(self, samples: dict[int, _Draws], weights: Callable[[_Draws], np.ndarray]) -> Curve:
        """A vote's curve; empty if it would mislead, and `why_no_majority` then says why."""
        if self.why_no_majority:
            return []
        found = {key: own.vote(weights(own)) for key, own in samples.items()}
        doubts = [found[key][2] - found[key][1] for key, own in samples.items() if not own.unknown]
        if doubts and np.mean(doubts, axis=0).max() > MOST_UNKNOWN:
            if samples is self._plain:
                self.why_no_majority = (
                    f"In {sum(each.max() > 1e-9 for each in doubts):,} of {len(samples):,} samples the right "
                    "answers are worded differently and split the vote. Use a scorer whose Score.answer "
                    "holds just the answer, such as pattern() or choice()."
                )
            return []
        return self._rows.curve(lambda history: found[id(history)])

    def _curve(self, samples: dict[int, _Draws], figures: Callable[[_Draws], np.ndarray]) -> Curve:
        return self._rows.curve(lambda history: figures(samples[id(history)]))

    def _costs(self, samples: dict[int, _Draws], cost: Callable[..., np.ndarray]) -> list[Curve]:
        """A method's curves of tokens and of dollars. One with a cost that is not known is empty."""
        curves = []
        for price in self._prices:
            found = {key: own.by_k(cost(own, *own.costs(price))) for key, own in samples.items()}
            is_known = not any(np.isnan(each).any() for each in found.values())
            curves.append(self._rows.curve(partial(_as_known, found)) if is_known else [])
        return curves


def _as_known(found: dict[int, np.ndarray], history: History) -> np.ndarray:
    return np.array([found[id(history)]] * 3)


def _of_k_draws(_: _Draws, of_draws: np.ndarray, of_checks: np.ndarray, checked: bool) -> np.ndarray:
    """The cost of k draws, and with `checked` of their checks. A single draw leaves nothing to choose."""
    ks = np.arange(1, len(of_draws) + 1)
    return np.asarray(ks * (of_draws.mean() + (of_checks.mean() * (ks > 1) if checked else 0)))
