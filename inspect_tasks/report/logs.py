"""Finding the logs to report on, and reading them through Inspect's API."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from inspect_ai.log import (
    EvalLog,
    EvalSampleSummary,
    list_eval_logs,
    read_eval_log,
    read_eval_log_sample_summaries,
    read_eval_log_samples_by_id,
)

Kind = Literal["mrcr", "retry"]

_BULK = {"messages", "events", "events_data", "attachments", "store", "timelines"}


class Skipped(NamedTuple):
    log: str
    reason: str


@dataclass(frozen=True)
class Log:
    kind: Kind
    header: EvalLog
    samples: list[EvalSampleSummary]
    joined: Sequence["Log"] = ()
    """The logs that `--combine` made this one of. The header is the last one's."""

    @property
    def parts(self) -> Sequence["Log"]:
        return self.joined or [self]

    @property
    def metadata(self) -> dict[str, Any]:
        return self.header.eval.metadata or {}


def read_logs(places: Sequence[str]) -> tuple[list[Log], list[Skipped]]:
    """The usable logs in these files and folders, oldest first, and the reason for each that is not."""
    skipped: list[Skipped] = []
    headers = []
    for location in dict.fromkeys(_locations(places, skipped)):
        try:
            headers.append(read_eval_log(location, header_only=True))
        except Exception as error:
            skipped.append(_unreadable(location, error))

    logs: list[Log] = []
    # The best of a run's logs comes first, so that a corrupt one hides no other.
    for header in sorted(headers, key=_precedence, reverse=True):
        kind = _kind(header)
        successor = next((log.header for log in logs if _supersedes(log.header, header)), None)
        if kind is None:
            skipped.append(Skipped(header.location, f"its task, {header.eval.task}, is not MRCR or a retry"))
        elif successor:
            skipped.append(Skipped(header.location, f"superseded by {PurePath(successor.location).name}"))
        else:
            try:
                logs.append(Log(kind, header, _samples(header, kind)))
            except Exception as error:
                skipped.append(_unreadable(header.location, error))
    return sorted(logs, key=lambda log: (_created(log.header), log.header.eval.model, _began(log))), skipped


def _locations(places: Sequence[str], skipped: list[Skipped]) -> Iterator[str]:
    for place in places:
        try:
            found = [place] if place.endswith((".eval", ".json")) else [i.name for i in list_eval_logs(place)]
        except Exception as error:
            skipped.append(_unreadable(place, error))
            continue
        if not found:
            skipped.append(Skipped(place, "it is not a log, nor a folder that holds one"))
        yield from (location.removeprefix("file://") for location in found)


def _unreadable(location: str, error: Exception) -> Skipped:
    cause = str(error).strip().partition("\n")[0][:200]
    return Skipped(location, f"it cannot be read ({type(error).__name__}: {cause})")


def _kind(header: EvalLog) -> Kind | None:
    scorers = {scorer.name for scorer in header.eval.scorers or []}
    if "retry_reward" in scorers:
        return "retry"
    return "mrcr" if "mrcr" in (header.eval.metadata or {}) and "ratio" in scorers else None


def _created(header: EvalLog) -> datetime:
    return datetime.fromisoformat(header.eval.created)


def _began(log: Log) -> str:
    """A header's time has whole seconds, and a sample's has fractions."""
    return min((sample.started_at or "" for sample in log.samples), default="")


def _precedence(header: EvalLog) -> tuple[bool, datetime, bool, bool, str]:
    """Merged before its shards, a retry before what it retried, finished before unfinished."""
    finished, stopped = header.status == "success", header.status != "started"
    return header.eval.shards is not None, _created(header), finished, stopped, PurePath(header.location).stem


def _supersedes(later: EvalLog, earlier: EvalLog) -> bool:
    if later.eval.task_id == earlier.eval.task_id:
        return True
    # A shard's earlier tries lie in its folder, which lies beside the merged log and has its name.
    shard_of = PurePath(earlier.location).parent.parent.name.removesuffix(".shards")
    ledger = later.eval.shards.ledger if later.eval.shards else []
    merged = any(PurePath(entry.log).name == PurePath(earlier.location).name for entry in ledger)
    return merged or (bool(ledger) and shard_of == PurePath(later.location).stem)


def _samples(header: EvalLog, kind: Kind) -> list[EvalSampleSummary]:
    samples = read_eval_log_sample_summaries(header.location)
    if kind == "retry":
        # A summary drops the attempts when their answers are long.
        thinned = {(s.id, s.epoch): s for s in samples if isinstance(reward_metadata(s).get("attempts"), str)}
        for sample in read_eval_log_samples_by_id(header.location, thinned, exclude_fields=_BULK):
            thinned[sample.id, sample.epoch].scores = sample.scores
    return samples


def reward_metadata(sample: EvalSampleSummary) -> dict[str, Any]:
    score = (sample.scores or {}).get("retry_reward")
    return (score and score.metadata) or {}


def outcome_metadata(sample: EvalSampleSummary) -> dict[str, Any]:
    score = (sample.scores or {}).get("outcome")
    return (score and score.metadata) or {}


def score_of(scorer: str, sample: EvalSampleSummary) -> Any:
    score = (sample.scores or {}).get(scorer)
    return score and score.value
