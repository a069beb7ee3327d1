"""Finding the logs to report on, and reading them through Inspect's API."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from inspect_ai.log import EvalLog, EvalSampleSummary, list_eval_logs, read_eval_log_samples_by_id
from inspect_ai.model import ModelOutput

from inspect_tasks.core.addresses import Address
from inspect_tasks.core.secrets import public_url, with_public_urls
from inspect_tasks.data.questions import is_published
from inspect_tasks.logs.older import BULK
from inspect_tasks.logs.ours import Kind, kind_of_log
from inspect_tasks.logs.reading import UnreadableLog, inspect_reading, read_header, read_samples
from inspect_tasks.logs.standings import STANDINGS, Ruling, logged_score, rulings_of

_SUPERSEDED = "superseded by"


class Skipped(NamedTuple):
    log: str
    reason: str

    @property
    def is_superseded(self) -> bool:
        return self.reason.startswith(_SUPERSEDED)


@dataclass(frozen=True)
class Log:
    kind: Kind
    path: str
    """As the user gave it, or its folder, and with no credentials. The header has the whole location."""
    header: EvalLog
    samples: list[EvalSampleSummary]
    joined: Sequence["Log"] = ()
    """The logs that `--combine` made this one of. The header is the last one's."""
    with_further_questions: "Log | None" = None
    """The whole log, if this one leaves out the further questions of `every_needle`."""

    @property
    def parts(self) -> Sequence["Log"]:
        """The logs that this one was joined from, or else this one alone."""
        return self.joined or [self]

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    @property
    def metadata(self) -> dict[str, Any]:
        return self.header.eval.metadata or {}

    def with_published_only(self) -> "Log":
        samples = [sample for sample in self.samples if is_published(str(sample.id))]
        return replace(self, samples=samples, with_further_questions=self)

    @cached_property
    def rulings(self) -> list[Ruling]:
        """The standing of each of MRCR's samples. A fault that shows in a log holds for any part or union."""
        found = dict(zip(map(id, self.samples), rulings_of(self.samples), strict=True))
        for other in [self.with_further_questions] if self.with_further_questions else self.joined:
            for sample, there in zip(other.samples, other.rulings, strict=True):
                if here := found.get(id(sample)):
                    standing = max(here.standing, there.standing, key=STANDINGS.index)
                    found[id(sample)] = Ruling(standing, here.warnings | there.warnings)
        return list(found.values())

    @cached_property
    def address(self) -> Address:
        return Address.logged(self.header.eval, self.samples)

    @property
    def ids(self) -> set[str]:
        """The rows that have a sample."""
        return {str(sample.id) for sample in self.samples}

    @property
    def graders(self) -> set[str | None]:
        """The graders of MRCR's scores. Only DeepMind's has a name, and not in release 0.1.0's logs."""
        scored = [sample for sample in self.samples if logged_score(sample) is not None]
        return {score_metadata("ratio", sample).get("grader") for sample in scored}

    @property
    def replaced_rows(self) -> int:
        """How many rows more than one of the joined logs holds."""
        holders = Counter(id for part in self.parts for id in part.ids)
        return sum(count > 1 for count in holders.values())


def read_logs(places: Sequence[str]) -> tuple[list[Log], list[Skipped]]:
    """The usable logs in these files and folders, oldest first, and the reason for each that is not."""
    skipped: list[Skipped] = []
    paths = dict(_locations(places, skipped))
    headers = []
    for location, path in paths.items():
        try:
            headers.append((path, read_header(location)))
        except UnreadableLog as error:
            skipped.append(_unreadable(path, location, error))

    logs: list[Log] = []
    # The best of a run's logs comes first, so that a corrupt one hides no other.
    for path, header in sorted(headers, key=lambda item: _precedence(item[1]), reverse=True):
        kind = kind_of_log(header.eval)
        successor = next((log for log in logs if _supersedes(log.header, header)), None)
        if kind is None:
            skipped.append(Skipped(path, f"its task, {header.eval.task}, is not MRCR or a retry"))
        elif successor:
            skipped.append(Skipped(path, f"{_SUPERSEDED} {successor.name}"))
        else:
            try:
                logs.append(Log(kind, path, header, read_samples(header)))
            except UnreadableLog as error:
                skipped.append(_unreadable(path, header.location, error))
    return _oldest_first(logs), skipped


def _oldest_first(logs: Sequence[Log]) -> list[Log]:
    """The logs in the order in which they began. Those that one command began together go by their model."""

    def order(log: Log) -> tuple[datetime, str, str, str]:
        together = [other for other in logs if other.header.eval.run_id == log.header.eval.run_id]
        return _created(log.header), min(map(_began, together)), log.header.eval.model, _began(log)

    return sorted(logs, key=order)


def _locations(places: Sequence[str], skipped: list[Skipped]) -> Iterator[tuple[str, str]]:
    """Each log in these files and folders: its whole location, and its path as the user would give it.

    A place that gives none is added to `skipped`.
    """
    for given in places:
        place = given.removeprefix("file://")
        is_remote = "://" in place
        try:
            with inspect_reading():
                is_file = place.partition("?")[0].endswith((".eval", ".json"))
                found = [place] if is_file else [info.name for info in list_eval_logs(place)]
        except UnreadableLog as error:
            skipped.append(_unreadable(with_public_urls(place), place, error))
            continue
        if not found:
            skipped.append(Skipped(with_public_urls(place), "it is not a log, nor a folder that holds one"))
        for location in found:
            if is_remote:
                yield location, public_url(location)
            else:
                whole = Path(location.removeprefix("file://")).expanduser().absolute()
                within = os.path.relpath(whole, Path(place).expanduser())
                yield os.path.normpath(whole), str(PurePath(place, within))


def _unreadable(path: str, location: str, error: UnreadableLog) -> Skipped:
    return Skipped(path, f"it cannot be read ({str(error).replace(location, path)})")


def _created(header: EvalLog) -> datetime:
    return datetime.fromisoformat(header.eval.created)


def _began(log: Log) -> str:
    """When the first sample started. A sample's time has fractions of a second, which a header's lacks."""
    return min((sample.started_at or "" for sample in log.samples), default="")


def _precedence(header: EvalLog) -> tuple[bool, datetime, bool, bool, str]:
    """A sort key that is highest for the best of a run's logs.

    A merged log beats its shards, a later try beats an earlier, and a finished log beats an unfinished.
    """
    merged = header.eval.shards is not None
    finished = header.status == "success"
    stopped = header.status != "started"
    return merged, _created(header), finished, stopped, PurePath(header.location).stem


def _supersedes(later: EvalLog, earlier: EvalLog) -> bool:
    """Whether `later` replaces `earlier`, as another try at its task or as the merged log of its shards."""
    if later.eval.task_id == earlier.eval.task_id:
        return True
    ledger = later.eval.shards.ledger if later.eval.shards else []
    if not ledger:
        return False
    path = PurePath(earlier.location)
    if any(PurePath(entry.log).name == path.name for entry in ledger):
        return True
    # A shard's earlier tries lie in its folder, which lies beside the merged log and has its name.
    return path.parent.parent.name.removesuffix(".shards") == PurePath(later.location).stem


def output_of(log: Log, sample: EvalSampleSummary) -> ModelOutput:
    """A sample's output, which its summary lacks. It is read from the file that holds the sample."""
    part = next(part for part in log.parts if any(each is sample for each in part.samples))
    key = (sample.id, sample.epoch)
    (whole,) = read_eval_log_samples_by_id(part.header.location, [key], exclude_fields=BULK)
    return whole.output


def reward_metadata(sample: EvalSampleSummary) -> dict[str, Any]:
    return score_metadata("retry_reward", sample)


def outcome_metadata(sample: EvalSampleSummary) -> dict[str, Any]:
    return score_metadata("outcome", sample)


def score_metadata(scorer: str, sample: EvalSampleSummary) -> dict[str, Any]:
    """The metadata of the score that this scorer gave a sample; empty if it gave none."""
    score = (sample.scores or {}).get(scorer)
    if score is None:
        return {}
    return score.metadata or {}


def score_of(scorer: str, sample: EvalSampleSummary) -> Any:
    """The value of the score that this scorer gave a sample; None if it gave none."""
    score = (sample.scores or {}).get(scorer)
    return None if score is None else score.value
