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

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.run_settings import Address, differences_from
from inspect_tasks.mrcr_data.rows import Row
from inspect_tasks.mrcr_models.recorded import Recorded
from inspect_tasks.mrcr_run.live_run import live_run

logger = logging.getLogger(__name__)


class RunChecks:
    """An `EarlyStopping` that stops no sample."""

    def __init__(self, rows: Sequence[Row], skipped: Sequence[Log]) -> None:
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
        run = live_run()
        # The rows that `eval-retry` reuses are among these, and not among those that ended.
        run.fail_if_all_failed(len(run.spec.dataset.sample_ids or []) * (run.spec.config.epochs or 1))
        return {}


def _check_skipped(log: Log, spec: EvalSpec) -> None:
    """Refuse a log of another model, and warn of one that the report will not join with this run."""
    earlier = log.header.eval
    if earlier.model != spec.model:
        raise InputError(f"skip: {log.path} is a log of another model, {earlier.model}, than {spec.model}.")
    differences = differences_from(log.header, spec, live_run().plan)
    differences += Address.logged(earlier, log.samples).differences(Address.running(spec, get_model()))
    if differences:
        logger.warning(
            f"skip: {log.path} and this run differ in {listing(differences)}, so the report will keep "
            "them apart, and neither will have all the rows. Stop now, unless you mean that."
        )
