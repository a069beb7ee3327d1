"""A hook that notes how each run is set up, and bounds the text that its samples hold in memory.

A set-up step cannot see which solver follows it, and cannot make a sample wait without using up its
time limit. A hook can do both.
"""

import os
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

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
from inspect_tasks.state.mrcr import effective_lengths

TEXT_SETTING = "INSPECT_TASKS_MAX_CHARS_IN_FLIGHT"

_DEFAULT_CHARS_IN_FLIGHT = 48_000_000
# Inspect's copies and events multiply the memory of a conversation that it holds in full.
_FULL_TEXT_WEIGHT = 3


@dataclass(frozen=True)
class RunSettings:
    spec: EvalSpec
    may_refer: bool
    """Whether a reference may stand in for the conversation: nothing in the run is meant to read it."""
    batched: bool
    caches: bool
    gate: "_Gate"
    cached: dict[str, anyio.Event] = field(default_factory=dict)
    """For each conversation, the end of its first sample."""
    errors: list[str | None] = field(default_factory=list)
    """The error of each sample that has ended, if it had one."""
    until_task_ends: ExitStack = field(default_factory=ExitStack)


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


class Supervised(NamedTuple):
    run: RunSettings
    until_sample_ends: ExitStack


current_run: ContextVar[RunSettings] = ContextVar("mrcr_run")
"""Inspect starts a task, runs its samples and computes its metrics in one context."""

_runs: dict[str, RunSettings] = {}
_samples: dict[str, Supervised] = {}


class _Supervisor(Hooks):
    def needs_full_sample(self) -> bool:
        return False

    async def on_task_start(self, data: TaskStart) -> None:
        steps = data.plan.steps
        plain = all(_only_passes_messages_on(step.solver, step.params) for step in steps)
        watched = data.spec.config.log_model_api or data.spec.config.sentinel
        # Each model has its own gate, so that one that waits out a rate limit holds up no other.
        same_model = (r.gate for r in _runs.values() if _endpoint(r.spec) == _endpoint(data.spec))
        gate = next(same_model, None) or _Gate(_chars_in_flight())
        _runs[data.eval_id] = RunSettings(
            data.spec,
            plain and not watched,
            bool(data.plan.config.batch),
            bool(data.plan.config.cache_prompt),
            gate,
        )
        current_run.set(_runs[data.eval_id])
        effective_lengths.set({})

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
        if run := _runs.get(data.eval_id):
            run.errors.append(data.sample.error.message if data.sample.error else None)

    async def on_task_end(self, data: TaskEnd) -> None:
        run = _runs.pop(data.eval_id, None)
        for sample in [uuid for uuid, sample in _samples.items() if sample.run is run]:
            self._release(sample)
        if run:
            run.until_task_ends.close()

    async def _admit(self, data: SampleInit | SampleAttemptStart) -> None:
        # A task that began before the first MRCR task was built has no entry.
        if (run := _runs.get(data.eval_id)) is None:
            return
        metadata = data.summary.metadata
        sample = _samples[data.sample_id] = Supervised(run, ExitStack())
        # A batch is answered hours later, so holding samples back would only make more batches.
        if "rows_in_bin" in metadata and not run.batched:
            await _wait_for_the_cache(sample, metadata["conversation"])
            sample.until_sample_ends.callback(run.gate.leave, data.sample_id)
            await run.gate.enter(
                data.sample_id, metadata["chars"] * (1 if run.may_refer else _FULL_TEXT_WEIGHT)
            )

    def _release(self, uuid: str) -> None:
        if sample := _samples.pop(uuid, None):
            sample.until_sample_ends.close()


async def _wait_for_the_cache(sample: Supervised, conversation: str) -> None:
    """Questions that are sent together all miss a prompt cache, so a conversation's first goes alone."""
    if conversation in sample.run.cached:
        await sample.run.cached[conversation].wait()
    elif sample.run.caches:
        ended = sample.run.cached[conversation] = anyio.Event()
        sample.until_sample_ends.callback(ended.set)


def supervise() -> None:
    """Register the hook. Not on import, as Inspect would then announce it on every command."""
    _chars_in_flight()
    _register()


def supervised(sample_uuid: str) -> Supervised:
    """What the hook noted of a running sample. Inspect turns an error in a hook into a mere warning."""
    if sample_uuid not in _samples:
        raise RuntimeError(
            "MRCR's hook did not run for this sample, so its memory is not bounded and its requests cannot "
            "be checked. Look above for a warning about a hook."
        )
    return _samples[sample_uuid]


def _endpoint(spec: EvalSpec) -> tuple[str, str, str | None]:
    return spec.run_id, spec.model, spec.model_base_url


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
