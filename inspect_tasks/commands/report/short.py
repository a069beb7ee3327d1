"""Shortens a report to what fits in a terminal of 120 columns."""

import os
import re
from collections.abc import Sequence, Set
from dataclasses import replace

from inspect_tasks.commands.formats.tables import Line, Section, Shown, Table, as_shown, text_of
from inspect_tasks.mrcr_data.bins import BY_LABEL

_LEFT_OUT = ("usable", "lost", "seconds", "cells")
_FEW_RUNS = 4
_FEW_ATTEMPTS = 3
_SENTENCES_OF_A_KEY = 3
_DESCRIBING_COLUMNS = ("stopped by", "official", "needles", "made by")
_UP_TO_A_SEPARATOR = re.compile(r".*(/|-|, )")
_MORE = "--html FILE and --format markdown have the whole report, with every table, interval and key."


def shortened(sections: Sequence[Section], runs: int, percent: bool) -> list[Section]:
    """The sections with their main tables alone, and a last line that says where the rest is."""
    kept, keys = [], []
    for section in sections:
        tables = [table for table in section.tables if table.name not in _LEFT_OUT]
        short = []
        for table in _highest_needle_counts(tables) if runs > _FEW_RUNS else tables:
            key = table.notes[:_SENTENCES_OF_A_KEY]
            short.append(_narrowed(table, percent)._replace(notes=() if key in keys else key))
            keys.append(key)
        kept.append(replace(section, tables=short))
    return [*kept, Section(_MORE)]


def _highest_needle_counts(tables: Sequence[Table]) -> list[Table]:
    """Leave out a needle count whose runs all have a higher one too."""
    kept: list[Table] = []
    for table in reversed(tables):
        shown = {row["run"] for each in kept if each.name == "overview" for row in each.rows}
        if table.name != "overview" or any(row["run"] not in shown for row in table.rows):
            kept.insert(0, table)
    return kept


def _narrowed(table: Table, percent: bool) -> Table:
    """A table with fewer intervals, shorter names, and what all its lines say moved into its title."""
    rows = table.rows
    attempts = sum(name.startswith("solved@") for name in rows[0])
    if table.name == "overview" and (len(rows) > _FEW_RUNS or attempts > _FEW_ATTEMPTS):
        rows = [_with_its_main_intervals(row) for row in rows]
    left_out = {"cost"} if "dollars per sample" in rows[0] else set()
    title = table.title
    for name in _DESCRIBING_COLUMNS:
        # A dash stands where the column does not apply.
        texts = {text_of(row.get(name), percent) for row in rows} - {"-"}
        if len(texts) == 1:
            title += f"; {name}: {texts.pop()}"
            left_out.add(name)
    rows = [{name: cell for name, cell in row.items() if name not in left_out} for row in rows]
    return table._replace(
        title=title,
        rows=_with_short_names(rows) if "run" in rows[0] else rows,
    )


def _with_its_main_intervals(row: Line) -> Line:
    """A line with no interval for its bins, its usable length, its reward or its attempts before the last."""
    attempts = [name for name in row if name.startswith("solved@") and as_shown(row[name]).value is not None]
    line = dict(row)
    for name, cell in row.items():
        if isinstance(cell, Shown) and name.startswith("usable length"):
            line[name] = cell._replace(remark="")
        elif isinstance(cell, Shown) and (name in BY_LABEL or name in ("reward", *attempts[:-1])):
            line[name] = cell._replace(low=None, high=None)
    return line


def _with_short_names(rows: Sequence[Line]) -> list[Line]:
    """Move the names' shared beginning into the heading, and name a run only on its first line."""
    names = [str(row["run"]) for row in rows]
    shared = _shared_beginning({name.partition(": ")[0] for name in names})
    heading = f"{shared}\N{HORIZONTAL ELLIPSIS}" if shared else "run"
    lines: list[Line] = []
    run_above = None
    for name, row in zip(names, rows, strict=True):
        own = name.removeprefix(shared)
        run, _, part = own.partition(": ")
        short = f"\N{HORIZONTAL ELLIPSIS} {part}" if part and run == run_above else own
        lines.append({heading: short} | {column: cell for column, cell in row.items() if column != "run"})
        run_above = run
    return lines


def _shared_beginning(names: Set[str]) -> str:
    """What several names all begin with, up to a separator that leaves something of each."""
    beginning = os.path.commonprefix([name[:-1] for name in names])  # noqa: RUF071 (they are not paths)
    found = _UP_TO_A_SEPARATOR.match(beginning)
    return found[0] if found and len(names) > 1 else ""
