"""The baseline that `against` names, and its rows for a candidate to run."""

import os
from dataclasses import replace
from typing import Any

from inspect_tasks.inputs.arguments import InputError, as_integer, flag, path_text
from inspect_tasks.inputs.paths import users_path
from inspect_tasks.mrcr_data.every_needle import is_published
from inspect_tasks.mrcr_data.files.downloading import Approve
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.origins import comparable, source_of
from inspect_tasks.mrcr_data.rows import Data
from inspect_tasks.mrcr_data.selection import Available, Filters
from inspect_tasks.mrcr_data.sources.deepmind import UPTO_128K, without_upto_128k
from inspect_tasks.mrcr_stopping.live_gate import Baseline
from inspect_tasks.results.contenders import Pair, digest_of, read_contender
from inspect_tasks.results.mrcr import MrcrRun


def read_baseline(against: object) -> MrcrRun:
    place = path_text(against)
    return read_contender("baseline", place if "://" in place else os.fspath(users_path(place))).run


def rows_of(baseline: MrcrRun, asked: DataRequest, approve: Approve | None = None) -> Data:
    """The baseline's rows, as far as the user's own arguments leave them."""
    data = _request(baseline, asked).load(approve)
    logged = {sample.id: sample.row.conversation for sample in baseline.samples}
    changed = any(logged.get(row.id, row.conversation) != row.conversation for row in data.rows)
    if changed or comparable(data.origin) != comparable(baseline.origin):
        raise InputError(
            f"against: the baseline ran on other data, {baseline.data}, than this run's, {data.name}. Leave "
            "out the arguments that choose the data, unless source must say where its file now is."
        )
    if (version := baseline.basis["version"]) != data.task_version:
        raise InputError(f"against: the baseline was graded by version {version} of the task. Run it again.")
    rows = [row for row in data.rows if row.id in baseline.selected_ids]
    if not rows:
        raise InputError("against: the baseline has none of the rows that the other arguments select.")
    return replace(data, rows=rows)


def for_a_gate(baseline: MrcrRun, place: str, data: Data) -> Baseline:
    ids = {row.id for row in data.rows}
    rows = [row for row in baseline.rows if row.id in ids]
    paired = [Pair(row, row.as_missing).as_bounds for row in rows]
    return Baseline(place, baseline.header, paired, {row.id: row.status for row in rows}, digest_of(rows))


def _request(baseline: MrcrRun, asked: DataRequest) -> DataRequest:
    """A request that holds the baseline's rows. Where the user has left an argument out, it is the log's."""
    if flag("every_needle", asked.every_needle) and not baseline.has_further_questions:
        raise InputError("against: the baseline has no further questions, so leave out every_needle.")
    origin, passed = baseline.origin, baseline.header.eval.task_args_passed
    logged: dict[str, Any] = {
        "source": passed.get("source", origin["name"]) if source_of(origin).is_a_path else origin["source"],
        "split": passed.get("split"),
        **{name: origin.get(name) for name in ("revision", "seed", "deal")},
    }
    left_out = {
        name: value
        for name, value in logged.items()
        if value is not None and getattr(asked, name) == getattr(DataRequest, name)
    }
    filters = _filters(baseline, asked.filters)
    return replace(asked, **left_out, filters=filters, every_needle=baseline.has_further_questions)


def _filters(baseline: MrcrRun, asked: Filters) -> Filters:
    """The user's filters, within the baseline's needle counts and bins."""
    cells = baseline.cells
    available = Available(sorted({cell.needles for cell in cells}), sorted({cell.bin for cell in cells}))
    plain_bins = without_upto_128k(asked)
    selection = plain_bins.resolve(available)
    file = [UPTO_128K] if "file" in baseline.origin or asked != plain_bins else []
    per_bin = selection.per_bin or _logged_limit(baseline, "per_bin")
    if per_bin is None and source_of(baseline.origin).is_generated:
        # This source makes only as many rows as it is asked for, and a task made from MRCR logs no per_bin.
        per_bin = max(sum(map(is_published, ids)) for ids in baseline.listed_cells.values())
    return Filters(
        needles=selection.needles,
        bins=file + [bin.label for bin in selection.bins],
        per_bin=per_bin,
        num_examples=selection.num_examples or _logged_limit(baseline, "num_examples") or -1,
    )


def _logged_limit(baseline: MrcrRun, name: str) -> int | None:
    """The most rows that an argument allowed in any of the baseline's logs; None if one had no such limit."""
    limits = [as_integer(part.header.eval.task_args_passed.get(name)) or 0 for part in baseline.parts]
    return max(limits) if min(limits) > 0 else None
