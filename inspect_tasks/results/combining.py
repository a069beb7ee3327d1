"""Makes runs of logs. It joins those that `skip` links, and with `--combine` all of one model and set-up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs.reading import Log, task_of
from inspect_tasks.logs.run_settings import RunSettings, differing, users_limit
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.retry import RetryRun
from inspect_tasks.results.run import Run

AnyRun = MrcrRun | RetryRun


def runs_of(logs: Sequence[Log], combined: bool) -> tuple[list[AnyRun], list[str]]:
    """The runs that some logs make, and a line on each set of logs that was joined or could not be."""
    singles = [MrcrRun([log]) if task_of(log.header.eval) == "mrcr" else RetryRun([log]) for log in logs]
    runs, reasons = _joined(singles, lambda a, b: _are_linked(a, b) or (combined and _seed(a) == _seed(b)))
    with_repeats, more_reasons = _joined(runs, _may_be_repeats)
    notes = reasons + more_reasons if combined else reasons
    if combined:
        runs = with_repeats
    elif len(with_repeats) < len(runs):
        notes.append("Some runs differ only in their seed. --combine takes them as repeats of one run.")
    return runs, notes + [_what_was_joined(run) for run in runs if len(run.parts) > 1]


def _joined(runs: Sequence[AnyRun], may_join: Callable[[Run, Run], bool]) -> tuple[list[AnyRun], list[str]]:
    """Join the runs of one model that may be joined, and say why where their set-ups keep them apart."""
    reasons: list[str] = []
    groups: list[list[AnyRun]] = []
    for run in runs:
        own, why_not = [run], []
        for group in [each for each in groups if each[0].model == run.model]:
            if any(may_join(each, run) for each in group):
                if reason := _why_apart(group, own):
                    why_not.append(reason)
                else:
                    own = [*group, *own]
        groups = [group for group in groups if group[0] not in own] + [sorted(own, key=runs.index)]
        reasons += why_not if len(own) == 1 else []
    groups.sort(key=lambda group: runs.index(group[0]))
    return [replace(group[0], parts=[log for run in group for log in run.parts]) for group in groups], reasons


def _seed(run: Run) -> int | None:
    return run.parts[0].seed


def _are_linked(a: Run, b: Run) -> bool:
    return a.parts[0].is_linked_to(b.parts[0])


def _may_be_repeats(a: Run, b: Run) -> bool:
    """Whether two runs have other seeds. One that stopped early has the rows that its scores chose."""
    return _seed(a) != _seed(b) and not any(isinstance(run, MrcrRun) and run.stopped_early for run in (a, b))


def _why_apart(first: Sequence[Run], second: Sequence[Run]) -> str | None:
    """Why two groups of runs cannot be one; None if they can."""
    is_continued = any(_are_linked(a, b) for a, b in product(first, second))
    for a, b in product(first, second):
        differences = differing(_settings(a), _settings(b))
        if a.basis != b.basis:
            differences.append("their task, its version or their data")
        differences += _of_the_replies(a, b) if is_continued else _of_the_names(a, b)
        if differences:
            return f"Not combined: {a.parts[0].name} and {b.parts[0].name} differ in {listing(differences)}."
    return None


def _of_the_replies(a: Run, b: Run) -> list[str]:
    """What keeps apart logs that `skip` links, as an older log may. Their server may have moved."""
    differences = differing({"seed": _seed(a)}, {"seed": _seed(b)})
    have_other_models = a.answered_by and b.answered_by and a.answered_by != b.answered_by
    if have_other_models and a.address.differences(b.address):
        differences.append(f"the model that answered ({listing(a.answered_by)} and {listing(b.answered_by)})")
    return differences


def _of_the_names(a: Run, b: Run) -> list[str]:
    """The differences by which people tell checkpoints apart. Shards may have other tags and metadata."""
    first, second = ({"tags": listing(sorted(run.tags)) or None, **run.metadata} for run in (a, b))
    share_rows = {each.id for each in a.samples} & {each.id for each in b.samples}
    labels = [f"{each} on rows that both ran" for each in differing(first, second) if share_rows]
    return a.address.differences(b.address) + labels


def _settings(run: Run) -> RunSettings:
    """What must be equal in two logs of one run. A limit that the user did not set shows in the statuses."""
    return {
        "tools": run.has_tools,
        **run.settings,
        "seed": None,
        "max_tokens": users_limit(run.header.eval, run.header.plan),
    }


def _what_was_joined(run: Run) -> str:
    names = listing(part.name for part in run.parts)
    line = f"Combined {names}."
    if isinstance(run.settings.get("seed"), list):
        line += " Their seeds differ, so they are repeats."
    if run.replaced_rows:
        line += f" Rows replaced, as more than one log holds them: {run.replaced_rows:,}."
    if len({frozenset(part.header.tags or []) for part in run.parts}) > 1:
        line += " Their tags differ, so check that they are of one model."
    return line
