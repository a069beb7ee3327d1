"""Reads a baseline or a candidate, each of which must be just one MRCR run."""

from collections.abc import Iterable
from itertools import combinations
from pathlib import PurePath
from typing import NamedTuple

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.inputs.paths import users_directory
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.mrcr_rows import MrcrRow
from inspect_tasks.logs.reading import Log
from inspect_tasks.mrcr_data.rows import digest
from inspect_tasks.regression.findings import PairedRow
from inspect_tasks.results.combining import runs_of
from inspect_tasks.results.finding import read_logs
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.run import is_a_range
from inspect_tasks.results.warnings import RunWarning, mrcr_warnings
from inspect_tasks.stats.scores import RowScore, row_difference

COMPLETE_THE_RUN = (
    "To complete the run, add -T skip=LOG to the gate's command, where LOG is the gate's log. That runs only "
    "the other rows. Then give the folder that holds both logs."
)


class Contender(NamedTuple):
    """The baseline or the candidate."""

    role: str
    run: MrcrRun
    warnings: list[RunWarning]
    notes: list[str]
    """A line on each of its logs that was superseded or combined."""


class Pair(NamedTuple):
    baseline: MrcrRow
    candidate: MrcrRow

    @property
    def difference(self) -> RowScore:
        """The candidate's score minus the baseline's."""
        return row_difference(self.candidate.ratio, self.baseline.ratio)

    @property
    def as_bounds(self) -> PairedRow:
        before, after = self
        scores = before.ratio.bounds, after.ratio.bounds
        return PairedRow(
            before.id, before.cell.bin, before.group, *scores, before.is_refused, after.is_refused
        )


def pairs_of(baselines_rows: Iterable[MrcrRow], candidate: MrcrRun) -> list[Pair]:
    """Each of a baseline's rows with the candidate's, which is missing if that did not select it."""
    after = {row.id: row for row in candidate.rows}
    return [Pair(row, after.get(row.id) or row.as_missing) for row in baselines_rows]


def compared(pairs: Iterable[Pair]) -> list[Pair]:
    """The pairs that count in a difference: all but those that both runs refused."""
    return [each for each in pairs if each.as_bounds.is_compared]


def digest_of(rows: Iterable[MrcrRow]) -> str:
    """A hash of what a baseline's rows may score. It stays the same where their log is moved or converted."""
    return digest(*sorted(f"{row.id} {tuple(row.ratio.bounds)} {row.is_refused}" for row in rows))[:12]


def read_contender(role: str, place: str) -> Contender:
    """Read a log, or a folder that holds the parts of one run.

    Anything else in a folder is an error, as an older log could stand in for the one that is meant.
    """
    logs, skipped = read_logs([place])
    if role == "baseline":
        # A gate's log may lie in the folder that it runs against.
        logs = [log for log in logs if not _ran_against(log, place)] or logs
    runs, joined = runs_of(logs, combined=True)
    notes = [each.note for each in skipped] + joined
    if len(runs) != 1:
        causes = " ".join([*(f"{run.parts[-1].path} ({run.model})." for run in runs), *notes])
        raise InputError(f"The {role} must be one MRCR run, and {place} holds {len(runs)}. {causes}")
    (run,) = runs
    remedy = "Give one log, or a folder that holds only the parts of one run."
    if others := [f"{PurePath(each.log).name}: {each.reason}." for each in skipped if not each.is_superseded]:
        raise InputError(f"The {role}, {place}, holds more than its run. {' '.join(others)} {remedy}")
    for first, second in combinations(run.parts, 2):
        if first.seed == second.seed and not (first.is_linked_to(second) or _are_shards(first, second)):
            raise InputError(
                f"The {role}, {place}, holds {first.name} and {second.name}, which are two runs: they are "
                f"not shards or repeats with other seeds, and neither "
                f"was made from the other by skip or eval-retry. {remedy}"
            )
    if not isinstance(run, MrcrRun):
        raise InputError(f"The {role}, {place}, is a retry. Compare retries with inspect-tasks report.")
    if run.search:
        raise InputError(
            f"The {role}, {place}, is a search, whose scores chose its rows. Run the other rows with "
            "-T skip=LOG, and give the folder that holds both logs."
        )
    if run.gate and role == "baseline":
        raise InputError(f"The baseline, {place}, is a gate that stopped early. {COMPLETE_THE_RUN}")
    # That a gate's means are biased is the report's concern: its verdict allows for that.
    return Contender(role, run, [each for each in mrcr_warnings(run) if each.kind != "gate"], notes)


def _ran_against(log: Log, place: str) -> bool:
    against = log.header.eval.task_args_passed.get("against")
    folder = users_directory()
    return against is not None and (folder / str(against)).resolve() == (folder / place).resolve()


def _are_shards(first: Log, second: Log) -> bool:
    """Whether two logs ran different ranges of one selection."""
    a, b = first.header.eval, second.header.eval
    of_one_selection = RunRecord.of(a) == RunRecord.of(b)
    return is_a_range(a) and is_a_range(b) and of_one_selection and not first.planned_ids & second.planned_ids
