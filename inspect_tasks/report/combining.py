"""Joins the logs of one model, settings and data into one run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.data.skipping import has_result
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import AnyReport

_WAITING = ("timeout", "max_retries")
"""How long a run waits for a reply does not change the reply."""


def combine(runs: Sequence[tuple[Log, AnyReport]]) -> tuple[list[Log], list[str]]:
    """The joined logs, and why any two of one model were kept apart."""
    groups: list[list[tuple[Log, AnyReport]]] = []
    notes = []
    for log, run in runs:
        same_model = [group for group in groups if group[0][1].fields["model"] == run.fields["model"]]
        home = next((group for group in same_model if not _differences(group[0][1], run)), None)
        for first in (group[0][1] for group in same_model if home is None):
            names = " and ".join(PurePath(each.fields["log"]).name for each in (first, run))
            notes.append(f"Not combined: {names} differ in {', '.join(_differences(first, run))}.")
        if home is None:
            groups.append(home := [])
        home.append((log, run))
    return [_joined([log for log, _ in group]) for group in groups], notes


def _differences(a: AnyReport, b: AnyReport) -> list[str]:
    first, second = (
        {"tools": run.fields["tools"], "base_url": run.fields["base_url"], **run.fields["settings"]}
        for run in (a, b)
    )
    names = [name for name in first | second if first.get(name) != second.get(name)]
    names = [name for name in names if not name.endswith(_WAITING)]
    told = [f"{name} ({first.get(name)} and {second.get(name)})" for name in names]
    return told + ["their task, its version or their data"] * (a.pool != b.pool)


def _joined(logs: list[Log]) -> Log:
    """A row counts once, from the later log, unless only the earlier has a result for it."""
    samples: dict[tuple[int | str, int], EvalSampleSummary] = {}
    for log in logs:
        for sample in log.samples:
            earlier = samples.get((sample.id, sample.epoch))
            if earlier is None or _worth(sample) >= _worth(earlier):
                samples[sample.id, sample.epoch] = sample
    return replace(logs[-1], samples=list(samples.values()), joined=logs) if len(logs) > 1 else logs[0]


def _worth(sample: EvalSampleSummary) -> tuple[bool, bool]:
    return sample.error is None and sample.completed, has_result(sample)
