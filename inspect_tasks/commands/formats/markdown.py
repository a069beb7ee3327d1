"""Sections as Markdown, in which whatever comes from a log stays text."""

import re
from collections.abc import Mapping, Sequence

from inspect_tasks.commands.formats.tables import Section, Table, as_shown, figure_text, text_of


def markdown(sections: Sequence[Section], percent: bool, images: Mapping[str, str]) -> str:
    """The sections as Markdown. `images` holds the address of each plot that was written, by its name."""
    lines = []
    for section in sections:
        lines += [f"## {escaped(section.title)}", ""]
        lines += [f"- {name}: {escaped(value)}" for name, value in section.facts.items()]
        for note in section.notes:
            lines += ["", escaped(note)]
        lines += [f"- ({mark}) {escaped(text)}" for mark, text in section.footnotes.items()]
        for table in section.tables:
            lines += _table(table, percent)
        lines += [f"\n![{plot.name}]({images[plot.name]})" for plot in section.plots if images]
        lines.append("")
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def _table(table: Table, percent: bool) -> list[str]:
    """The lines of a table, under its title."""
    key = [escaped(" ".join(table.notes)), ""] if table.notes else []
    return ["", f"### {escaped(table.title)}", "", *key, *grid(table, percent)]


def grid(table: Table, percent: bool) -> list[str]:
    """The lines of a table's header and rows."""
    header = list(table.rows[0])
    rule = ["---" if table.is_text(name) else "---:" for name in header]
    body = [[_cell(value, percent) for value in row.values()] for row in table.rows]
    return [f"| {' | '.join(cells)} |" for cells in [header, rule, *body]]


def code(text: str) -> str:
    """A text as a span of code, between more backticks than it holds in a row."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text_of(text)} {fence}" if "`" in text else f"`{text_of(text)}`"


def _cell(value: object, percent: bool) -> str:
    """A figure, followed by its marks and its interval."""
    whole, figure = escaped(figure_text(value, percent)), escaped(text_of(value, percent))
    return whole.replace(figure, f"**{figure}**", 1) if as_shown(value).strong else whole


def escaped(value: object) -> str:
    """Markdown that shows a value as it is written."""
    # An underscore inside a word is no emphasis, and is common in names.
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text_of(value))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
