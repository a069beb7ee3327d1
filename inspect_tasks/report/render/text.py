"""Reports as text. Whatever comes from a log stays text in each format."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from inspect_tasks.data.bins import parse_bin
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.render.cells import Section, Shown, Table, interval_of, is_strong, marks_of, text_of

_PIPED_WIDTH = 200
_NAME_WIDTH = 28
_COLUMN_GAP = 3
_BARS = "▁▂▃▄▅▆▇█"


def print_terminal(sections: Sequence[Section], percent: bool = False) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for section in sections:
        console.print(Text(text_of(section.title), style="bold"), soft_wrap=True)
        facts = section.facts | (section.brief or {})
        width = max(map(len, facts), default=0) + 1
        for name, value in facts.items():
            console.print(f"  {name + ':':<{width}} {text_of(value)}", soft_wrap=True)
        for note in section.notes:
            console.print(f"  {text_of(note)}", soft_wrap=True)
        for mark, kind, runs, message in section.footnotes:
            console.print(text_of(f"  ({mark}) {kind} in {runs}. {message}"), style="yellow", soft_wrap=True)
        tables = section.tables if section.brief is None else []
        for table in map(_with_curve, tables):
            console.print(f"\n{text_of(table.title)}", *_grids(table, percent, console), sep="\n")
        console.print()


def _grids(table: Table, percent: bool, console: Console) -> list[RichTable]:
    """A table as Rich prints it: in one part, or in several if it is wider than the terminal."""
    columns = {name: [_terminal_cell(row[name], percent) for row in table.rows] for name in table.rows[0]}
    widths = {name: _column_width(name, cells) for name, cells in columns.items()}
    grids = []
    for names in _split_columns(widths, console.width):
        grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False)
        for name in names:
            justify: JustifyMethod = "left" if table.is_text(name) else "right"
            grid.add_column(name, justify=justify, overflow="fold", no_wrap=name != names[0])
        for cells in zip(*(columns[name] for name in names), strict=True):
            grid.add_row(*cells)
        grids.append(grid)
    return grids


def _column_width(name: str, cells: Sequence[Text]) -> int:
    lines = [line for cell in cells for line in str(cell).split("\n")]
    return _COLUMN_GAP + max(len(line) for line in [name, *lines])


def _split_columns(widths: Mapping[str, int], available: int) -> list[list[str]]:
    """The names of the columns, in parts that fit the available width. Each part repeats the first column."""
    first, *others = widths
    # The first column can wrap, so it needs no more room than this.
    first_width = min(widths[first], _NAME_WIDTH)
    parts: list[list[str]] = [[]]
    for name in others:
        needed = first_width + sum(widths[column] for column in parts[-1]) + widths[name]
        if parts[-1] and needed > available:
            parts.append([])
        parts[-1].append(name)
    return [[first, *part] for part in parts]


def _terminal_cell(value: object, percent: bool) -> Text:
    """A figure with its marks, and with its interval below it."""
    figure = text_of(value, percent)
    if marks := marks_of(value):
        figure += f" ({marks})"
    cell = Text.assemble((figure, "bold" if is_strong(value) else ""))
    if interval := interval_of(value, percent):
        cell.append(f"\n{interval}", "dim")
    return cell


def _with_curve(table: Table) -> Table:
    """An overview of two or more bins, with a column of bars added that stands in for the plot.

    Any other table is returned as it is.
    """
    bins = [name for name in table.rows[0] if parse_bin(name)]
    if table.name != "overview" or len(bins) < 2:
        return table
    return table._replace(
        rows=[{**row, "curve": "".join(_bar(row[bin]) for bin in bins)} for row in table.rows]
    )


def _bar(cell: object) -> str:
    """A bar as high as the cell's score; a space if it has none."""
    if not isinstance(cell, Shown) or not isinstance(cell.value, float):
        return " "
    level = min(int(cell.value * len(_BARS)), len(_BARS) - 1)
    return _BARS[level]


def markdown(sections: Sequence[Section], percent: bool, images: Mapping[str, str]) -> str:
    """The sections as Markdown. `images` holds the address of each plot that was written, by its name."""
    lines = []
    for section in sections:
        lines += [f"## {_escaped(section.title)}", ""]
        lines += [f"- {name}: {_escaped(value)}" for name, value in section.facts.items()]
        for note in section.notes:
            lines += ["", _escaped(note)]
        for mark, kind, runs, message in section.footnotes:
            lines.append(f"- ({mark}) **{kind}** in " + _escaped(f"{runs}. {message}"))
        for table in section.tables:
            lines += _markdown_table(table if images else _with_curve(table), percent)
        lines += [f"\n![{name}]({images[name]})" for name in section.plots if name in images]
        lines.append("")
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def _markdown_table(table: Table, percent: bool) -> list[str]:
    """The lines of a table, under its title."""
    header = list(table.rows[0])
    rule = ["---" if table.is_text(name) else "---:" for name in header]
    body = [[_markdown_cell(value, percent) for value in row.values()] for row in table.rows]
    lines = [f"| {' | '.join(cells)} |" for cells in [header, rule, *body]]
    return ["", f"### {_escaped(table.title)}", "", *lines]


def _markdown_cell(value: object, percent: bool) -> str:
    """A figure, followed by its marks and its interval."""
    figure = _escaped(text_of(value, percent))
    parts = [f"**{figure}**" if is_strong(value) else figure]
    if marks := marks_of(value):
        parts.append(f"({marks})")
    if interval := interval_of(value, percent):
        parts.append(_escaped(interval))
    return " ".join(parts)


def as_csv(sections: Sequence[Section]) -> str:
    """All the sections as one table. Every line names its run, and `table` says what kind of line it is."""
    rows = [
        {"table": table.name, **section.facts, **row}
        for section in sections
        for table in section.tables
        for row in table.rows
    ]
    out = io.StringIO()
    columns = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(out, columns, lineterminator="\n")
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
    """Markdown that shows a value as it is written."""
    # An underscore inside a word is no emphasis, and is common in names.
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text_of(value))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _not_a_formula(value: object) -> object:
    """A value for the CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    if not isinstance(value, str):
        return value
    quote = "'" if value.lstrip().startswith(("=", "+", "-", "@")) else ""
    return quote + text_of(value)
