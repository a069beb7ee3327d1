"""Reports as text. Whatever comes from a log stays text in each format."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from inspect_tasks.data.bins import parse_bin
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.render.cells import Section, Shown, Table, interval_of, is_strong, marks_of, text_of

_PIPED_WIDTH = 200
_NAME_WIDTH = 28
_BARS = "▁▂▃▄▅▆▇█"


def print_terminal(sections: Sequence[Section], percent: bool = False) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for section in sections:
        console.print(Text(text_of(section.title), style="bold"), soft_wrap=True)
        for name, value in section.facts.items():
            console.print(f"  {name + ':':<10} {text_of(value)}", soft_wrap=True)
        for mark, kind, runs, message in section.notes:
            console.print(text_of(f"  ({mark}) {kind} in {runs}. {message}"), style="yellow", soft_wrap=True)
        for table in map(_with_curve, section.tables):
            console.print(f"\n{text_of(table.title)}", *_grids(table, percent, console), sep="\n")
        console.print()


def _grids(table: Table, percent: bool, console: Console) -> list[RichTable]:
    """A table that is wider than the terminal is split, and each part repeats its first column."""
    columns = {name: [_terminal_cell(row[name], percent) for row in table.rows] for name in table.rows[0]}
    widths = {
        name: 3 + max(map(len, [name, *"\n".join(map(str, cells)).split("\n")]))
        for name, cells in columns.items()
    }
    first, *others = columns
    parts = [[first]]
    for name in others:
        if (
            len(parts[-1]) > 1
            and min(widths[first], _NAME_WIDTH) + sum(widths[n] for n in [*parts[-1][1:], name])
            > console.width
        ):
            parts.append([first])
        parts[-1].append(name)
    grids = [RichTable(box=box.SIMPLE_HEAD, show_edge=False) for _ in parts]
    for grid, names in zip(grids, parts, strict=True):
        for name in names:
            grid.add_column(
                name,
                justify="left" if table.is_text(name) else "right",
                overflow="fold",
                no_wrap=name != first,
            )
        for cells in zip(*(columns[name] for name in names), strict=True):
            grid.add_row(*cells)
    return grids


def _terminal_cell(value: object, percent: bool) -> Text:
    figure = text_of(value, percent) + f" ({marks_of(value)})" * bool(marks_of(value))
    interval = interval_of(value, percent)
    return Text.assemble((figure, "bold" * is_strong(value)), (f"\n{interval}" * bool(interval), "dim"))


def _with_curve(table: Table) -> Table:
    """Where there are no pictures, a bar for each bin stands in for the curve."""
    bins = [name for name in table.rows[0] if parse_bin(name)]
    if table.name != "overview" or len(bins) < 2:
        return table
    return table._replace(
        rows=[{**row, "curve": "".join(_bar(row[bin]) for bin in bins)} for row in table.rows]
    )


def _bar(cell: object) -> str:
    score = cell.value if isinstance(cell, Shown) else None
    return _BARS[min(int(score * len(_BARS)), len(_BARS) - 1)] if isinstance(score, float) else " "


def markdown(sections: Sequence[Section], percent: bool, images: Mapping[str, str]) -> str:
    """`images` holds the address of each plot that was written, by its name."""
    lines = []
    for section in sections:
        lines += [f"## {_escaped(section.title)}", ""]
        lines += [f"- {name}: {_escaped(value)}" for name, value in section.facts.items()]
        lines += [f"- ({n.mark}) **{n.kind}** in {_escaped(f'{n.runs}. {n.message}')}" for n in section.notes]
        for table in section.tables if images else map(_with_curve, section.tables):
            rule = ["---" if table.is_text(name) else "---:" for name in table.rows[0]]
            cells = ([_markdown_cell(value, percent) for value in row.values()] for row in table.rows)
            rows = [list(table.rows[0]), rule, *cells]
            lines += ["", f"### {_escaped(table.title)}", "", *(f"| {' | '.join(row)} |" for row in rows)]
        lines += [f"\n![{name}]({images[name]})" for name in section.plots if name in images]
        lines.append("")
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def _markdown_cell(value: object, percent: bool) -> str:
    bold, marks = "**" * is_strong(value), f"({marks_of(value)})" * bool(marks_of(value))
    parts = [bold + _escaped(text_of(value, percent)) + bold, marks, _escaped(interval_of(value, percent))]
    return " ".join(filter(None, parts))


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


def _escaped(value: object) -> str:
    # An underscore inside a word is no emphasis, and is common in names.
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text_of(value))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _not_a_formula(value: object) -> object:
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + text_of(value)
