"""A retry's run: each selected sample with its attempts, or else as a row that is missing."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from inspect_tasks.inputs.secrets import without_secrets
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.names import INCORRECT
from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.retry_records import BaseRecord, History
from inspect_tasks.logs.retry_rows import Retried, RetryRows
from inspect_tasks.logs.run_settings import RunSettings, mrcr_settings, retry_role, role_settings
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.mrcr_data.origins import comparable
from inspect_tasks.results.run import Run


class RetryRun(Run):
    @property
    def has_tools(self) -> bool:
        return any(history.tools for history in self.histories)

    @property
    def own_settings(self) -> RunSettings:
        loop = self.loop
        if loop is None:
            return {}
        role = retry_role(self.header.eval) if self._has_a_stand_in else None
        return {
            **(role_settings(role) if role else {}),
            "mode": loop.mode,
            "max_attempts": loop.max_attempts,
            "accept_threshold": loop.accept_threshold,
            "solved": loop.solved_if,
            "retry_penalty": loop.retry_penalty,
            "score_key": loop.score_key,
            "feedback": None if loop.feedback == INCORRECT else loop.feedback,
            "feedback_from": loop.feedback_from,
            "verifier": loop.verifier,
            "stop_early": None if loop.stop_early else False,
        }

    @cached_property
    def basis(self) -> dict[str, Any]:
        spec = self.header.eval
        base, mrcr = BaseRecord.of(self.header), RunRecord.of(spec)
        data: object
        if mrcr:
            data = json.dumps(comparable(mrcr.data), sort_keys=True)
        else:
            data = (
                without_secrets({**(spec.task_args_passed.get("base_kwargs") or {}), **self._passed_on})
                or None
            )
        return {
            "task": spec.task,
            "version": spec.task_version,
            "base": base.base if base else None,
            "scorers": base.scorers if base else None,
            "data": data,
            "score_key": self.settings.get("score_key"),
            "solved": self.settings.get("solved") or self.settings.get("accept_threshold"),
        }

    def worths(self, log: Log) -> list[int]:
        return [int(sample.is_finished) for sample in log.samples]

    @cached_property
    def rows(self) -> RetryRows:
        return self.rows_of(self.samples, {id: self.epochs_of(id) for id in self.selected_ids})

    def rows_of(self, samples: Sequence[LoggedSample], epochs: Mapping[str, int]) -> RetryRows:
        """The rows that some of its samples make, with how often each was meant to run."""
        refusals_are_0 = mrcr_settings(self.header.eval)["on_overflow"] == "zero"
        return RetryRows(samples, self.statuses, epochs, refusals_are_0)

    @property
    def retried(self) -> list[Retried]:
        return self.rows.retried

    @property
    def histories(self) -> list[History]:
        return [each.history for each in self.retried]

    @property
    def loop(self) -> History | None:
        """Any sample's history, for the settings that all have."""
        return self.retried[0].history if self.retried else None

    @property
    def models(self) -> list[str]:
        """The evaluated model, and then the one that makes its later attempts, if it has a stand-in."""
        second = self.settings.get("retry_model")
        return [self.model, str(second)] if second else [self.model]

    @property
    def _has_a_stand_in(self) -> bool:
        """Whether a role `retry` would take later attempts. In a log with no usage by model, none did."""
        loop = self.loop
        return loop is not None and loop.max_attempts > 1 and loop.attempts[0].usage is not None
