"""A report's overview as LaTeX tables, which need only the booktabs package."""

import re
from collections.abc import Iterator, Sequence

from inspect_tasks.report.render.cells import Note, Section, Table, interval_of, is_strong, marks_of, text_of

# With no class loaded yet, the file is a whole document. Within one, it is just its tables.
_START = r"""% Compile this file by itself, or \input it in a document that has \usepackage{booktabs}.
\ifx\endtable\undefined
\documentclass{article}\usepackage{booktabs}\usepackage[margin=2cm]{geometry}
\def\reportend{\end{document}}\begin{document}
\else\def\reportend{}\fi"""
_NAMED = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
_NAMED |= {">": "textgreater", "|": "textbar", "±": "textpm"}
_ESCAPES = {char: rf"\{name}{{}}" for char, name in _NAMED.items()} | {
    char: f"\\{char}" for char in "{}$&#%_"
}
_ESCAPES |= {"≥": r"$\geq$", "[": "{[}", "]": "{]}", "*": "{*}", '"': r"\texttt{\char34}", "`": r"\`{}"}
# What pdflatex can set in its default fonts.
_SETTABLE = re.compile(r"[ -~À-ÏÑ-Ýß-ïñ-ýÿ\u2013\u2014\u2018\u2019\u201c\u201d]")


def latex(sections: Sequence[Section], percent: bool) -> str:
    notes = [note for section in sections for note in section.notes]
    tables = [
        "\n".join(_table(section, table, notes, percent))
        for section in sections
        if not section.folded
        for table in section.tables
    ]
    return "\n\n".join([_START, *tables, r"\reportend"]) + "\n"


def _table(section: Section, table: Table, notes: Sequence[Note], percent: bool) -> Iterator[str]:
    caption = " ".join(
        [f"{section.title}.", f"{table.title}.", *["In percent."] * percent, *section.facts.values()]
    )
    yield from (r"\begin{table}[!htbp]", rf"\caption{{{_escaped(caption)}}}", r"\smallskip")
    yield r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"
    yield from (rf"\begin{{tabular}}{{@{{}}l{'r' * (len(table.rows[0]) - 1)}@{{}}}}", r"\toprule")
    yield from (" & ".join(map(_escaped, table.rows[0])) + r" \\", r"\midrule")
    for label, *cells in (list(row.values()) for row in table.rows):
        name = rf"\parbox[t]{{0.25\linewidth}}{{\raggedright {_breakable(label)}\strut}}"
        yield " & ".join([name, *(_cell(cell, percent) for cell in cells)]) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}", r"\par\smallskip\raggedright")
    used = {mark for row in table.rows for cell in row.values() for mark in marks_of(cell)}
    for mark, kind, runs, message in (note for note in notes if note.mark in used):
        yield rf"\textsuperscript{{{mark}}}{_escaped(f'{kind}, in {runs}. {message}')}\par"
    yield r"\end{table}"


def _cell(value: object, percent: bool) -> str:
    text, marks, interval = _escaped(text_of(value, percent)), marks_of(value), interval_of(value, percent)
    text = (rf"\textbf{{{text}}}" if is_strong(value) else text) + rf"\textsuperscript{{{marks}}}" * bool(
        marks
    )
    stacked = rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\[-2pt]\tiny {_escaped(interval)}\end{{tabular}}"
    return stacked if interval else text


def _breakable(label: object) -> str:
    return r"\allowbreak{}".join(map(_escaped, re.split(r"(?<=[/=])", text_of(label))))


def _escaped(text: str) -> str:
    """A character that the default fonts lack is shown by its number."""
    chars = (_ESCAPES.get(c) or (c if _SETTABLE.match(c) else f"(U+{ord(c):04X})") for c in text_of(text))
    return re.sub(r"-(?=-)", "-{}", "".join(chars))
