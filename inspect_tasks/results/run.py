"""What runs of both tasks have: their samples, the rows that they selected, their settings and cost."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from inspect_ai.log import EvalLog, EvalSpec
from pydantic import JsonValue

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.inputs.secrets import without_secrets
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.retry_records import BaseRecord
from inspect_tasks.logs.run_settings import (
    LIMITS,
    Address,
    RunSettings,
    connections_of,
    settings_of,
    users_metadata,
)
from inspect_tasks.logs.samples import LoggedSample, usage_of
from inspect_tasks.logs.statuses import STATUSES, SampleStatus, statuses_of
from inspect_tasks.mrcr_data.every_needle import is_published
from inspect_tasks.mrcr_data.origins import describe
from inspect_tasks.results.costs import Costs, costs_of

_SELECTING_ARGUMENTS = (
    *("split", "needles", "bins", "max_context", "per_bin", "num_examples", "every_needle"),
    *("threshold", "against", "skip", "base_kwargs"),
)
_SELECTING_OPTIONS = ("limit", "sample_id", "sample_shuffle")


class Repeat(NamedTuple):
    """One pass over a run's rows: an epoch of its logs that have one seed."""

    seed: int | None
    epoch: int
    ids: set[str]
    """The rows that it was meant to run: not those that its task's early stopping skipped."""
    samples: list[LoggedSample]


@dataclass(frozen=True, eq=False)
class Run(ABC):
    parts: Sequence[Log]
    """Its logs, oldest first. `skip` or `--combine` gives several."""
    published_only: bool = False
    """Whether it leaves out the further questions of `every_needle`."""

    @property
    @abstractmethod
    def has_tools(self) -> bool: ...

    @property
    @abstractmethod
    def own_settings(self) -> RunSettings:
        """The settings that only its task has."""

    @property
    @abstractmethod
    def basis(self) -> dict[str, JsonValue]:
        """What must be equal for two runs to be compared, by name."""

    @abstractmethod
    def worths(self, log: Log) -> list[int]:
        """A number for each sample of one of its logs, which is higher where it says more about the model."""

    @property
    def header(self) -> EvalLog:
        return self.parts[-1].header

    @property
    def model(self) -> str:
        return self.header.eval.model

    @property
    def began(self) -> str:
        """Its first log's day and time, to the second."""
        return self.parts[0].header.eval.created[:19].replace("T", " ")

    @property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(tag for part in self.parts for tag in part.header.tags or []))

    @property
    def metadata(self) -> dict[str, JsonValue]:
        return {name: value for part in self.parts for name, value in users_metadata(part.header).items()}

    @cached_property
    def samples(self) -> list[LoggedSample]:
        return [sample for sample in self._joined_samples.values() if self._has(sample.id)]

    @cached_property
    def statuses(self) -> list[SampleStatus]:
        """The status of each sample, if they are MRCR's. A fault that shows in one log holds in the run."""
        if RunRecord.of(self.header.eval) is None:
            return []
        in_its_log = {each.sample: each for part in self.parts for each in part.statuses}
        statuses = []
        joined = list(self._joined_samples.values())
        for here in statuses_of(joined) if len(self.parts) > 1 else in_its_log.values():
            there = in_its_log[here.sample]
            status = max(here.status, there.status, key=STATUSES.index)
            statuses.append(SampleStatus(here.sample, status, here.warnings | there.warnings))
        return [each for each in statuses if self._has(each.sample.id)]

    @cached_property
    def selected_ids(self) -> set[str]:
        """The rows that the run set out to score, `--limit` applied, whether or not they ran."""
        return set(self._times_planned)

    def epochs_of(self, id: str) -> int:
        """How often a row was meant to run."""
        return self._times_planned[id]

    @cached_property
    def repeats(self) -> list[Repeat]:
        samples: defaultdict[object, list[LoggedSample]] = defaultdict(list)
        for (seed, _, epoch), sample in self._joined_samples.items():
            samples[seed, epoch] += [sample] if self._has(sample.id) else []
        repeats = []
        for seed in dict.fromkeys(part.seed for part in self.parts):
            logs = [part for part in self.parts if part.seed == seed]
            planned = {id for log in logs for id in log.planned_ids if self._has(id)}
            stops = [stop for log in logs for stop in log.early_stops]
            for epoch in range(1, (self.header.eval.config.epochs or 1) + 1):
                own = samples[seed, epoch]
                skipped = {str(stop.id) for stop in stops if stop.epoch == epoch} - {each.id for each in own}
                repeats.append(Repeat(seed, epoch, planned - skipped, own))
        return repeats

    @cached_property
    def unfinished_ids(self) -> set[str]:
        """The rows that failed or never ran, in any epoch."""
        finished = Counter(sample.id for sample in self.samples if sample.is_finished)
        return {id for id in self.selected_ids - self.ids_elsewhere if finished[id] < self.epochs_of(id)}

    @cached_property
    def ids_elsewhere(self) -> set[str]:
        """The rows that `skip` left out, and whose logs it lacks."""
        skipped = {id for part in self.parts for id in part.skipped_ids if self._has(id)}
        return skipped - {sample.id for sample in self.samples}

    @property
    def lacks_a_log(self) -> bool:
        """Whether it lacks a log that its `skip` named. Older logs do not list the rows that they skipped."""
        all_skip = all(part.header.eval.task_args_passed.get("skip") for part in self.parts)
        return bool(self.ids_elsewhere) or (all_skip and not any(part.skipped_ids for part in self.parts))

    @property
    def is_partial(self) -> bool:
        """Whether it is unfinished, or `--limit`, `--sample-id` or `skip` left out selected rows."""
        lacks_rows = self.unfinished_ids or self.rows_before_limit or self.lacks_a_log
        return self.header.status != "success" or bool(lacks_rows)

    @property
    def rows_before_limit(self) -> int | None:
        """How many rows the task selected, if `--limit` or `--sample-id` left some of them out."""
        specs = [part.header.eval for part in self.parts]
        most = max((part.header.eval.dataset.samples or 0) + len(part.skipped_ids) for part in self.parts)
        return most if any(map(is_a_range, specs)) and len(self._planned_ids) < most else None

    @property
    def errors(self) -> int:
        return sum(sample.summary.error is not None for sample in self.samples)

    @property
    def replaced_rows(self) -> int:
        """How many rows more than one of its logs holds, with one seed."""
        holders = Counter((part.seed, id) for part in self.parts for id in part.ids)
        return sum(count > 1 for count in holders.values())

    @cached_property
    def address(self) -> Address:
        return Address.logged([part.header.eval for part in self.parts], self.samples)

    @property
    def connections(self) -> str:
        """How many requests it could have at its server at once, in words. Its logs may differ."""
        return " or ".join(dict.fromkeys(connections_of(part.header) for part in self.parts))

    @cached_property
    def answered_by(self) -> list[str]:
        """The models that the replies of MRCR name."""
        return sorted({sample.outcome.model for sample in self.samples if sample.outcome.model})

    @cached_property
    def fingerprints(self) -> list[str]:
        """The values of `system_fingerprint` in those replies, by which a server names its build."""
        return sorted({each.outcome.fingerprint for each in self.samples if each.outcome.fingerprint})

    @cached_property
    def settings(self) -> RunSettings:
        settings = settings_of(self.header.eval, self.header.plan, self.own_settings)
        # A limit that the user did not set is in each request, and not in the log's header.
        limits: list[Any] = sorted(
            {each.outcome.max_tokens for each in self.samples if each.outcome.max_tokens}
        )
        changes = [change for update in self.header.config_updates or [] for change in update.changes]
        if changed := [each.name for each in changes if each.name in LIMITS]:
            settings["changed_during_the_run"] = listing(dict.fromkeys(changed))
        if len(seeds := dict.fromkeys(part.seed for part in self.parts)) > 1:
            settings["seed"] = list(seeds)
        if limits:
            settings["max_tokens"] = limits[0] if len(limits) == 1 else limits
        return settings

    @property
    def selection(self) -> dict[str, JsonValue]:
        """The arguments and options that chose its rows, or the number of logs that it was joined from."""
        if len(self.parts) > 1:
            replaced = {"rows replaced": self.replaced_rows} if self.replaced_rows else {}
            return {"logs combined": len(self.parts), **replaced}
        spec = self.header.eval
        selection = {name: spec.task_args_passed.get(name) for name in _SELECTING_ARGUMENTS}
        selection |= self._passed_on
        selection |= {name: getattr(spec.config, name) for name in _SELECTING_OPTIONS}
        return without_secrets({name: value for name, value in selection.items() if value is not None})

    @property
    def data(self) -> str:
        """What it ran on, in words: a retry's base, and then MRCR's source or the dataset's name."""
        spec = self.header.eval
        names = []
        if base := BaseRecord.of(self.header):
            names.append(f"{base.base} version {base.base_version}")
        if mrcr := RunRecord.of(spec):
            names.append(describe(mrcr.data) + (", lengths estimated" if "lengths" in mrcr.data else ""))
        elif spec.dataset.name:
            names.append(spec.dataset.name)
        return ": ".join(names) or spec.task

    @cached_property
    def usage(self) -> dict[str, int | None]:
        return usage_of([sample for part in self.parts for sample in part.samples if self._has(sample.id)])

    @cached_property
    def costs(self) -> Costs:
        return Costs(to_make=None, paid=None) if self.published_only else costs_of(self.parts)

    @property
    def _passed_on(self) -> dict[str, Any]:
        """The arguments that a retry passed on to its base, apart from those in `base_kwargs`."""
        base = BaseRecord.of(self.header)
        return {name: self.header.eval.task_args_passed.get(name) for name in base.passed_on} if base else {}

    @cached_property
    def _joined_samples(self) -> dict[tuple[int | None, str, int], LoggedSample]:
        """By seed, id and epoch. Each is from the later log, unless only the earlier has a result for it."""
        samples = {}
        worths: dict[object, int] = {}
        for log in self.parts:
            for sample, worth in zip(log.samples, self.worths(log), strict=True):
                key = log.seed, sample.id, sample.summary.epoch
                if worth >= worths.get(key, 0):
                    samples[key] = sample
                    worths[key] = worth
        return samples

    @cached_property
    def _times_planned(self) -> Counter[str]:
        return Counter(id for repeat in self.repeats for id in repeat.ids)

    @cached_property
    def _planned_ids(self) -> set[str]:
        return {id for part in self.parts for id in part.planned_ids}

    def _has(self, id: str) -> bool:
        return not self.published_only or is_published(id)


def is_a_range(spec: EvalSpec) -> bool:
    """Whether a log ran under `--limit` or `--sample-id`."""
    return spec.config.limit is not None or spec.config.sample_id is not None
