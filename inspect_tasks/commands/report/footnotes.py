"""The letters that mark a figure with a warning, and the footnotes that explain them."""

from collections.abc import Iterable, Sequence
from string import ascii_lowercase

from inspect_tasks.commands.report.run_report import RunReport

Marks = dict[str, str]
"""A letter for each kind of warning in the report."""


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
    """A kind of warning in words: what its runs share, the rows affected, and what is each run's own."""
    found = {report: warning for report in reports for warning in report.warnings if warning.kind == kind}
    first = next(iter(found.values()))
    where = "; ".join(f"{found[each].rows:,} of {each.selected:,} rows of {each.name}" for each in found)
    if all(warning.message == first.message for warning in found.values()):
        return f"{first.message} It affects {where}. [warning: {kind}]"
    parts = [f"{first.advice} It affects {where}."]
    for report, warning in found.items():
        if own := warning.detail if warning.advice == first.advice else warning.message:
            parts.append(f"For {report.name}: {own.strip()}")
    return " ".join([*parts, f"[warning: {kind}]"])
