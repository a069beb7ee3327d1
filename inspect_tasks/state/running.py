"""What the parts of a running MRCR task share. None of it is logged, and `inspect score` finds none."""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from inspect_ai.log import EvalPlan, EvalSpec
from inspect_ai.model import ModelUsage
from inspect_ai.solver import TaskState

from inspect_tasks.data.rows import Row
from inspect_tasks.data.search import Length
from inspect_tasks.state.turns import Turns


@dataclass
class Run:
    """One model's run of an MRCR task."""

    spec: EvalSpec
    plan: EvalPlan
    may_refer: bool
    """Whether a reference may stand in for the conversation: nothing in the run is meant to read it."""
    batched: bool
    turns: Turns
    rows: dict[str, Row] = field(default_factory=dict)
    """The task's rows by their id, from when the first sample is set up."""
    usages: dict[tuple[str, int], list[ModelUsage]] = field(default_factory=dict)
    """For each conversation and epoch, the evaluated model's usage in each sample that has ended."""
    errors: list[str | None] = field(default_factory=list)
    """The error of each sample that has ended, if it had one."""
    effective_lengths: dict[int, Length] = field(default_factory=dict)
    """What a search has found, by needle count."""
    until_sample_ends: dict[str, ExitStack] = field(default_factory=dict)
    """What each running sample holds, by its uuid."""
    step_aside: dict[str, Callable[[], None]] = field(default_factory=dict)
    """How each running sample gives up its turn, by its uuid. A batch has no turns."""
    until_task_ends: ExitStack = field(default_factory=ExitStack)


current_run: ContextVar[Run | None] = ContextVar("mrcr_run", default=None)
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
