"""Names by which the runs of a report can be told apart."""

import json
from collections.abc import Sequence
from pathlib import Path

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.report.figures import Run
from inspect_tasks.report.runs import AnyReport

_VALUE_CHARS = 40


def label_runs(runs: Sequence[AnyReport], given: Sequence[str]) -> None:
    """Label each run by its number, its model and what sets it apart, unless `LOG=NAME` is given for it."""
    for number, run in enumerate(runs, 1):
        twins = [
            _traits(r.fields) for r in runs if (r.pool, r.fields["model"]) == (run.pool, run.fields["model"])
        ]
        own = _traits(run.fields)
        apart = [f"{name}={value}" for name, value in own.items() if any(t.get(name) != value for t in twins)]
        mode = [str(run.fields["settings"].get("mode", "retry"))] * (run.fields["task"] == "retry")
        deal = run.fields["deal"] if run.fields["task"] == "mrcr" else None
        dealt = [f"deal {deal}"] * (deal is not None)
        run.fields["label"] = f"{number}: {listing([run.fields['model'], *mode, *dealt, *apart])}"
    for text in given:
        run, name = _named(text, runs)
        if any(other is not run and other.fields["label"] == name for other in runs):
            raise InputError(f"--label gives two runs the name {name!r}.")
        run.fields["label"] = name


def _traits(run: Run) -> dict[str, str]:
    traits = {
        **run["settings"],
        "tags": " ".join(run["tags"]),
        "url": run["base_url"],
        "search": run["selection"].get("threshold"),
    }
    texts = {
        name: v if isinstance(v, str) else json.dumps(v) for name, v in traits.items() if v not in (None, "")
    }
    return {name: _shortened(text) for name, text in texts.items() if name != "mode"}


def _shortened(text: str) -> str:
    half = _VALUE_CHARS // 2
    return text if len(text) <= _VALUE_CHARS else f"{text[:half]}...{text[-half:]}"


def _named(text: str, runs: Sequence[AnyReport]) -> tuple[AnyReport, str]:
    """A path and a name may both hold `=`, so each is tried as the one between them."""
    for at in (index for index, char in enumerate(text) if char == "="):
        place, name = text[:at], text[at + 1 :].strip()
        found = [run for run in runs if any(_is_at(log, place) for log in run.fields["logs"])]
        if len(found) == 1 and name:
            return found[0], name
    logs = listing(Path(run.fields["log"]).name for run in runs)
    raise InputError(f"--label {text} must be LOG=NAME for one of the report's logs: {logs}.")


def _is_at(log: str, place: str) -> bool:
    path = Path(log).resolve()
    return place in (log, path.name) or Path(place).resolve() in (path, path.parent)
