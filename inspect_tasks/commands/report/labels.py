"""Names and colours by which the runs of a report can be told apart."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.inputs.secrets import short_hash, without_places
from inspect_tasks.logs.names import REVISE
from inspect_tasks.results.retry import RetryRun

_VALUE_CHARS = 40
_EFFORT = "reasoning_effort"
_OF_A_PLACE = re.compile(r", (url|retry_url|file|model_path|skip|against)=.*?(?=, \w+=|$)")


def label_runs(reports: Sequence[RunReport], given: Sequence[str]) -> None:
    """Number the runs, and name each by its model and what sets it apart, unless it is given a name."""
    descriptions = [_description(report, reports) for report in reports]
    names = []
    for report, description in zip(reports, descriptions, strict=True):
        alike = [other for other, own in zip(reports, descriptions, strict=True) if own == description]
        names.append(listing([description, *_apart_from(alike, report)]))
    for number, (report, name) in enumerate(zip(reports, names, strict=True), 1):
        report.number = number
        report.rename(
            label=f"{number}: {name}", name=name if names.count(name) == 1 else f"{name} (run {number})"
        )
    for text in given:
        report, name = _named(text, reports)
        if any(other is not report and other.label == name for other in reports):
            raise InputError(f"--label gives two runs the name {name!r}.")
        report.rename(label=name, name=name)


def hide_places(reports: Sequence[RunReport]) -> None:
    """Take servers' addresses and local paths out of the runs' names, and keep them apart by number."""
    names = [without_places(_OF_A_PLACE.sub("", each.name)) for each in reports]
    for report, name in zip(reports, names, strict=True):
        report.rename(report.label, name if names.count(name) == 1 else f"{name} (run {report.number})")


def colour_runs(plots: Iterable[Sequence[RunReport]]) -> None:
    """Number the colours of the runs in each of these plots, so that a model has the same in all."""
    numbers: dict[tuple[str, int], int] = {}
    for reports in plots:
        runs_of_model: Counter[str] = Counter()
        for report in reports:
            model = report.run.model
            runs_of_model[model] += 1
            report.colour = numbers.setdefault((model, runs_of_model[model]), len(numbers))


def find_baseline(text: str, reports: Sequence[RunReport]) -> RunReport:
    """The one run that `--baseline` names."""
    found = _matching(text, reports)
    if len(found) != 1:
        raise InputError(
            f"--baseline {text} must name one run, by its log, label, number or model, and it names "
            f"{len(found)}. {_choices(reports)}"
        )
    return found[0]


def _description(report: RunReport, reports: Sequence[RunReport]) -> str:
    """A run's model, its mode or deal, and the traits in which it differs from that model's other runs.

    Its reasoning effort, which can matter more than its model, is shown if any run has another.
    """
    run = report.run
    parts = [run.model]
    if isinstance(run, RetryRun):
        mode = "one attempt" if run.settings.get("max_attempts") == 1 else run.settings.get("mode", "retry")
        parts = [" then ".join(run.models), str(mode)]
    elif "deal" in run.basis:
        parts.append(f"deal {run.basis['deal']}")
    twins = [
        _traits(other) for other in reports if other.basis == run.basis and _models(other) == _models(report)
    ]
    for name, value in _traits(report).items():
        others = [traits.get(name, "") for traits in twins if traits.get(name) != value]
        if _shortened(value) in map(_shortened, others):
            parts.append(f"{name}={_shortened(value)} {short_hash(value)}")
        elif others:
            parts.append(f"{name}={_shortened(value)}")
    effort = report.settings.get(_EFFORT)
    if effort and any(other.settings.get(_EFFORT) != effort for other in reports):
        parts.append(f"{_EFFORT}={effort}")
    return listing(parts)


def _apart_from(alike: Sequence[RunReport], report: RunReport) -> list[str]:
    """What tells a run from others on its data with its description: its selection, or else its start."""
    others = [each for each in alike if each is not report and each.basis == report.basis]
    if any(each.selection == report.selection for each in others):
        return [f"begun {report.run.began}"]
    return [
        f"{name}={_shortened(_as_text(value))}"
        for name, value in report.selection.items()
        if any(each.selection.get(name) != value for each in others)
    ]


def _models(report: RunReport) -> tuple[object, ...]:
    return report.run.model, report.settings.get("retry_model")


def _traits(report: RunReport) -> dict[str, str]:
    """What can set a run apart from others of its model, as texts. Its mode and effort are apart."""
    traits = {
        **report.run.metadata,
        **report.settings,
        "tags": " ".join(report.run.tags),
        "url": report.run.address.shown,
        "search": report.selection.get("threshold"),
        "gate": "against" in report.selection or None,
    }
    # This is the default feedback of a loop that makes every attempt.
    if traits.get("stop_early") is False and traits.get("feedback") == REVISE:
        del traits["feedback"]
    # How long an output is cached, or how a batch is sent, changes no figure.
    traits |= {name: True for name in ("cache", "batch") if traits.get(name)}
    return {
        name: _as_text(value)
        for name, value in traits.items()
        if name not in ("mode", _EFFORT) and value not in (None, "")
    }


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}:{_as_text(each)}" for name, each in value.items())
    return value if isinstance(value, str) else json.dumps(value)


def _shortened(text: str) -> str:
    half = _VALUE_CHARS // 2
    return text if len(text) <= _VALUE_CHARS else f"{text[:half]}...{text[-half:]}"


def _named(text: str, reports: Sequence[RunReport]) -> tuple[RunReport, str]:
    """The run and the name that `RUN=NAME` gives.

    A path and a name may both hold `=`, so each `=` is tried as the one between them.
    """
    equals_signs = [index for index, char in enumerate(text) if char == "="]
    for at in equals_signs:
        found = _matching(text[:at], reports)
        name = text[at + 1 :].strip()
        if len(found) == 1 and name:
            return found[0], name
    raise InputError(f"--label {text} must be LOG=NAME or MODEL=NAME for just one run. {_choices(reports)}")


def _matching(text: str, reports: Sequence[RunReport]) -> list[RunReport]:
    """The runs that a text names in the first of these ways that names any: log, label, model, number."""
    by_log = [each for each in reports if any(_is_at(log.path, text) for log in each.run.parts)]
    by_label = [each for each in reports if text in (each.label, each.name)]
    by_model = [each for each in reports if each.run.model == text]
    by_number = [each for each in reports if str(each.number) == text]
    return by_log or by_label or by_model or by_number


def _choices(reports: Sequence[RunReport]) -> str:
    choices = "; ".join(f"{each.label} ({each.run.parts[-1].name})" for each in reports)
    return f"The runs are: {choices}."


def _is_at(log: str, place: str) -> bool:
    """Whether `place` is the log's path, its file name or its folder."""
    path = Path(log).resolve()
    return place in (log, path.name) or Path(place).resolve() in (path, path.parent)
