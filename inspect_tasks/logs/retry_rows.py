"""A retry's rows, each with its epochs. A log's metrics and the report both take their means from these."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inspect_tasks.logs.retry_records import History
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.logs.statuses import REFUSALS, SampleStatus
from inspect_tasks.stats.scores import ANY_SCORE, Bounds, Curve, RowScore, exactly, mean_of_bounds


class Retried(NamedTuple):
    """A sample, and the record of its attempts."""

    sample: LoggedSample
    history: History

    @property
    def is_graded(self) -> bool:
        return self.history.attempts[0].score is not None


class RetryRows:
    def __init__(
        self,
        samples: Sequence[LoggedSample],
        statuses: Sequence[SampleStatus],
        epochs: Mapping[str, int],
        refusals_are_0: bool,
    ) -> None:
        """Gather a run's samples into its rows.

        Args:
            samples: Those that the run has.
            statuses: Theirs, if the base is MRCR.
            epochs: How often each selected row was meant to run, by its id.
            refusals_are_0: Whether a refusal that has no score counts as 0, or is left out.
        """
        self.retried = [Retried(sample, sample.history) for sample in samples if sample.history]
        """The samples that have a record of attempts."""
        doubtful = {each.sample for each in statuses if each.status == "doubtful"}
        for sample, history in self.retried:
            if refusals_are_0 and history.stop in REFUSALS and history.attempts[0].score is None:
                history.attempts[0].score = 0.0
            if sample in doubtful and not history.attempts[-1].doubtful:
                # The loop did not see this doubt, so it cannot tell which attempts it touches.
                for attempt in history.attempts:
                    attempt.doubtful = True
        self._rows = self._gathered(samples, epochs)

    def measured(self, measure: Callable[[History], float | None], by: int) -> list[RowScore]:
        """Each row's mean over its epochs of a measure that is taken after `by` attempts.

        The measure gives NaN where it is not known, and None for a sample that it does not apply to.
        """
        rows = []
        for row, graded, missing in self._rows:
            values, bounds = [], [ANY_SCORE] * missing
            for history in graded:
                value = measure(history)
                is_known = history.is_known(by)
                if value is not None and not math.isnan(value):
                    values.append(value)
                    bounds.append(exactly(value) if is_known else ANY_SCORE)
                elif value is not None or not is_known:
                    bounds.append(ANY_SCORE)
            if bounds:
                mean = sum(values) / len(values) if values else None
                rows.append(RowScore(row.id, row.group, row.fingerprint, mean, mean_of_bounds(bounds)))
        return rows

    def curve(self, figures: Callable[[History], np.ndarray]) -> Curve:
        """The rows after each attempt. `figures` gives three lines: a sample's values, and their bounds."""
        length = self.retried[0].history.max_attempts
        curve: Curve = [[] for _ in range(length)]
        for row, graded, missing in self._rows:
            values, lows, highs = sum(map(figures, graded), np.zeros((3, length)))
            epochs = len(graded) + missing
            means = (values / len(graded)).tolist() if graded else [None] * length
            bounds = map(Bounds, (lows / epochs).tolist(), ((highs + missing) / epochs).tolist())
            for rows, mean, own in zip(curve, means, bounds, strict=True):
                rows.append(RowScore(row.id, row.group, row.fingerprint, mean, own))
        return curve

    def _gathered(
        self, samples: Sequence[LoggedSample], epochs: Mapping[str, int]
    ) -> list[tuple[RowScore, list[History], int]]:
        """Each row with its graded epochs, and how many others failed, could not be graded or never ran.

        A refusal that is still unscored is neither, as the user has chosen to leave it out.
        """
        graded = defaultdict(list)
        for each in self.retried:
            if each.is_graded:
                graded[each.sample.id].append(each)
        settled = Counter(
            each.sample.id for each in self.retried if each.is_graded or each.history.stop in REFUSALS
        )
        groups = {sample.id: self._group_of(sample) for sample in samples}
        rows = []
        for id in dict.fromkeys([*graded, *sorted(epochs)]):
            missing = max(epochs.get(id, 0) - settled[id], 0)
            # A sample with no grade names no grader, so it may be paired with any of its id.
            fingerprint = graded[id][0].sample.fingerprint() if graded[id] else None
            if graded[id] or missing:
                histories = [each.history for each in graded[id]]
                rows.append((RowScore(id, groups.get(id, id), fingerprint), histories, missing))
        return rows

    def _group_of(self, sample: LoggedSample) -> str:
        history = sample.history or (self.retried[0].history if self.retried else None)
        if history and history.cluster_key:
            group = sample.summary.metadata.get(history.cluster_key)
        else:
            group = sample.row.group if sample.is_mrcr else None
        return sample.id if group is None else str(group)
