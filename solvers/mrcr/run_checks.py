"""Checks on a whole run: that it suits its skipped logs and recorded responses, and that not all failed.

A task's `fail_on_error` count is set before `--limit` and `--sample-id` apply, so a short run may never reach
it. An early-stopping manager is the one public object that hears of a task's end before its status is set.
"""

import logging
from collections.abc import Sequence

from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import get_model
from inspect_ai.scorer import SampleScore
from pydantic import JsonValue

from inspect_tasks.core.addresses import Address
from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.core.settings import differing, settings_of
from inspect_tasks.data.rows import Row
from inspect_tasks.logs.ours import mrcr_settings
from inspect_tasks.logs.skipping import SkippedLog
from inspect_tasks.providers.recorded import Recorded
from inspect_tasks.solvers.mrcr.supervision import supervised_run

logger = logging.getLogger(__name__)


class RunChecks:
    """An `EarlyStopping` that stops no sample."""

    def __init__(self, rows: Sequence[Row], skipped: Sequence[SkippedLog]) -> None:
        self._rows = rows
        self._skipped = skipped

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        for log in self._skipped:
            _check_skipped(log, task)
        api = get_model().api
        if isinstance(api, Recorded):
            api.responses_to(self._rows)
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


def _check_skipped(log: SkippedLog, spec: EvalSpec) -> None:
    """Refuse a log of another model, and warn of one that `report --combine` will not join with this run."""
    earlier = log.header.eval
    if earlier.model != spec.model:
        raise InputError(f"skip: {log.name} is a log of another model, {earlier.model}, than {spec.model}.")
    then = settings_of(earlier, log.header.plan, mrcr_settings(earlier))
    now = settings_of(spec, supervised_run().plan, mrcr_settings(spec))
    differences = differing(then, now) + log.address.differences(Address.running(spec, get_model()))
    if differences:
        logger.warning(
            f"skip: {log.name} and this run differ in {listing(differences)}, so report --combine will keep "
            "them apart, and neither will have all the rows. Stop now, unless you mean that."
        )


def fail_if_all_failed(planned: int) -> None:
    """Raise if every one of this many samples failed, unless the user turned `fail_on_error` off."""
    run = supervised_run()
    if 0 < planned <= len(run.errors) and all(run.errors) and run.spec.config.fail_on_error is not False:
        raise RuntimeError(f"Every sample failed. The first error ends: {str(run.errors[0])[-1000:]}")
