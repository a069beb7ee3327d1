"""A whole card: for the runs on each set of data, their tables, their warnings, their method and a plot."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspect_tasks.commands.formats.markdown import escaped, grid
from inspect_tasks.commands.formats.tables import Plot
from inspect_tasks.commands.report.card.method import facts_of, method
from inspect_tasks.commands.report.card.scores import blocks_of
from inspect_tasks.commands.report.footnotes import Marks, brief_footnote
from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.mrcr.first_table import curves_of
from inspect_tasks.commands.report.mrcr.references import Reference
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.retry.first_table import side_by_side
from inspect_tasks.commands.report.run_report import RunReport


class Card(NamedTuple):
    blocks: list[str]
    """Its headings, paragraphs and tables, as Markdown."""
    plots: list[Plot]


def of_mrcr(
    runs: Sequence[MrcrReport],
    baseline: RunReport | None,
    marks: Marks,
    references: Sequence[Reference],
    percent: bool,
) -> Card:
    own_baseline = next((each for each in runs if each is baseline), None)
    blocks = ["### Long-context recall (MRCR)", *blocks_of(runs, own_baseline, marks, references, percent)]
    return _card(runs, blocks, curves_of(runs, references, percent), marks)


def of_retries(runs: Sequence[RetryReport], marks: Marks, percent: bool) -> Card:
    section = side_by_side(runs, [], marks, None, percent)
    table = section.tables[0]
    blocks = [f"### {table.title}", escaped(" ".join(table.notes)), "\n".join(grid(table, percent))]
    return _card(runs, blocks, section.plots[-1:], marks)


def _card(runs: Sequence[RunReport], figures: list[str], plots: Sequence[Plot], marks: Marks) -> Card:
    warnings = " ".join(_warnings(runs, marks))
    blocks = [*figures, f"**Warnings.** {escaped(warnings)}"] if warnings else figures
    return Card([*blocks, method(runs)], [plot._replace(sources=[facts_of(runs)]) for plot in plots])


def _warnings(runs: Sequence[RunReport], marks: Marks) -> Iterator[str]:
    """Each warning in brief. None quotes a server, which might name its address."""
    kinds = {warning.kind for report in runs for warning in report.warnings}
    return (f"({mark}) {brief_footnote(kind, runs)}" for kind, mark in marks.items() if kind in kinds)
