"""A retry's rows after each attempt: what they have cost, and whether they are solved."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import NamedTuple, Self

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.core.bounds import ANY_SCORE, exactly, mean_of_bounds
from inspect_tasks.report.figures import Gain
from inspect_tasks.report.runs import RowScore, estimate_difference, row_differences, unmeasured_row
from inspect_tasks.report.votes import is_solved_by_vote, is_vote_in_doubt
from inspect_tasks.state.retry import History

Curve = list[list[RowScore]]
"""The same rows, in the same order, after each attempt."""

_MOST_VOTES_IN_DOUBT = 0.1


class Retried(NamedTuple):
    """A sample, and the record of its attempts."""

    sample: EvalSampleSummary
    history: History
    is_doubtful: bool = False
    """Whether its base has found the set-up at fault."""

    @property
    def is_graded(self) -> bool:
        return self.history.attempts[0].score is not None


class Rows:
    """A retry's rows, each with its epochs."""

    def __init__(self, samples: Sequence[Retried], missing: Sequence[RowScore]) -> None:
        """`samples` are those with a graded attempt, and `missing` has a row for each other epoch."""
        self.samples = samples
        self._graded: defaultdict[str, list[Retried]] = defaultdict(list)
        self._rows: dict[str, RowScore] = {}
        for each in samples:
            id = str(each.sample.id)
            self._graded[id].append(each)
            self._rows.setdefault(id, unmeasured_row(each.sample, each.history.cluster_key))
        self._missing = Counter(row.id for row in missing)
        for row in missing:
            self._rows.setdefault(row.id, row)

    def measured(
        self,
        measure: Callable[[History], float | None],
        in_doubt: Callable[[History], bool] = lambda _: False,
    ) -> list[RowScore]:
        """Each row's mean of a measure over its graded epochs, and what that may be over all of them."""
        rows = []
        for row in self._rows.values():
            values = []
            bounds = [ANY_SCORE] * self._missing[row.id]
            for each in self._graded[row.id]:
                value = float(measure(each.history) or 0)
                values.append(value)
                bounds.append(ANY_SCORE if each.is_doubtful or in_doubt(each.history) else exactly(value))
            rows.append(row._replace(value=fmean(values) if values else None, bounds=mean_of_bounds(bounds)))
        return rows


@dataclass(frozen=True)
class Curves:
    spent: Curve = field(default_factory=list)
    solved: Curve = field(default_factory=list)
    any_solved: Curve = field(default_factory=list)
    majority: Curve = field(default_factory=list)
    """Empty unless every attempt was made, each by itself. Only then is a vote fair."""
    why_no_majority: str | None = None
    """Why such a run still has none."""

    @classmethod
    def of(cls, rows: Rows, loop: History) -> Self:
        """The curves of these rows. `loop` is any sample's history, for its settings."""
        numbers = range(1, loop.max_attempts + 1)

        def curve(measure: Callable[..., float]) -> Curve:
            return [rows.measured(partial(measure, by=k)) for k in numbers]

        majority = []
        why_no_majority = None
        if loop.mode == "resample" and not loop.stop_early:
            why_no_majority = _too_many_votes_in_doubt(rows.samples, numbers)
            if not why_no_majority:
                majority = [
                    rows.measured(partial(is_solved_by_vote, by=k), partial(is_vote_in_doubt, by=k))
                    for k in numbers
                ]
        return cls(
            spent=curve(History.spent),
            solved=curve(History.solved),
            any_solved=curve(History.any_solved),
            majority=majority,
            why_no_majority=why_no_majority,
        )


def gain(curve: Curve) -> Gain | None:
    """A curve's last share minus its first; None if it has no row with a result."""
    differences = row_differences(curve[-1], minus=curve[0]) if curve else []
    if not differences:
        return None
    mean, low, high = estimate_difference(differences)
    return Gain(difference=mean, low=low, high=high)


def _too_many_votes_in_doubt(samples: Sequence[Retried], numbers: Sequence[int]) -> str | None:
    """A sentence on why the vote tells little, if it does."""
    in_doubt = sum(any(is_vote_in_doubt(each.history, by=k) for k in numbers) for each in samples)
    if in_doubt <= _MOST_VOTES_IN_DOUBT * len(samples):
        return None
    return (
        f"In {in_doubt:,} of {len(samples):,} samples the majority vote would change if the right answers "
        "counted as one, so equal answers cannot be told by their text. Decide on a scorer whose "
        "Score.answer holds just the answer, such as pattern() or choice()."
    )
