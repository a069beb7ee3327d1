"""Leaves out the rows that earlier logs hold a result for: the graded and the refused."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from inspect_tasks.inputs.arguments import InputError, items
from inspect_tasks.inputs.paths import users_path
from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.reading import Log, UnreadableLog, read_header, read_log, task_of
from inspect_tasks.mrcr_data.origins import comparable, describe
from inspect_tasks.mrcr_data.rows import Data, Row


class Skipped(NamedTuple):
    rows: Sequence[Row] = ()
    logs: Sequence[Log] = ()
    """Those that hold the rows."""


def without_done(data: Data, skip: object) -> tuple[Data, Skipped]:
    """The rows that are left, and the others."""
    logs = [_read(str(item).strip(), data) for item in items(skip)]
    done: set[str] = set()
    for log in logs:
        results = Counter(each.sample.id for each in log.statuses if each.is_result)
        epochs = log.header.eval.config.epochs or 1
        done |= {id for id, count in results.items() if count >= epochs}
    rows = [row for row in data.rows if row.id not in done]
    if not rows:
        raise InputError(f"skip leaves nothing to run: its logs hold all {len(data.rows):,} selected rows.")
    return replace(data, rows=rows), Skipped([row for row in data.rows if row.id in done], logs)


def _read(name: str, data: Data) -> Log:
    """Read a log, which must be one of MRCR on this data."""
    try:
        header = read_header(name if "://" in name else str(users_path(name)))
        record = RunRecord.of(header.eval)
        if record is None or task_of(header.eval) != "mrcr":
            raise InputError(f"skip: {name} is a log of {header.eval.task}, not of MRCR.")
        log = read_log(with_public_urls(name), header)
    except UnreadableLog as error:
        raise InputError(f"skip needs log files, and {name} cannot be read as one: {error}") from None
    logged = {sample.id: sample.row.conversation for sample in log.samples}
    changed = any(row.id in logged and logged[row.id] != row.conversation for row in data.rows)
    if changed or comparable(record.data) != comparable(data.origin):
        raise InputError(
            f"skip: {name} ran on other data, {describe(record.data)}, than this run's, {data.name}."
        )
    if header.eval.task_version != data.task_version:
        raise InputError(f"skip: {name} was graded by version {header.eval.task_version} of the task.")
    return log
