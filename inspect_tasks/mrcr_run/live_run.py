"""What the parts of a running MRCR task share. None of it is logged, and `inspect score` finds none."""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from inspect_ai.log import EvalPlan, EvalSpec
from inspect_ai.solver import TaskState

from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.mrcr_data.rows import Row
from inspect_tasks.mrcr_run.queue import ConversationQueue


@dataclass
class Answer:
    """What a search or a gate has found so far."""

    lines: list[str] = field(default_factory=list)
    """For the user."""
    effective_lengths: dict[int, tuple[int, bool]] = field(default_factory=dict)
    """A search's, by needle count: the tokens, and whether they are more than a lower bound."""
    verdict: str | None = None
    """A gate's."""


@dataclass
class LiveRun:
    """One model's run of an MRCR task."""

    spec: EvalSpec
    plan: EvalPlan
    record: RunRecord | None
    """None where a task that was made from MRCR has dropped its metadata."""
    may_refer: bool
    """Whether a reference may stand in for the conversation: nothing in the run is meant to read it."""
    batched: bool
    queue: ConversationQueue
    rows: dict[str, Row] = field(default_factory=dict)
    """The task's rows by their id, from when the first sample is set up."""
    ended: list[LoggedSample] = field(default_factory=list)
    """The samples that have ended. Those that `eval-retry` reuses are not among them."""
    answer: Callable[[], Answer] = Answer
    until_sample_ends: dict[str, ExitStack] = field(default_factory=dict)
    """What each running sample holds, by its uuid."""
    step_aside: dict[str, Callable[[], None]] = field(default_factory=dict)
    """How each running sample gives up its turn, by its uuid. A batch has no turns."""
    until_task_ends: ExitStack = field(default_factory=ExitStack)
    location: str = ""
    """Its log, once the task has ended."""

    def fail_if_all_failed(self, planned: int) -> None:
        """Raise if every one of this many samples failed, unless the user turned `fail_on_error` off."""
        errors = [sample.summary.error for sample in self.ended]
        all_failed = 0 < planned <= len(errors) and all(errors)
        if all_failed and self.spec.config.fail_on_error is not False:
            raise RuntimeError(f"Every sample failed. The first error ends: {str(errors[0])[-1000:]}")


current_run: ContextVar[LiveRun | None] = ContextVar("mrcr_run", default=None)
"""Inspect starts a task, runs its samples and computes its metrics in one context."""


class RunningSample(NamedTuple):
    row: Row
    epoch: int


current_sample: ContextVar[RunningSample | None] = ContextVar("mrcr_sample", default=None)
"""For a provider, which is given nothing but messages. The set-up step sets it."""


def running_row(state: TaskState) -> Row | None:
    """A sample's row, while the sample runs."""
    run = current_run.get()
    return run.rows.get(str(state.sample_id)) if run and state.uuid in run.until_sample_ends else None


def live_run() -> LiveRun:
    """The run that the hook began. Inspect turns an error in a hook into a mere warning, so this checks."""
    run = current_run.get()
    if run is None:
        raise RuntimeError(
            "MRCR's hook did not run for this task, so its memory is not bounded and its requests cannot "
            "be checked. Look above for a warning about a hook."
        )
    return run
