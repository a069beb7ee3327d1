"""Checks on a whole run: that it suits its skipped logs and recorded responses, and that not all failed.

A task's `fail_on_error` count is set before `--limit` and `--sample-id` apply, so a short run may never reach
it. An early-stopping manager is the one public object that hears of a task's end before its status is set.
"""

import sys
from collections.abc import Callable, Sequence

from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import get_model
from inspect_ai.scorer import SampleScore
from pydantic import JsonValue

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.run_settings import differences_from
from inspect_tasks.mrcr_data.rows import Row
from inspect_tasks.mrcr_models.recorded import Recorded
from inspect_tasks.mrcr_run.live_run import live_run
from inspect_tasks.stats.scores import MOST_UNKNOWN


class RunChecks:
    """An `EarlyStopping` that stops no sample."""

    def __init__(self, rows: Sequence[Row], skipped: Sequence[Log], whole_run: Callable[[str], str]) -> None:
        """`whole_run` describes the run that a log, given by its location, makes with the skipped ones."""
        self._whole_run = whole_run
        self._rows = rows
        self._skipped = skipped

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        run = live_run()
        for log in self._skipped:
            _check_skipped(log, task)
        if self._skipped:
            run.until_task_ends.callback(lambda: print(self._whole_run(run.location), file=sys.stderr))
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
        planned = len(run.spec.dataset.sample_ids or []) * (run.spec.config.epochs or 1)
        run.fail_if_all_failed(planned)
        failed = sum(not sample.is_finished for sample in run.ended)
        # An eval set runs a task again only if its log ends in an error.
        if (
            run.spec.eval_set_id
            and run.spec.config.fail_on_error is not False
            and failed > MOST_UNKNOWN * planned
        ):
            raise RuntimeError(
                f"{failed:,} of {planned:,} samples failed, which leaves the run with no mean."
            )
        return {}


def _check_skipped(log: Log, spec: EvalSpec) -> None:
    """Refuse a log that could never be joined with this run."""
    earlier = log.header.eval
    if earlier.model != spec.model:
        raise InputError(f"skip: {log.path} is a log of another model, {earlier.model}, than {spec.model}.")
    if differences := differences_from(log.header, spec, live_run().plan):
        raise InputError(
            f"skip: {log.path} and this run differ in {listing(differences)}, so they could never be one "
            "run. Give this run that log's settings, or leave out skip. For more epochs, first complete the "
            "log's run, then run again with another --seed, and report on all the logs with --combine."
        )
