"""Names by which the runs of a report can be told apart."""

import json
from collections.abc import Sequence
from pathlib import Path

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.core.secrets import short_hash
from inspect_tasks.report.figures import Run
from inspect_tasks.report.runs import AnyReport

_VALUE_CHARS = 40


def label_runs(runs: Sequence[AnyReport], given: Sequence[str]) -> None:
    """Label each run by its number, its model and what sets it apart, unless it is given a name."""
    for number, run in enumerate(runs, 1):
        run.fields["label"] = f"{number}: {_description(run, runs)}"
    for text in given:
        run, name = _named(text, runs)
        if any(other is not run and other.fields["label"] == name for other in runs):
            raise InputError(f"--label gives two runs the name {name!r}.")
        run.fields["label"] = name


def _description(run: AnyReport, runs: Sequence[AnyReport]) -> str:
    """A run's model, its mode or deal, and the traits in which it differs from that model's other runs."""
    fields = run.fields
    parts = [fields["model"]]
    if fields["task"] == "retry":
        parts.append(str(fields["settings"].get("mode", "retry")))
    elif fields["deal"] is not None:
        parts.append(f"deal {fields['deal']}")
    twins = [other for other in runs if other.pool == run.pool and other.fields["model"] == fields["model"]]
    traits_of_twins = [_traits(twin.fields) for twin in twins]
    for name, value in _traits(fields).items():
        others = [traits.get(name, "") for traits in traits_of_twins if traits.get(name) != value]
        if _shortened(value) in map(_shortened, others):
            parts.append(f"{name}={_shortened(value)} {short_hash(value)}")
        elif others:
            parts.append(f"{name}={_shortened(value)}")
    return listing(parts)


def _traits(run: Run) -> dict[str, str]:
    """What can set a run apart from others of its model, as texts. Its mode is in its label anyway."""
    traits = {
        **run["settings"],
        "tags": " ".join(run["tags"]),
        "url": run["base_url"],
        "search": run["selection"].get("threshold"),
    }
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in traits.items()
        if name != "mode" and value not in (None, "")
    }


def _shortened(text: str) -> str:
    half = _VALUE_CHARS // 2
    return text if len(text) <= _VALUE_CHARS else f"{text[:half]}...{text[-half:]}"


def _named(text: str, runs: Sequence[AnyReport]) -> tuple[AnyReport, str]:
    """The run and the name that `RUN=NAME` gives.

    A path and a name may both hold `=`, so each `=` is tried as the one between them.
    """
    equals_signs = [index for index, char in enumerate(text) if char == "="]
    for at in equals_signs:
        found = _matching(text[:at], runs)
        name = text[at + 1 :].strip()
        if len(found) == 1 and name:
            return found[0], name
    raise InputError(f"--label {text} must be LOG=NAME or MODEL=NAME for just one run. {_choices(runs)}")


def find_baseline(text: str, runs: Sequence[AnyReport]) -> AnyReport:
    """The one run that `--baseline` names."""
    found = _matching(text, runs)
    if len(found) != 1:
        raise InputError(
            f"--baseline {text} must name one run, by its log, label, number or model, and it names "
            f"{len(found)}. {_choices(runs)}"
        )
    return found[0]


def _matching(text: str, runs: Sequence[AnyReport]) -> list[AnyReport]:
    """The runs that a text names in the first of these ways that names any: log, label, model, number."""
    by_log = [run for run in runs if any(_is_at(log, text) for log in run.fields["logs"])]
    by_label = [run for run in runs if run.fields["label"] == text]
    by_model = [run for run in runs if run.fields["model"] == text]
    by_number = [run for number, run in enumerate(runs, 1) if str(number) == text]
    return by_log or by_label or by_model or by_number


def _choices(runs: Sequence[AnyReport]) -> str:
    choices = "; ".join(f"{run.fields['label']} ({Path(run.fields['log']).name})" for run in runs)
    return f"The runs are: {choices}."


def _is_at(log: str, place: str) -> bool:
    """Whether `place` is the log's path, its file name or its folder."""
    path = Path(log).resolve()
    return place in (log, path.name) or Path(place).resolve() in (path, path.parent)
