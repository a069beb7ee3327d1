"""Reads a log, or a folder whose logs are the parts of one run, for `inspect-tasks compare`."""

from itertools import combinations
from pathlib import PurePath

from inspect_tasks.core.arguments import InputError
from inspect_tasks.report.assembly import read_runs
from inspect_tasks.report.combining import Reported
from inspect_tasks.report.logs import Log
from inspect_tasks.report.selected import selected_ids

_ANY_THRESHOLD = 0.8


def read_one_run(role: str, place: str) -> tuple[Reported, list[str]]:
    """The run, and a line on each of its logs that was superseded or combined.

    Anything else in a folder is an error, as an older log could stand in for the one that is meant.
    """
    reported, skipped, notes = read_runs([place], _ANY_THRESHOLD, combined=True)
    if len(reported) != 1:
        found = [f"{each.log.path} ({each.run.fields['model']})." for each in reported]
        causes = " ".join([*found, *notes])
        raise InputError(f"The {role} must be one MRCR run, and {place} holds {len(reported)}. {causes}")
    remedy = "Give one log, or a folder that holds only the parts of one run."
    if others := [f"{PurePath(each.log).name}: {each.reason}." for each in skipped if not each.is_superseded]:
        raise InputError(f"The {role}, {place}, holds more than its run. {' '.join(others)} {remedy}")
    for first, second in combinations(reported[0].log.parts, 2):
        if not (_skips(first, second) or _skips(second, first) or _are_shards(first, second)):
            raise InputError(
                f"The {role}, {place}, holds {first.name} and {second.name}, which are two runs: they are "
                f"not shards, and neither was made from the other by skip or eval-retry. {remedy}"
            )
    return reported[0], notes


def _skips(later: Log, earlier: Log) -> bool:
    """Whether one log's `skip` names the other. Each try at a task has the task's id in its file's name."""
    named = str(later.header.eval.task_args_passed.get("skip", ""))
    return earlier.name in named or earlier.header.eval.task_id in named


def _are_shards(first: Log, second: Log) -> bool:
    """Whether two logs ran different ranges of one selection."""
    specs = first.header.eval, second.header.eval
    are_ranges = all(spec.config.limit is not None or spec.config.sample_id is not None for spec in specs)
    of_one_selection = first.metadata.get("mrcr") == second.metadata.get("mrcr")
    return are_ranges and of_one_selection and not selected_ids(first) & selected_ids(second)
