"""Joins the logs of one model, settings and data into one run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from inspect_ai.log import EvalSampleSummary
from pydantic import JsonValue

from inspect_tasks.data.skipping import has_result
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import AnyReport, is_finished

_WAITING = ("timeout", "max_retries")
"""The endings of the settings that may differ. How long a run waits for a reply does not change the reply."""


class _Group(NamedTuple):
    """Logs to be joined, and the report on the first, which the others must match."""

    first: AnyReport
    logs: list[Log]


def combine(runs: Sequence[tuple[Log, AnyReport]]) -> tuple[list[Log], list[str]]:
    """The joined logs, and why any two of one model were kept apart."""
    groups: list[_Group] = []
    reasons = []
    for log, run in runs:
        same_model = [group for group in groups if group.first.fields["model"] == run.fields["model"]]
        matching = next((group for group in same_model if not _differences(group.first, run)), None)
        if matching is None:
            reasons += [_why_apart(group.first, run) for group in same_model]
            groups.append(_Group(first=run, logs=[log]))
        else:
            matching.logs.append(log)
    return [_joined(group.logs) for group in groups], reasons


def _why_apart(a: AnyReport, b: AnyReport) -> str:
    names = " and ".join(PurePath(run.fields["log"]).name for run in (a, b))
    return f"Not combined: {names} differ in {', '.join(_differences(a, b))}."


def _differences(a: AnyReport, b: AnyReport) -> list[str]:
    """A phrase for each difference that keeps two runs from being joined."""
    first, second = _settings(a), _settings(b)
    differences = [
        f"{name} ({first.get(name)} and {second.get(name)})"
        for name in first | second
        if first.get(name) != second.get(name) and not name.endswith(_WAITING)
    ]
    if a.pool != b.pool:
        differences.append("their task, its version or their data")
    return differences


def _settings(run: AnyReport) -> dict[str, JsonValue]:
    return {"tools": run.fields["tools"], "base_url": run.fields["base_url"], **run.fields["settings"]}


def _joined(logs: list[Log]) -> Log:
    """One log with the samples of all these.

    A row counts once, from the later log, unless only the earlier has a result for it.
    """
    if len(logs) == 1:
        return logs[0]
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
