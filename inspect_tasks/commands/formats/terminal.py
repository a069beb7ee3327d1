"""Sections as text for the terminal."""

import re
from collections.abc import Iterator, Mapping, Sequence

from rich import box
from rich.cells import cell_len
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

_PIPED_WIDTH = 120
_LEAST_NAME_WIDTH = 18
_LEAST_PROSE_WIDTH = 24
_COLUMN_GAP = 2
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
            for number, grid in enumerate(_grids(table, percent, console.width)):
                console.print(*(["", grid] if number else [grid]), soft_wrap=False)
        console.print()


def _grids(table: Table, percent: bool, width: int) -> Iterator[RichTable]:
    """A table as Rich prints it. One that is too wide has its words wrapped, and if need be is split."""
    first = next(iter(table.rows[0]))
    columns = _columns(table, percent, on_two_lines=len(table.rows) <= _ROWS_OF_A_SHORT_TABLE)
    if _total(_widths(columns)) > width:
        columns = _columns(table, percent, on_two_lines=True)
    least = {name: min(_widest([*_words(name), *columns[name]]), _LEAST_PROSE_WIDTH) for name in columns}
    least[first] = min(least[first], _LEAST_NAME_WIDTH)
    with_gaps = {name: each + _COLUMN_GAP for name, each in least.items()}
    for names in split_columns(with_gaps, width + _COLUMN_GAP):
        given = _widened({name: least[name] for name in names}, columns, width)
        grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for name in names:
            justify: JustifyMethod = "left" if table.is_text(name) else "right"
            heading = _wrapped(text_of(name), given[name])
            grid.add_column(heading, justify=justify, overflow="fold", width=given[name])
        for cells in zip(*(columns[name] for name in names), strict=True):
            grid.add_row(*cells)
        yield grid


def _widened(least: Mapping[str, int], columns: Mapping[str, Sequence[Text]], width: int) -> dict[str, int]:
    """Share out the spare width: first to the cells and then to the headings, from the smallest need up."""
    given = dict(least)
    for wanted in ({name: _widest(cells) for name, cells in columns.items()}, _widths(columns)):
        needs = {name: max(wanted[name] - given[name], 0) for name in given}
        for name in sorted(needs, key=needs.__getitem__):
            given[name] += min(needs[name], max(width - _total(given), 0))
    return given


def _columns(table: Table, percent: bool, on_two_lines: bool) -> dict[str, list[Text]]:
    return {name: [_cell(row[name], percent, on_two_lines) for row in table.rows] for name in table.rows[0]}


def _words(heading: str) -> list[str]:
    """The parts of a heading, between which it may be wrapped."""
    return re.split(r"(?<=[ -])", heading)


def _wrapped(heading: str, width: int) -> str:
    lines = [""]
    for word in _words(heading):
        if lines[-1] and cell_len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def _widths(columns: Mapping[str, Sequence[Text]]) -> dict[str, int]:
    return {name: _widest([name, *cells]) for name, cells in columns.items()}


def _widest(texts: Sequence[str | Text]) -> int:
    return max(cell_len(line.rstrip()) for text in texts for line in str(text).split("\n"))


def _total(widths: Mapping[str, int]) -> int:
    return sum(widths.values()) + _COLUMN_GAP * (len(widths) - 1)


def _cell(value: object, percent: bool, on_two_lines: bool) -> Text:
    """A figure with its marks, and with its interval below it or beside it."""
    figure = as_shown(value)
    cell = Text(text_of(value, percent), "bold" if figure.strong else "")
    if figure.marks:
        cell.append(f" ({figure.marks})")
    if interval := interval_of(value, percent):
        cell.append(("\n" if on_two_lines else " ") + interval, "not bold dim")
    return cell
