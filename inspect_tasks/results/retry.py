"""A retry's run: each selected sample with its attempts, or else as a row that is missing."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from inspect_tasks.inputs.secrets import without_secrets
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.names import INCORRECT
from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.retry_records import BaseRecord, History
from inspect_tasks.logs.run_settings import RunSettings, mrcr_settings, retry_role, role_settings
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.logs.statuses import REFUSALS
from inspect_tasks.mrcr_data.origins import comparable
from inspect_tasks.results.run import Run
from inspect_tasks.stats.scores import ANY_SCORE, RowScore, exactly, mean_of_bounds


class Retried(NamedTuple):
    """A sample, and the record of its attempts."""

    sample: LoggedSample
    history: History

    @property
    def is_graded(self) -> bool:
        return self.history.attempts[0].score is not None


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
            "accept_threshold": self.settings.get("accept_threshold"),
        }

    def worths(self, log: Log) -> list[int]:
        return [int(sample.is_finished) for sample in log.samples]

    @cached_property
    def retried(self) -> list[Retried]:
        """The samples that have a record of attempts. A refusal with no score is 0, unless the user chose."""
        doubtful = {each.sample for each in self.statuses if each.status == "doubtful"}
        refusals_are_0 = mrcr_settings(self.header.eval)["on_overflow"] == "zero"
        retried = []
        for sample in self.samples:
            if history := sample.history:
                if refusals_are_0 and history.stop in REFUSALS and history.attempts[0].score is None:
                    history.attempts[0].score = 0.0
                if sample in doubtful and not history.attempts[-1].doubtful:
                    # The loop did not see this doubt, so it cannot tell which attempts it touches.
                    for attempt in history.attempts:
                        attempt.doubtful = True
                retried.append(Retried(sample, history))
        return retried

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

    def measured(
        self,
        measure: Callable[[History], float | None],
        by: int,
        in_doubt: Callable[[History], bool] = lambda _: False,
    ) -> list[RowScore]:
        """Each row's mean over its epochs of a measure that is taken after `by` attempts."""
        rows = []
        for row, graded, missing in self._rows:
            values = [float(measure(each.history) or 0) for each in graded]
            bounds = [ANY_SCORE] * missing
            for (_, history), value in zip(graded, values, strict=True):
                bounds.append(exactly(value) if history.is_known(by) and not in_doubt(history) else ANY_SCORE)
            rows.append(row._replace(value=fmean(values) if values else None, bounds=mean_of_bounds(bounds)))
        return rows

    @cached_property
    def _rows(self) -> list[tuple[RowScore, list[Retried], int]]:
        """Each row with its graded epochs, and how many others failed, could not be graded or never ran.

        A refusal that is still unscored is neither, as the user has chosen to leave it out.
        """
        graded = defaultdict(list)
        for each in self.retried:
            if each.is_graded:
                graded[each.sample.id].append(each)
        settled = Counter(
            each.sample.id for each in self.retried if each.is_graded or each.history.stop in REFUSALS
        )
        groups = {sample.id: self._group_of(sample) for sample in self.samples}
        rows = []
        for id in dict.fromkeys([*graded, *sorted(self.selected_ids)]):
            missing = max(self.epochs_of(id) - settled[id], 0)
            # A sample with no grade names no grader, so it may be paired with any of its id.
            fingerprint = graded[id][0].sample.fingerprint() if graded[id] else None
            if graded[id] or missing:
                rows.append((RowScore(id, groups.get(id, id), fingerprint), graded[id], missing))
        return rows

    def _group_of(self, sample: LoggedSample) -> str:
        history = sample.history or self.loop
        if history and history.cluster_key:
            group = sample.summary.metadata.get(history.cluster_key)
        else:
            group = sample.row.group if sample.is_mrcr else None
        return sample.id if group is None else str(group)
