"""Records in each sample what its run set out to score, as a metric cannot read the log's header."""

import shlex
import sys
from collections import Counter
from contextvars import ContextVar
from functools import cache
from pathlib import PurePath
from typing import Self

from inspect_ai.hooks import Hooks, SampleInit, TaskEnd, TaskStart, hooks
from inspect_ai.log import EvalSpec
from inspect_ai.solver import TaskState
from pydantic import BaseModel

from inspect_tasks.inputs.secrets import public_url
from inspect_tasks.internals.stack import results_in_the_making
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.reading import task_of

PLANNED_KEY = "inspect_tasks:planned"
NO_CELL = ""

in_progress: ContextVar[bool] = ContextVar("in_progress", default=False)
"""True in a sample's context. Metrics that are computed there are for the display, and are not the log's."""


class Planned(BaseModel):
    """In a sample's metadata: the rows that its log set out to score, after `--limit`."""

    task_id: str
    """It tells the shards of a merged log apart."""
    epochs: int = 1
    rows: dict[str, int] = {}
    """Their number in each of MRCR's cells, by its name, or else under `NO_CELL`."""
    skipped: dict[str, int] = {}
    """Likewise the rows that `skip` left out."""

    @classmethod
    def of(cls, spec: EvalSpec) -> Self:
        record = RunRecord.of(spec)
        cells = {id: name for name, ids in (record.cells if record else {}).items() for id in ids.split()}
        return cls(
            task_id=spec.task_id,
            epochs=spec.config.epochs or 1,
            rows=Counter(cells.get(str(id), NO_CELL) for id in spec.dataset.sample_ids or []),
            skipped={name: len(ids.split()) for name, ids in (record.skipped if record else {}).items()},
        )


_planned: ContextVar[Planned | None] = ContextVar("planned", default=None)


def record_the_plan(state: TaskState) -> None:
    """Keep the running task's plan in one of its samples."""
    if planned := _planned.get():
        state.metadata[PLANNED_KEY] = planned.model_dump(exclude_defaults=True)


class _Planning(Hooks):
    async def on_task_start(self, data: TaskStart) -> None:
        _planned.set(Planned.of(data.spec))

    async def on_sample_init(self, data: SampleInit) -> None:
        in_progress.set(True)

    async def on_task_end(self, data: TaskEnd) -> None:
        """Say how to run the samples that failed, where Inspect calls the run a success all the same."""
        log = data.log
        failed = log.results.total_samples - log.results.completed_samples if log.results else 0
        if log.results and log.results.early_stopping:
            failed -= len(log.results.early_stopping.early_stops)
        if failed > 0 and log.status == "success" and task_of(log.eval):
            location = public_url(log.location) if "://" in log.location else log.location
            folder = location.removesuffix(PurePath(location).name)
            again = shlex.join(["inspect", "eval-retry", location, "--log-dir", folder or "."])
            said = f"{failed:,} of the samples of {log.eval.model} failed. To run them again: {again}"
            print(said, file=sys.stderr)


def prepare_the_metrics() -> None:
    """Have the plan recorded, and stop now if the metrics could not find the samples that have no score."""
    results_in_the_making([])
    _register()


@cache
def _register() -> None:
    """Not on import, as Inspect would then announce the hook on every command."""
    hooks("planning", "Records what a run sets out to score")(_Planning)
