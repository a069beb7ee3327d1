"""Reports as text. Whatever comes from a log stays text in each format."""

import csv
import io
import json
import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from inspect_tasks.report.assembly import Report
from inspect_tasks.report.render.tables import Section, Table, text_of

_PIPED_WIDTH = 200


def print_terminal(sections: Sequence[Section]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for section in sections:
        console.print(Text(text_of(section.title), style="bold"))
        for name, value in section.facts.items():
            console.print(f"  {name + ':':<10} {text_of(value)}", soft_wrap=True)
        for table in section.tables:
            grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False)
            for name in table.rows[0]:
                grid.add_column(name, justify="left" if is_text(table, name) else "right", overflow="fold")
            for row in table.rows:
                grid.add_row(*(Text(text_of(value)) for value in row.values()))
            console.print(f"\n{table.title}", grid)
        console.print()


def markdown(sections: Sequence[Section]) -> str:
    lines = []
    for section in sections:
        lines += [f"## {_escaped(section.title)}", ""]
        lines += [f"- {name}: {_escaped(value)}" for name, value in section.facts.items()]
        for table in section.tables:
            rule = ["---" if is_text(table, name) else "---:" for name in table.rows[0]]
            rows = [list(table.rows[0]), rule, *(map(_escaped, row.values()) for row in table.rows)]
            lines += ["", f"### {table.title}", "", *(f"| {' | '.join(row)} |" for row in rows)]
        lines.append("")
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def as_csv(sections: Sequence[Section]) -> str:
    """One table: every line names its run, and the column `table` says what kind of line it is."""
    rows = [
        {"table": table.name, **section.facts, **row}
        for section in sections
        for table in section.tables
        for row in table.rows
    ]
    out = io.StringIO()
    writer = csv.DictWriter(out, dict.fromkeys(name for row in rows for name in row), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _not_a_formula(value) for name, value in row.items()} for row in rows)
    return out.getvalue()


def as_json(report: Report) -> str:
    content = {
        "runs": [run.fields for run in report.runs],
        "comparisons": report.comparisons,
        "skipped": [skipped._asdict() for skipped in report.skipped],
    }
    return json.dumps(content, indent=2, default=str) + "\n"


def is_text(table: Table, column: str) -> bool:
    return any(isinstance(row[column], str) for row in table.rows)


def _escaped(value: object) -> str:
    # An underscore inside a word is no emphasis, and is common in names.
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text_of(value))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _not_a_formula(value: object) -> object:
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + text_of(value)
