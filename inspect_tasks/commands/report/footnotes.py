"""The letters that mark a figure with a warning, and the footnotes that explain them."""

from collections.abc import Sequence
from string import ascii_lowercase

from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.results.warnings import RunWarning


def assign_marks(reports: Sequence[RunReport]) -> dict[str, str]:
    """A letter for each kind of warning, in the order in which the kinds first occur."""
    kinds = dict.fromkeys(warning.kind for report in reports for warning in report.warnings)
    return dict(zip(kinds, ascii_lowercase, strict=False))


def footnote(kind: str, reports: Sequence[RunReport]) -> str:
    """A kind of warning in words: what its runs share, the rows affected, and what is each run's own."""
    found, where = _affected(kind, reports)
    first = next(iter(found.values()))
    if all(warning.message == first.message for warning in found.values()):
        return f"{first.message} It affects {where}. [warning: {kind}]"
    parts = [f"{first.advice} It affects {where}."]
    for report, warning in found.items():
        if own := warning.detail if warning.advice == first.advice else warning.message:
            parts.append(f"For {report.name}: {own.strip()}")
    return " ".join([*parts, f"[warning: {kind}]"])


def brief_footnote(kind: str, reports: Sequence[RunReport]) -> str:
    """The first sentence of a kind of warning, and the rows affected."""
    found, where = _affected(kind, reports)
    cause = next(iter(found.values())).advice.partition(". ")[0].removesuffix(".")
    return f"{cause}. It affects {where}."


def _affected(kind: str, reports: Sequence[RunReport]) -> tuple[dict[RunReport, RunWarning], str]:
    """Each run's warning of a kind, and their rows in words."""
    found = {report: warning for report in reports for warning in report.warnings if warning.kind == kind}
    rows = {
        each: "all" if warning.rows == each.selected else f"{warning.rows:,} of {each.selected:,}"
        for each, warning in found.items()
    }
    return found, "; ".join(f"{how_many} rows of {each.name}" for each, how_many in rows.items())
