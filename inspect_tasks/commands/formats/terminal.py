"""Sections as text for the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from inspect_tasks.commands.formats.tables import (
    Section,
    Table,
    as_shown,
    interval_of,
    split_columns,
    text_of,
)

_PIPED_WIDTH = 200
_NAME_WIDTH = 40
_COLUMN_GAP = 3
_ROWS_OF_A_SHORT_TABLE = 6


def print_terminal(sections: Sequence[Section], percent: bool = False) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for section in sections:
        console.print(text_of(section.title), style="bold")
        width = max(map(len, section.facts), default=0) + 1
        for name, value in section.facts.items():
            console.print(f"  {name + ':':<{width}} {text_of(value)}")
        for note in section.notes:
            console.print(f"  {text_of(note)}")
        for mark, footnote in section.footnotes.items():
            console.print(text_of(f"  ({mark}) {footnote}"), style="yellow")
        for table in section.tables:
            console.print(f"\n{text_of(table.title)}")
            if table.notes:
                console.print(text_of(" ".join(table.notes)), style="dim")
            console.print(*_grids(table, percent, console.width), soft_wrap=False)
        console.print()


def _grids(table: Table, percent: bool, width: int) -> Iterator[RichTable]:
    """A table as Rich prints it: in one part, or in several if it is wider than the terminal."""
    is_short = len(table.rows) <= _ROWS_OF_A_SHORT_TABLE
    columns = {name: [_cell(row[name], percent, is_short) for row in table.rows] for name in table.rows[0]}
    widths = {
        name: _COLUMN_GAP + max(len(line) for cell in [name, *cells] for line in str(cell).split("\n"))
        for name, cells in columns.items()
    }
    # The first column can wrap, so it needs no more room than this.
    first = next(iter(widths))
    widths[first] = min(widths[first], _NAME_WIDTH)
    for names in split_columns(widths, width):
        grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False)
        for name in names:
            justify: JustifyMethod = "left" if table.is_text(name) else "right"
            grid.add_column(name, justify=justify, overflow="fold", no_wrap=name != first)
        for cells in zip(*(columns[name] for name in names), strict=True):
            grid.add_row(*cells)
        yield grid


def _cell(value: object, percent: bool, on_two_lines: bool) -> Text:
    """A figure with its marks, and with its interval below it or beside it."""
    figure = as_shown(value)
    cell = Text(text_of(value, percent), "bold" if figure.strong else "")
    if figure.marks:
        cell.append(f" ({figure.marks})")
    if interval := interval_of(value, percent):
        cell.append(("\n" if on_two_lines else " ") + interval, "not bold dim")
    return cell
