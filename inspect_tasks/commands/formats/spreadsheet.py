"""Sections as CSV, in which whatever comes from a log stays text."""

import csv
import io
from collections.abc import Sequence

from inspect_tasks.commands.formats.tables import Line, Section, text_of


def as_one_table(sections: Sequence[Section]) -> list[Line]:
    """All the sections as one table. Every line names its run, and `table` says what kind of line it is."""
    return [
        {"table": table.name, **section.facts, **row}
        for section in sections
        for table in section.tables
        for row in table.rows
    ]


def as_csv(rows: Sequence[Line]) -> str:
    out = io.StringIO()
    columns = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(out, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _not_a_formula(value) for name, value in row.items()} for row in rows)
    return out.getvalue()


def _not_a_formula(value: object) -> object:
    """A value for the CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    if not isinstance(value, str):
        return value
    quote = "'" if value.lstrip().startswith(("=", "+", "-", "@")) else ""
    return quote + text_of(value)
