"""A hook that begins each MRCR run, and bounds the text that its samples hold in memory.

A set-up step cannot see which solver follows it, and cannot make a sample wait without using up its
time limit. A hook can do both. It leaves other tasks alone.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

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

from inspect_tasks.inputs.arguments import integer
from inspect_tasks.logs.mrcr_records import RowRecord, RunRecord
from inspect_tasks.logs.names import MRCR_SET_UP
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.model_calls.prices import is_batched
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.model_calls.tokens import prompt_tokens
from inspect_tasks.mrcr_run.live_run import LiveRun, current_run
from inspect_tasks.mrcr_run.queue import ConversationQueue

TEXT_SETTING = "INSPECT_TASKS_MAX_CHARS_IN_FLIGHT"

_DEFAULT_CHARS_IN_FLIGHT = 48_000_000
# Inspect's copies and events multiply the memory of a conversation that it holds in full.
_FULL_TEXT_WEIGHT = 3

logger = logging.getLogger(__name__)


class _TextBudget:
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


class _Hook(Hooks):
    def __init__(self) -> None:
        # Each model has its own budget, so that one that waits out a rate limit holds up no other.
        self._budgets: WeakValueDictionary[tuple[str, str, str | None], _TextBudget] = WeakValueDictionary()

    def needs_full_sample(self) -> bool:
        return False

    async def on_task_start(self, data: TaskStart) -> None:
        current_run.set(_new_run(data) if _is_mrcr(data) else None)

    async def on_sample_init(self, data: SampleInit) -> None:
        await self._admit(data)

    async def on_sample_attempt_start(self, data: SampleAttemptStart) -> None:
        # Under --retry-on-error a sample queues again, and must not hold room that those before it await.
        await self._admit(data)

    async def on_sample_attempt_end(self, data: SampleAttemptEnd) -> None:
        if run := current_run.get():
            _release(run, data.sample_id)

    async def on_sample_end(self, data: SampleEnd) -> None:
        if run := current_run.get():
            _release(run, data.sample_id)
            run.ended.append(LoggedSample(data.sample.summary()))

    async def on_task_end(self, data: TaskEnd) -> None:
        if run := current_run.get():
            for uuid in list(run.until_sample_ends):
                _release(run, uuid)
            run.location = data.log.location
            run.until_task_ends.close()
            _warn_of_misses(run.spec.model, run.ended)

    async def _admit(self, data: SampleInit | SampleAttemptStart) -> None:
        """Let a sample in once there is room for its text, unless it is in already."""
        run = current_run.get()
        if run is None or data.sample_id in run.until_sample_ends:
            return
        held = run.until_sample_ends[data.sample_id] = ExitStack()
        # A batch is answered hours later, so holding samples back would only make more batches.
        if run.batched:
            return
        row = RowRecord(**data.summary.metadata)
        run.step_aside[data.sample_id] = await run.queue.wait(row.conversation, held)
        held.callback(run.step_aside.pop, data.sample_id)
        endpoint = (run.spec.run_id, run.spec.model, run.spec.model_base_url)
        budget = self._budgets.setdefault(endpoint, _TextBudget(_chars_in_flight()))
        held.callback(budget.leave, data.sample_id)
        weight = 1 if run.may_refer else _FULL_TEXT_WEIGHT
        await budget.enter(data.sample_id, row.chars * weight)


def register_hook() -> None:
    """Register the hook. Not on import, as Inspect would then announce it on every command."""
    _chars_in_flight()
    _register()


def _is_mrcr(data: TaskStart) -> bool:
    """Whether a task is MRCR or made from it. A user may wrap its set-up step, or drop its metadata."""
    return bool(RunRecord.of(data.spec)) or any(step.solver == MRCR_SET_UP for step in data.plan.steps)


def _new_run(data: TaskStart) -> LiveRun:
    plain = all(_only_passes_messages_on(step.solver, step.params) for step in data.plan.steps)
    watched = data.spec.config.log_model_api or data.spec.config.sentinel
    record = RunRecord.of(data.spec)
    queue = ConversationQueue(
        ordered=bool(data.plan.config.cache_prompt),
        shared=record is not None and record.shares_conversations,
        connections=data.plan.config.max_connections or data.spec.model_generate_config.max_connections,
        may_have_slots=route_of(data.spec.model).service.may_have_slots,
        forgets_soon="claude" in data.spec.model.lower(),
    )
    return LiveRun(
        spec=data.spec,
        plan=data.plan,
        record=record,
        may_refer=plain and not watched,
        batched=is_batched(data.spec.model, data.plan.config),
        queue=queue,
    )


def _release(run: LiveRun, uuid: str) -> None:
    if uuid in run.until_sample_ends:
        run.until_sample_ends.pop(uuid).close()


@cache
def _register() -> None:
    hooks("mrcr", "Bounds the text that MRCR holds in memory")(_Hook)


def _chars_in_flight() -> int:
    return integer(TEXT_SETTING, os.environ.get(TEXT_SETTING, _DEFAULT_CHARS_IN_FLIGHT), 1)


def _only_passes_messages_on(name: str, params: dict[str, Any]) -> bool:
    """Whether a step of the plan is `generate`, or one of this package's that wraps nothing else."""
    if not name.startswith("inspect_tasks/"):
        return name == "generate"
    wrapped = params.get("solver") or []
    return all(
        isinstance(step, dict) and _only_passes_messages_on(step["name"], step["params"])
        for step in (wrapped if isinstance(wrapped, list) else [wrapped])
    )


def _warn_of_misses(model: str, ended: Sequence[LoggedSample]) -> None:
    """Warn if the server counts cached tokens, and most questions after a conversation's first had few."""
    by_conversation = defaultdict(list)
    for sample in ended:
        if usage := sample.summary.model_usage.get(model):
            by_conversation[sample.row.conversation, sample.summary.epoch].append(usage)
    later = [usage for usages in by_conversation.values() for usage in usages[1:]]
    if all(usage.input_tokens_cache_read is None for usage in later):
        return
    misses = sum((usage.input_tokens_cache_read or 0) < prompt_tokens(usage) / 2 for usage in later)
    if misses > len(later) / 2:
        logger.warning(
            f"MRCR with {model}: {misses:,} of the {len(later):,} questions that followed a conversation's "
            "first missed the server's prompt cache, so they cost as much as the first. The scores are not "
            "affected. Set --max-connections to the number of conversations that the server can hold, and "
            "leave out --sample-shuffle, --batch and --cache-prompt false. If Claude takes over five minutes "
            "to answer, pass -M cache_ttl=1h."
        )
