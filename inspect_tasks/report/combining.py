"""Joins the logs of one model, settings and data into one run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from inspect_ai.log import EvalSampleSummary
from pydantic import JsonValue

from inspect_tasks.core.arguments import listing
from inspect_tasks.core.settings import differing
from inspect_tasks.data.skipping import has_result
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import AnyReport, is_finished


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
            return (
                f"Not combined: {_name(member.log)} and {_name(other.log)} differ in {listing(differences)}."
            )
    return None


def _differences(a: Reported, b: Reported) -> list[str]:
    """A phrase for each difference that keeps two runs from being joined."""
    differences = differing(_settings(a.run), _settings(b.run)) + a.log.address.differences(b.log.address)
    if a.run.pool != b.run.pool:
        differences.append("their task, its version or their data")
    # Tags are how people tell checkpoints apart, but also shards.
    tags_a, tags_b = sorted(a.run.fields["tags"]), sorted(b.run.fields["tags"])
    if tags_a != tags_b and a.log.ids & b.log.ids:
        differences.append(f"the tags on rows that both ran ({tags_a} and {tags_b})")
    return differences


def _settings(run: AnyReport) -> dict[str, JsonValue]:
    return {"tools": run.fields["tools"], **run.fields["settings"]}


def _what_was_joined(log: Log) -> str:
    names = listing(map(_name, log.parts))
    line = f"Combined {names}. Rows replaced, as more than one log holds them: {log.replaced_rows:,}."
    if len({frozenset(part.header.tags or []) for part in log.parts}) > 1:
        line += " Their tags differ, so check that they are of one model."
    return line


def _name(log: Log) -> str:
    return PurePath(log.header.location).name


def _joined(logs: list[Log]) -> Log:
    """One log with the samples of all these.

    A row counts once, from the later log, unless only the earlier has a result for it.
    """
    samples: dict[tuple[int | str, int], EvalSampleSummary] = {}
    for log in logs:
        for sample in log.samples:
            earlier = samples.get((sample.id, sample.epoch))
            if earlier is None or _worth(sample) >= _worth(earlier):
                samples[sample.id, sample.epoch] = sample
    return replace(logs[-1], samples=list(samples.values()), joined=logs)


def _worth(sample: EvalSampleSummary) -> tuple[bool, bool]:
    """Ranks the samples of one row: a finished one is better, and then one with a result."""
    return is_finished(sample), has_result(sample)
