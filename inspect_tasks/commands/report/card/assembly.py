"""A whole card: for the runs on each set of data, their tables, their warnings, their method and a plot."""

from collections.abc import Sequence
from typing import NamedTuple

from inspect_tasks.commands.formats.markdown import escaped, grid
from inspect_tasks.commands.formats.tables import Plot
from inspect_tasks.commands.report.card.method import facts_of, method
from inspect_tasks.commands.report.card.scores import blocks_of
from inspect_tasks.commands.report.footnotes import brief_footnote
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
    runs: Sequence[MrcrReport], baseline: RunReport | None, references: Sequence[Reference], percent: bool
) -> Card:
    own_baseline = next((each for each in runs if each is baseline), None)
    blocks = ["### Long-context recall (MRCR)", *blocks_of(runs, own_baseline, references, percent)]
    return _card(runs, blocks, curves_of(runs, references))


def of_retries(runs: Sequence[RetryReport], percent: bool) -> Card:
    section = side_by_side(runs, comparisons=[], baseline=None)
    table = section.tables[0]
    blocks = [f"### {table.title}", escaped(" ".join(table.notes)), "\n".join(grid(table, percent))]
    return _card(runs, blocks, section.plots[-1:])


def _card(runs: Sequence[RunReport], figures: list[str], plots: Sequence[Plot]) -> Card:
    """The figures, the warnings and the method. No warning quotes a server, which may name its address."""
    marks = {warning.kind: report.marks[warning.kind] for report in runs for warning in report.warnings}
    warnings = " ".join(sorted(f"({mark}) {brief_footnote(kind, runs)}" for kind, mark in marks.items()))
    blocks = [*figures, f"**Warnings.** {escaped(warnings)}"] if warnings else figures
    return Card([*blocks, method(runs)], [plot._replace(sources=[facts_of(runs)]) for plot in plots])
