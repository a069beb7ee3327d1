"""The letters that mark a figure with a warning, and the footnotes that explain them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase

from inspect_tasks.report.figures import Run
from inspect_tasks.report.render.cells import Footnote

Marks = dict[str, str]
"""A letter for each kind of warning in the report."""

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


def assign_marks(runs: Sequence[Run]) -> Marks:
    """Give each kind of warning a letter, in the order in which the kinds first occur."""
    kinds = dict.fromkeys(warning["kind"] for run in runs for warning in run["warnings"])
    return dict(zip(kinds, ascii_lowercase, strict=False))


def letters(kinds: Iterable[str], marks: Marks) -> str:
    """The letters of these kinds of warning, each once and in order."""
    return "".join(sorted({marks[kind] for kind in kinds}))


def footnotes(runs: Sequence[Run], marks: Marks) -> list[Footnote]:
    return [_footnote(kind, mark, runs) for kind, mark in marks.items()]


def _footnote(kind: str, mark: str, runs: Sequence[Run]) -> Footnote:
    affected = []
    messages = {}
    for run in runs:
        for warning in run["warnings"]:
            if warning["kind"] == kind:
                noun = "row" if warning["rows"] == 1 else "rows"
                affected.append(f"{run['label']} ({warning['rows']:,} {noun})")
                messages[run["label"]] = warning["message"]
    return Footnote(mark=mark, kind=kind, runs="; ".join(affected), message=_merged(messages))


def _merged(messages: Mapping[str, str]) -> str:
    """Runs' messages as one text: the opening sentences that they share, then the rest of each by label."""
    split = {label: _SENTENCE_END.split(message) for label, message in messages.items()}
    shared = list(takewhile(lambda row: len(set(row)) == 1, zip(*split.values(), strict=False)))
    parts = [row[0] for row in shared]
    for label, sentences in split.items():
        if rest := sentences[len(shared) :]:
            parts += [f"For {label}:", *rest]
    return " ".join(parts)
