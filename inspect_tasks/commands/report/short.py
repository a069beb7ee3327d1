"""Shortens a report to what fits in a terminal."""

from collections.abc import Sequence
from dataclasses import replace

from inspect_tasks.commands.formats.tables import Section, Shown, Table
from inspect_tasks.mrcr_data.bins import BY_LABEL

_LEFT_OUT = ("usable", "lost", "seconds", "cells")
_FEW_RUNS = 4
_MORE = "--html FILE and --format markdown add {}."


def shortened(sections: Sequence[Section], runs: int) -> list[Section]:
    """The sections with their main tables alone, and a last line that says where the rest is."""
    kept = []
    for section in sections:
        tables = [table for table in section.tables if table.name not in _LEFT_OUT]
        kept.append(replace(section, tables=_for_many_runs(tables) if runs > _FEW_RUNS else tables))
    more = (
        "further tables, such as its worst misses"
        if runs == 1
        else "the runs' differences, and each run's details"
    )
    if runs > _FEW_RUNS:
        more = f"every needle count, the confidence interval of every figure, {more}"
    return [*kept, Section(_MORE.format(more))]


def _for_many_runs(tables: Sequence[Table]) -> list[Table]:
    """Leave out a needle count whose runs all have a higher one too, and the intervals of the length bins."""
    kept: list[Table] = []
    for table in reversed(tables):
        shown = {row["run"] for each in kept if each.name == "overview" for row in each.rows}
        if table.name != "overview":
            kept.insert(0, table)
        elif any(row["run"] not in shown for row in table.rows):
            rows = [
                {name: _without_a_bins_interval(name, cell) for name, cell in row.items()}
                for row in table.rows
            ]
            kept.insert(0, table._replace(rows=rows))
    return kept


def _without_a_bins_interval(column: str, cell: object) -> object:
    return cell._replace(low=None, high=None) if column in BY_LABEL and isinstance(cell, Shown) else cell
