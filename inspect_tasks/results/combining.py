"""Makes runs of logs. It joins those that `skip` links, and with `--combine` all of one model and set-up."""

from collections.abc import Sequence
from dataclasses import replace

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs.reading import Log, task_of
from inspect_tasks.logs.run_settings import RunSettings, differing, users_limit
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.retry import RetryRun
from inspect_tasks.results.run import Run


def runs_of(logs: Sequence[Log], combined: bool) -> tuple[list[MrcrRun | RetryRun], list[str]]:
    """The runs that some logs make, and a line on each set of logs that was joined or could not be."""
    notes: list[str] = []
    groups: list[list[MrcrRun | RetryRun]] = []
    for log in logs:
        run = MrcrRun([log]) if task_of(log.header.eval) == "mrcr" else RetryRun([log])
        joinable = [
            group
            for group in groups
            if group[0].model == run.model and (combined or any(_are_linked(run, each) for each in group))
        ]
        reasons = [_why_apart(group, run) for group in joinable]
        if None in reasons:
            joinable[reasons.index(None)].append(run)
        else:
            notes += filter(None, reasons)
            groups.append([run])
    runs = [replace(group[0], parts=[run.parts[0] for run in group]) for group in groups]
    return runs, notes + [_what_was_joined(run) for run in runs if len(run.parts) > 1]


def _are_linked(a: Run, b: Run) -> bool:
    return a.parts[0].is_linked_to(b.parts[0])


def _why_apart(group: Sequence[Run], other: Run) -> str | None:
    """Why a log cannot join a group; None if it can."""
    for member in group:
        if differences := _differences(member, other):
            names = f"{member.parts[0].name} and {other.parts[0].name}"
            return f"Not combined: {names} differ in {listing(differences)}."
    return None


def _differences(a: Run, b: Run) -> list[str]:
    """A phrase for each difference that keeps the runs of two logs from being joined."""
    differences = differing(_settings(a), _settings(b)) + a.address.differences(b.address)
    if a.basis != b.basis:
        differences.append("their task, its version or their data")
    # Tags are how people tell checkpoints apart, but also shards.
    tags_a, tags_b = sorted(a.tags), sorted(b.tags)
    if tags_a != tags_b and a.parts[0].ids & b.parts[0].ids:
        differences.append(f"the tags on rows that both ran ({tags_a} and {tags_b})")
    return differences


def _settings(run: Run) -> RunSettings:
    """What must be equal in two logs of one run. A limit that the user did not set shows in the statuses."""
    return {
        "tools": run.has_tools,
        **run.settings,
        "max_tokens": users_limit(run.header.eval, run.header.plan),
    }


def _what_was_joined(run: Run) -> str:
    names = listing(part.name for part in run.parts)
    line = f"Combined {names}. Rows replaced, as more than one log holds them: {run.replaced_rows:,}."
    if len({frozenset(part.header.tags or []) for part in run.parts}) > 1:
        line += " Their tags differ, so check that they are of one model."
    return line
