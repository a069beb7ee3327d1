"""Leaves out the rows that earlier logs hold a result for: the graded and the refused."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from inspect_ai.log import EvalLog, EvalSampleSummary

from inspect_tasks.core.addresses import Address
from inspect_tasks.core.arguments import InputError, items
from inspect_tasks.core.paths import users_path
from inspect_tasks.core.secrets import with_public_urls
from inspect_tasks.data.rows import Data, comparable, describe
from inspect_tasks.data.samples import task_version
from inspect_tasks.logs.ours import kind_of_log, mrcr_record
from inspect_tasks.logs.reading import UnreadableLog, read_header, read_samples
from inspect_tasks.logs.standings import rulings_of


class SkippedLog(NamedTuple):
    """What can be checked of a log only when the run starts, and knows its own model and settings."""

    name: str
    header: EvalLog
    address: Address


def without_done(data: Data, skip: object) -> tuple[Data, list[SkippedLog]]:
    """The rows that are left, and the logs that hold the others."""
    conversations = {row.id: row.conversation for row in data.rows}
    done: set[str] = set()
    logs = []
    for name in (str(item).strip() for item in items(skip)):
        header, samples = _read(name)
        origin = mrcr_record(header.eval)["data"]
        changed = any(_has_other_conversation(sample, conversations) for sample in samples)
        if changed or comparable(origin) != comparable(data.origin):
            raise InputError(
                f"skip: {name} ran on other data, {describe(origin)}, than this run's, {data.name}."
            )
        if header.eval.task_version != task_version(data):
            raise InputError(f"skip: {name} was graded by version {header.eval.task_version} of the task.")
        ruled = zip(samples, rulings_of(samples), strict=True)
        results = Counter(str(sample.id) for sample, ruling in ruled if ruling.is_result)
        epochs = header.eval.config.epochs or 1
        done |= {id for id, count in results.items() if count >= epochs}
        logs.append(SkippedLog(with_public_urls(name), header, Address.logged(header.eval, samples)))
    rows = [row for row in data.rows if row.id not in done]
    if not rows:
        raise InputError(f"skip leaves nothing to run: its logs hold all {len(data.rows):,} selected rows.")
    return replace(data, rows=rows), logs


def _has_other_conversation(sample: EvalSampleSummary, conversations: dict[str, str]) -> bool:
    """Whether a selected row has a logged sample's id, but not its conversation."""
    id = str(sample.id)
    logged = sample.metadata["conversation"]
    return id in conversations and conversations[id] != logged


def _read(name: str) -> tuple[EvalLog, list[EvalSampleSummary]]:
    """The header and the samples' summaries of a log, which must be one of MRCR."""
    location = name if "://" in name else str(users_path(name))
    try:
        header = read_header(location)
        if kind_of_log(header.eval) != "mrcr":
            raise InputError(f"skip: {name} is a log of {header.eval.task}, not of MRCR.")
        return header, read_samples(header)
    except UnreadableLog as error:
        raise InputError(f"skip needs log files, and {name} cannot be read as one: {error}") from None
