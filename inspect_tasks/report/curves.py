"""A retry's rows after each attempt: what they have cost, and whether they are solved."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple, Self

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.report.figures import Gain
from inspect_tasks.report.runs import RowScore, estimate_difference, row_differences, unmeasured_row
from inspect_tasks.state.retry import History

Curve = list[list[RowScore]]
"""The same rows, in the same order, after each attempt."""


class Retried(NamedTuple):
    """A sample, and the record of its attempts."""

    sample: EvalSampleSummary
    history: History


class Rows:
    """A retry's rows, each with the histories of its epochs."""

    def __init__(self, samples: Sequence[Retried]) -> None:
        self._rows: dict[str, RowScore] = {}
        self._epochs: defaultdict[str, list[History]] = defaultdict(list)
        for sample, history in samples:
            self._rows.setdefault(str(sample.id), unmeasured_row(sample))
            self._epochs[str(sample.id)].append(history)

    def measured(self, measure: Callable[[History], float | None]) -> list[RowScore]:
        """Each row's mean of a measure, over the epochs that have it."""
        rows = []
        for row in self._rows.values():
            values = [value for value in map(measure, self._epochs[row.id]) if value is not None]
            if values:
                rows.append(row.with_value(fmean(values)))
        return rows


@dataclass(frozen=True)
class Curves:
    spent: Curve
    solved: Curve
    any_solved: Curve
    majority: Curve
    """Empty unless every attempt was made, each by itself. Only then is a vote fair."""

    @classmethod
    def of(cls, samples: Sequence[Retried]) -> Self:
        """The curves of the samples whose first attempt was graded."""
        if not samples:
            return cls(spent=[], solved=[], any_solved=[], majority=[])
        loop = samples[0].history
        graded = Rows([each for each in samples if each.history.attempts[0].score is not None])

        def curve(measure: Callable[..., float]) -> Curve:
            return [graded.measured(partial(measure, by=k)) for k in range(1, loop.max_attempts + 1)]

        votes = loop.mode == "resample" and not loop.stop_early
        return cls(
            spent=curve(History.spent),
            solved=curve(History.solved),
            any_solved=curve(History.any_solved),
            majority=curve(History.solved_by_majority) if votes else [],
        )


def gain(curve: Curve) -> Gain | None:
    """A curve's last share minus its first; None if it has no rows."""
    if not curve or not curve[0]:
        return None
    mean, low, high = estimate_difference(row_differences(curve[-1], minus=curve[0]))
    return Gain(difference=mean, low=low, high=high)
