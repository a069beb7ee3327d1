"""A card's paragraph of method, which holds no server's address and no local path."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import PureWindowsPath

from inspect_tasks.commands.formats.markdown import code, escaped
from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.run_report import RunReport, assignments
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.inputs.secrets import without_places
from inspect_tasks.scorers.mrcr.grading import DEEPMIND_GRADER

_SAID_ELSEWHERE = ("epochs", "retry_url", "accept_threshold", "solved")
_USUAL = {"on_overflow": "zero", "epochs_reducer": "mean"}
_PATHS = ("source", "against", "file", "model_path")


def facts_of(reports: Sequence[RunReport]) -> str:
    """Sentences on how some runs were made. What they share is said once."""
    return " ".join(
        _said(name, text_of, reports) for name, text_of in _FACTS.items() if any(map(text_of, reports))
    )


def method(reports: Sequence[RunReport]) -> str:
    """The paragraph, as Markdown."""
    return f"**Method.** {escaped(facts_of(reports))} {_how_to_repeat(reports)}"


def _said(name: str, text_of: Callable[[RunReport], str], reports: Sequence[RunReport]) -> str:
    runs = defaultdict(list)
    for report in reports:
        runs[without_places(text_of(report)) or "none"].append(report.name)
    if len(runs) == 1:
        return f"{name}: {next(iter(runs))}."
    return f"{name}: {'; '.join(f'{text} for ' + ' and '.join(names) for text, names in runs.items())}."


def _grader(report: RunReport) -> str:
    if isinstance(report, RetryReport):
        return report.what_is_solved.removesuffix(".").replace("An attempt", "an attempt")
    graders = report.run.graders if isinstance(report, MrcrReport) else set()
    names = {None: "OpenAI's", DEEPMIND_GRADER: "DeepMind's"}
    return listing(sorted(names.get(grader, str(grader)) for grader in graders))


def _settings(report: RunReport) -> str:
    settings = {name: value for name, value in report.settings.items() if name not in _SAID_ELSEWHERE}
    said = {name: _value(name, value) for name, value in settings.items() if _USUAL.get(name) != value}
    sampling = [] if "temperature" in said else ["the provider's default temperature"]
    return listing(filter(None, [assignments(said), *sampling]))


def _official(report: RunReport) -> str:
    if not isinstance(report, MrcrReport):
        return ""
    return f"no ({listing(report.unofficial)})" if report.unofficial else "yes"


_FACTS: dict[str, Callable[[RunReport], str]] = {
    "Model": lambda report: "" if report.name == without_places(report.run.model) else report.run.model,
    "Data": lambda report: report.run.data,
    "Rows": lambda report: f"{report.selected:,}",
    "Grader": _grader,
    "Settings": _settings,
    "Repeats": lambda report: str(len(report.run.repeats)),
    "Official score": _official,
    "Tags": lambda report: report.labels()["tags"],
    "Metadata": lambda report: report.labels()["metadata"],
    "The server's system_fingerprint": lambda report: report.labels()["system_fingerprint"],
    "Versions": lambda report: report.facts()["versions"],
}


def _how_to_repeat(reports: Sequence[RunReport]) -> str:
    """The commands, with a placeholder for a model or a seed that differs among them."""
    if reasons := [each.why_no_command for each in reports if each.why_no_command]:
        return escaped(f"No command repeats every run, as {reasons[0]}.")
    commands = [_public(words) for report in reports for words in report.commands]
    for option, placeholder in (("--model", "MODEL"), ("--seed", "SEED")):
        places = [(words, words.index(option) + 1) for words in commands if option in words]
        if len({words[at] for words, at in places}) > 1:
            for words, at in places:
                words[at] = placeholder
    return f"To repeat: {' and '.join(map(code, dict.fromkeys(map(shlex.join, commands))))}."


def _public(words: Sequence[str]) -> list[str]:
    """A command without its server's address, and with only the names of its files."""
    public = []
    for before, word in zip(["", *words], words, strict=False):
        name, is_assigned, value = word.partition("=")
        if "--model-base-url" not in (before, word):
            public.append(without_places(f"{name}={_value(name, value)}" if is_assigned else word))
    return public


def _value(name: str, value: object) -> object:
    # This kind of path takes both kinds of slash.
    return listing(PureWindowsPath(each).name for each in str(value).split(",")) if name in _PATHS else value
