"""Joins the logs of one model, settings and data into one run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from inspect_ai.log import EvalSampleSummary
from pydantic import JsonValue

from inspect_tasks.core.arguments import listing
from inspect_tasks.core.settings import differing, users_limit
from inspect_tasks.logs.standings import is_finished
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import AnyReport

_WORTH = {"missing": 0, "doubtful": 1, "refused": 2, "graded": 2}


class Reported(NamedTuple):
    log: Log
    run: AnyReport


def combine(runs: Sequence[Reported], report: Callable[[Log], AnyReport]) -> tuple[list[Reported], list[str]]:
    """The joined runs, and a line on each log that was joined or kept apart from another of its model.

    `report` gives the report on a joined log.
    """
    groups: list[list[Reported]] = []
    lines: list[str] = []
    for each in runs:
        same_model = [group for group in groups if group[0].run.fields["model"] == each.run.fields["model"]]
        reasons = [_why_apart(group, each) for group in same_model]
        if None in reasons:
            same_model[reasons.index(None)].append(each)
        else:
            lines += filter(None, reasons)
            groups.append([each])
    combined = []
    for group in groups:
        if len(group) == 1:
            combined.append(group[0])
        else:
            log = _joined([each.log for each in group])
            combined.append(Reported(log, report(log)))
            lines.append(_what_was_joined(log))
    return combined, lines


def _why_apart(group: Sequence[Reported], other: Reported) -> str | None:
    """Why a log cannot join a group; None if it can."""
    for member in group:
        if differences := _differences(member, other):
            return f"Not combined: {member.log.name} and {other.log.name} differ in {listing(differences)}."
    return None


def _differences(a: Reported, b: Reported) -> list[str]:
    """A phrase for each difference that keeps two runs from being joined."""
    differences = differing(_settings(a), _settings(b)) + a.log.address.differences(b.log.address)
    if a.run.pool != b.run.pool:
        differences.append("their task, its version or their data")
    # Tags are how people tell checkpoints apart, but also shards.
    tags_a, tags_b = sorted(a.run.fields["tags"]), sorted(b.run.fields["tags"])
    if tags_a != tags_b and a.log.ids & b.log.ids:
        differences.append(f"the tags on rows that both ran ({tags_a} and {tags_b})")
    return differences


def _settings(reported: Reported) -> dict[str, JsonValue]:
    """What must be equal in two logs of one run. A limit that the user did not set shows in the standings."""
    fields, header = reported.run.fields, reported.log.header
    return {
        "tools": fields["tools"],
        **fields["settings"],
        "max_tokens": users_limit(header.eval, header.plan),
    }


def _what_was_joined(log: Log) -> str:
    names = listing(part.name for part in log.parts)
    line = f"Combined {names}. Rows replaced, as more than one log holds them: {log.replaced_rows:,}."
    if len({frozenset(part.header.tags or []) for part in log.parts}) > 1:
        line += " Their tags differ, so check that they are of one model."
    return line


def _joined(logs: list[Log]) -> Log:
    """One log with the samples of all these.

    A row counts once, from the later log, unless only the earlier has a result for it.
    """
    samples: dict[tuple[int | str, int], EvalSampleSummary] = {}
    worths: dict[tuple[int | str, int], int] = {}
    for log in logs:
        for sample, worth in zip(log.samples, _worths(log), strict=True):
            key = sample.id, sample.epoch
            if worth >= worths.get(key, 0):
                samples[key] = sample
                worths[key] = worth
    return replace(logs[-1], samples=list(samples.values()), joined=logs)


def _worths(log: Log) -> list[int]:
    """A number for each sample, which is higher where it says more about the model."""
    if log.kind == "retry":
        return [int(is_finished(sample)) for sample in log.samples]
    return [_WORTH[ruling.standing] for ruling in log.rulings]
