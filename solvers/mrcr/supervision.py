"""A hook that notes how each run is set up, and bounds the text that its samples hold in memory.

A set-up step cannot see which solver follows it, and cannot make a sample wait without using up its
time limit. A hook can do both.
"""

import os
from dataclasses import dataclass
from functools import cache
from typing import Any

import anyio
from inspect_ai.hooks import (
    Hooks,
    SampleAttemptEnd,
    SampleAttemptStart,
    SampleEnd,
    SampleInit,
    TaskEnd,
    TaskStart,
    hooks,
)
from inspect_ai.log import EvalSpec

from inspect_tasks.core.arguments import integer

TEXT_SETTING = "INSPECT_TASKS_MAX_CHARS_IN_FLIGHT"
SETUP_STEP = "inspect_tasks/load_conversation"

_DEFAULT_CHARS_IN_FLIGHT = 48_000_000
# Inspect's copies and events multiply the memory of a conversation that it holds in full.
_FULL_TEXT_WEIGHT = 3


@dataclass(frozen=True)
class RunSettings:
    spec: EvalSpec
    may_refer: bool
    """Whether a reference may stand in for the conversation: nothing in the run is meant to read it."""
    batched: bool


class _Gate:
    """Admits samples in order while their text fits. One that never could runs alone."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._inside: dict[str, int] = {}
        self._queue = anyio.Lock()
        self._someone_left = anyio.Event()

    async def enter(self, sample: str, size: int) -> None:
        async with self._queue:
            while self._inside and sum(self._inside.values()) + size > self._capacity:
                self._someone_left = anyio.Event()
                await self._someone_left.wait()
            self._inside[sample] = size

    def leave(self, sample: str) -> None:
        self._inside.pop(sample, None)
        self._someone_left.set()


_runs: dict[str, RunSettings] = {}
_samples: dict[str, RunSettings] = {}


class _Supervisor(Hooks):
    _gate: _Gate

    def needs_full_sample(self) -> bool:
        return False

    async def on_task_start(self, data: TaskStart) -> None:
        steps = data.plan.steps
        if any(step.solver == SETUP_STEP for step in steps):
            if not any(run.spec.run_id == data.run_id for run in _runs.values()):
                self._gate = _Gate(_chars_in_flight())
            plain = all(_only_passes_messages_on(step.solver, step.params) for step in steps)
            watched = data.spec.config.log_model_api or data.spec.config.sentinel
            may_refer = plain and not watched
            _runs[data.eval_id] = RunSettings(data.spec, may_refer, batched=bool(data.plan.config.batch))

    async def on_sample_init(self, data: SampleInit) -> None:
        await self._admit(data)

    async def on_sample_attempt_start(self, data: SampleAttemptStart) -> None:
        # Under --retry-on-error a sample queues again, and must not hold room that those before it await.
        if data.sample_id not in _samples:
            await self._admit(data)

    async def on_sample_attempt_end(self, data: SampleAttemptEnd) -> None:
        self._release(data.sample_id)

    async def on_sample_end(self, data: SampleEnd) -> None:
        self._release(data.sample_id)

    async def on_task_end(self, data: TaskEnd) -> None:
        run = _runs.pop(data.eval_id, None)
        for sample in [sample for sample, owner in _samples.items() if owner is run]:
            self._release(sample)

    async def _admit(self, data: SampleInit | SampleAttemptStart) -> None:
        if run := _runs.get(data.eval_id):
            _samples[data.sample_id] = run
            # A batch is answered hours later, so holding samples back would only make more batches.
            if not run.batched:
                weight = 1 if run.may_refer else _FULL_TEXT_WEIGHT
                await self._gate.enter(data.sample_id, weight * data.summary.metadata.get("chars", 0))

    def _release(self, sample: str) -> None:
        if _samples.pop(sample, None):
            self._gate.leave(sample)


def supervise() -> None:
    """Register the hook. Not on import, as Inspect would then announce it on every command."""
    _chars_in_flight()
    _register()


def run_settings(sample_uuid: str) -> RunSettings | None:
    return _samples.get(sample_uuid)


@cache
def _register() -> None:
    hooks("mrcr", "Bounds the text that MRCR holds in memory")(_Supervisor)


def _chars_in_flight() -> int:
    return integer(TEXT_SETTING, os.environ.get(TEXT_SETTING, _DEFAULT_CHARS_IN_FLIGHT), 1)


def _only_passes_messages_on(name: str, params: dict[str, Any]) -> bool:
    """True of `generate`, and of this package's solvers where it is true of those that they wrap."""
    if not name.startswith("inspect_tasks/"):
        return name == "generate"
    wrapped = params.get("solver") or []
    return all(
        isinstance(step, dict) and _only_passes_messages_on(step["name"], step["params"])
        for step in (wrapped if isinstance(wrapped, list) else [wrapped])
    )
