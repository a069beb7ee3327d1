"""The letters that mark a figure with a warning, and the footnotes that explain them."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from string import ascii_lowercase

from inspect_tasks.commands.report.run_report import RunReport

Marks = dict[str, str]
"""A letter for each kind of warning in the report."""

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


def assign_marks(reports: Sequence[RunReport]) -> Marks:
    """Give each kind of warning a letter, in the order in which the kinds first occur."""
    kinds = dict.fromkeys(warning.kind for report in reports for warning in report.warnings)
    return dict(zip(kinds, ascii_lowercase, strict=False))


def letters(kinds: Iterable[str], marks: Marks) -> str:
    """The letters of these kinds of warning, each once and in order."""
    return "".join(sorted({marks[kind] for kind in kinds if kind in marks}))


def all_letters(report: RunReport, marks: Marks) -> str:
    """The letters of all of a run's warnings."""
    return letters((warning.kind for warning in report.warnings), marks)


def footnote(kind: str, reports: Sequence[RunReport]) -> str:
    """A kind of warning in words: what its runs' messages share, the rows affected, and each run's own."""
    found = {report: warning for report in reports for warning in report.warnings if warning.kind == kind}
    where = [f"{found[each].rows:,} of {each.selected:,} rows of {each.name}" for each in found]
    messages = {report: _SENTENCE_END.split(warning.message) for report, warning in found.items()}
    shared = [
        same[0] for same in takewhile(lambda row: len(set(row)) == 1, zip(*messages.values(), strict=False))
    ]
    opening = shared[0].removesuffix(".") if shared else "These runs have the same kind of fault"
    parts = [f"{opening} ({'; '.join(where)}).", *shared[1:]]
    for report, sentences in messages.items():
        if own := sentences[len(shared) :]:
            parts += [f"For {report.name}:", *own]
    return " ".join([*parts, f"[warning: {kind}]"])
