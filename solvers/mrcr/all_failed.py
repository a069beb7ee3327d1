"""Gives a run in which every sample failed the status `error`.

A task's `fail_on_error` count is set before `--limit` and `--sample-id` apply, so a short run may never reach
it. An early-stopping manager is the one public object that hears of a task's end before its status is set.
"""

from contextvars import ContextVar

from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.scorer import SampleScore
from pydantic import JsonValue

from inspect_tasks.solvers.mrcr.supervision import sample_errors

# One manager serves every model that runs the task.
_started: ContextVar[tuple[EvalSpec, int]] = ContextVar("mrcr_started")


class FailIfAllFailed:
    """An `EarlyStopping` that stops no sample."""

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        _started.set((task, len(samples) * epochs))
        return "fail_if_all_failed"

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        return None

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        return None

    async def complete_task(self) -> dict[str, JsonValue]:
        spec, planned = _started.get()
        errors = sample_errors(spec.eval_id)
        if 0 < planned <= len(errors) and all(errors) and spec.config.fail_on_error is not False:
            raise RuntimeError(f"Every sample failed. The first error ends: {str(errors[0])[-1000:]}")
        return {}
