"""Checks on a whole run: that it has the model of the logs that it skips, and that not every sample failed.

A task's `fail_on_error` count is set before `--limit` and `--sample-id` apply, so a short run may never reach
it. An early-stopping manager is the one public object that hears of a task's end before its status is set.
"""

from collections.abc import Mapping

from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.scorer import SampleScore
from pydantic import JsonValue

from inspect_tasks.core.arguments import InputError
from inspect_tasks.solvers.mrcr.supervision import supervised_run


class RunChecks:
    """An `EarlyStopping` that stops no sample."""

    def __init__(self, skipped_models: Mapping[str, str] | None = None) -> None:
        self._skipped_models = skipped_models or {}

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        for log, model in self._skipped_models.items():
            if model != task.model:
                raise InputError(f"skip: {log} is a log of another model, {model}, than {task.model}.")
        return "mrcr_checks"

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        return None

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        return None

    async def complete_task(self) -> dict[str, JsonValue]:
        spec = supervised_run().spec
        # The rows that `eval-retry` reuses are among these, and have no entry in the errors.
        fail_if_all_failed(len(spec.dataset.sample_ids or []) * (spec.config.epochs or 1))
        return {}


def fail_if_all_failed(planned: int) -> None:
    """Raise if every one of this many samples failed, unless the user turned `fail_on_error` off."""
    run = supervised_run()
    if 0 < planned <= len(run.errors) and all(run.errors) and run.spec.config.fail_on_error is not False:
        raise RuntimeError(f"Every sample failed. The first error ends: {str(run.errors[0])[-1000:]}")
