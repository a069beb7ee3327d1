"""Finds the logs in some files and folders, and leaves out those that cannot be used or are superseded."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path, PurePath
from typing import NamedTuple

from inspect_ai.log import EvalLog, list_eval_logs

from inspect_tasks.inputs.secrets import public_url, with_public_urls
from inspect_tasks.logs.reading import Log, UnreadableLog, inspect_reading, read_header, read_log, task_of

_SUPERSEDED = "superseded by"


class Skipped(NamedTuple):
    log: str
    reason: str

    @property
    def note(self) -> str:
        return f"Skipped {self.log}: {self.reason}."

    @property
    def is_superseded(self) -> bool:
        return self.reason.startswith(_SUPERSEDED)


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
        successor = next((log for log in logs if _supersedes(log.header, header)), None)
        if task_of(header.eval) is None:
            skipped.append(Skipped(path, f"its task, {header.eval.task}, is not MRCR or a retry"))
        elif successor:
            skipped.append(Skipped(path, f"{_SUPERSEDED} {successor.name}"))
        else:
            try:
                logs.append(read_log(path, header))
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
    return min((sample.summary.started_at or "" for sample in log.samples), default="")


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
