"""The run that a metric is asked about, with the samples that Inspect keeps from it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from inspect_ai.log import EvalSampleSummary, transcript
from inspect_ai.scorer import SampleScore, Score, stderr
from inspect_ai.solver import TaskState

from inspect_tasks.internals.stack import results_in_the_making
from inspect_tasks.logs.names import FAILED_KEY
from inspect_tasks.logs.planning import NO_CELL, PLANNED_KEY, Planned, in_progress
from inspect_tasks.logs.retry_records import History
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.stats.scores import RowScore, mean_of, values_of


class ScoredRun:
    """The same records as the report reads from the log, whichever of Inspect's commands calls the metric."""

    def __init__(self, scores: Sequence[SampleScore], as_scorer: str) -> None:
        """The samples hold the metric's `scores` under the name `as_scorer`, whatever the log calls them."""
        whole = results_in_the_making(scores)
        name = whole.name or as_scorer
        self.samples = [_as_logged(each, name, as_scorer) for each in whole.samples if name in each]
        """Those that the scorer has seen, also where it left them unscored."""
        self.epochs: dict[str, int] = Counter(sample.id for sample in self.samples)
        """How often each of their rows was meant to run, by its id."""
        self.absent: Counter[str] = Counter()
        """How many further rows were to be scored, by the name of their cell, or under `NO_CELL`."""
        if not in_progress.get():
            self._add_what_was_planned(whole.total, whole.stopped_early)

    def _add_what_was_planned(self, total: int, stopped_early: Sequence[str]) -> None:
        stored = filter(None, (sample.summary.metadata.get(PLANNED_KEY) for sample in self.samples))
        plans = [Planned(**each) for each in {str(each): each for each in stored}.values()]
        # A log that was resumed also holds the samples of earlier plans, which its own plan covers.
        plans = [plan for plan in plans if sum(plan.rows.values()) * plan.epochs == total][:1] or plans
        epochs = max([1, *self.epochs.values(), *(plan.epochs for plan in plans)])
        stops = Counter(stopped_early)
        self.epochs = {id: epochs - stops[id] for id in [*self.epochs, *stops] if stops[id] < epochs}
        planned = sum((Counter(plan.rows) for plan in plans), Counter())
        cells = {each.id: each.row.cell.name for each in self.samples if each.is_mrcr}
        if NO_CELL not in planned:
            self.absent = planned - Counter(cells.values())
        # No sample tells of a shard that failed throughout, or of the later rows of a search.
        rows = max(planned.total(), total // epochs)
        self.absent[NO_CELL] = max(rows - len({*self.epochs, *stops}) - self.absent.total(), 0)
        self.absent += Counter(plans[0].skipped if plans else {})


def _as_logged(scores: dict[str, SampleScore], name: str, as_scorer: str) -> LoggedSample:
    """A sample as the report has it, made from its scores."""
    own = scores[name]
    metadata = own.sample_metadata or {}
    named = {each.scorer or key: each.score for key, each in scores.items()} | {as_scorer: own.score}
    if as_scorer == "ratio" and "outcome" not in named:
        named["outcome"] = Score(value="", metadata=(own.score.metadata or {}).get("outcome"))
    summary = EvalSampleSummary.model_construct(
        id=str(own.sample_id),
        epoch=0,
        input="",
        target="",
        metadata=metadata,
        scores=named,
        completed=not metadata.get(FAILED_KEY),
    )
    return LoggedSample(summary)


def standard_error(rows: Sequence[RowScore]) -> float | None:
    """That of the rows' mean, clustered by their groups. It is NaN where the rows support no mean."""
    scored = [row for row in rows if row.value is not None]
    groups = {row.group for row in scored}
    # One group gives no estimate, and Inspect's 0 would claim certainty.
    if len(groups) < 2 and len(scored) != 1:
        return None
    if mean_of(rows) is None:
        return math.nan
    estimate: Any = stderr(cluster=None if len(groups) == len(scored) else "group")
    grouped = [
        SampleScore(score=Score(value=value), sample_metadata={"group": row.group})
        for row, value in zip(scored, values_of(scored), strict=True)
    ]
    return float(estimate(grouped))


def failed_with_nothing_to_grade(state: TaskState) -> bool:
    """Whether an error ended a sample before any answer. `inspect score` calls scorers on such too.

    One that failed after a retry's graded attempt has that to grade, and is marked as failed for the metrics.
    """
    if transcript().history.find_last(lambda event: event.event == "error") is None:
        return False
    history = History.load(state)
    if history is None or history.final is None:
        return True
    state.metadata[FAILED_KEY] = True
    return False
