"""Sections, but for the runs' details, as LaTeX tables, which need only the booktabs package."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pylatexenc.latexencode import unicode_to_latex

from inspect_tasks.commands.formats.tables import (
    Section,
    Table,
    as_shown,
    interval_of,
    split_columns,
    text_of,
)

# With no class loaded yet, the file is a whole document. Within one, it is just its tables.
_START = r"""% Compile this file by itself, or \input it in a document that has \usepackage{booktabs}.
\ifx\endtable\undefined
\documentclass{article}\usepackage{booktabs}\usepackage[margin=2cm]{geometry}
\def\reportend{\end{document}}\begin{document}
\else\def\reportend{}\fi"""
# The page of a two-column article, and about the widths of its characters in the sizes that are used.
_PAGE_POINTS = 465
_CHAR_POINTS = 4.4
_SMALL_CHAR_POINTS = 3
_GAP_POINTS = 4
_ROWS_ON_A_PAGE = 10
# pylatexenc leaves these as they are, though a table or the default font would read them otherwise.
_ESCAPES = {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "`": r"\`{}"}
# Latin and Greek letters and the usual signs. Its commands for other characters need further packages.
_SETTABLE = re.compile(
    r"[ -\u00b7\u00b9-\u0148\u014a-\u017e\u0391-\u03c9\u2013\u2014\u2018\u2019\u201c\u201d\u2026≥]"
)
_ONLY_IN_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų"


def latex(sections: Sequence[Section], percent: bool) -> str:
    footnotes = {mark: text for section in sections for mark, text in section.footnotes.items()}
    numbers: Counter[str] = Counter()
    tables = []
    for section in sections:
        for table in [] if section.anchor else section.tables:
            numbers[table.name] += 1
            label = f"tab:{table.name}-{numbers[table.name]}"
            tables.append("\n".join(_floats(section, table, label, footnotes, percent)))
    return "\n\n".join([_START, *tables, r"\reportend"]) + "\n"


def _floats(
    section: Section, table: Table, label: str, footnotes: Mapping[str, str], percent: bool
) -> Iterator[str]:
    """The lines of a table across the page, in as many floats as its rows need. Its notes end the last."""
    caption = f"{section.title}. {table.title}."
    if any(text_of(value, percent) != text_of(value) for row in table.rows for value in row.values()):
        caption += " In percent."
    starts = range(0, len(table.rows), _ROWS_ON_A_PAGE)
    for start in starts:
        yield r"\begin{table*}[!tp]"
        yield rf"\caption{{{_escaped(caption)}}}\label{{{label}}}" if start == 0 else r"\caption{Continued.}"
        yield r"\smallskip\footnotesize\setlength{\tabcolsep}{2pt}"
        yield from _tabulars(table._replace(rows=table.rows[start : start + _ROWS_ON_A_PAGE]), percent)
        if start == starts[-1]:
            yield from _notes(section, table, footnotes)
        yield r"\end{table*}"


def _tabulars(table: Table, percent: bool) -> Iterator[str]:
    """The rows, spread over the page's width. If too wide, each has its texts above its figures."""
    widths = {name: _width(table, name, percent) for name in table.rows[0]}
    first = next(iter(widths))
    fits = sum(widths.values()) <= _PAGE_POINTS
    texts = [] if fits else [name for name in widths if name == first or table.is_text(name)]
    figures = {name: width for name, width in widths.items() if name not in texts}
    for _, *names in split_columns({"": 0, **figures}, _PAGE_POINTS):
        alignment = "".join("l" if table.is_text(name) else "r" for name in names) or "l"
        yield rf"\begin{{tabular*}}{{\textwidth}}{{@{{\extracolsep{{\fill}}}}{alignment}@{{}}}}"
        yield r"\toprule"
        if names:
            yield " & ".join(map(_escaped, names)) + r" \\"
            yield r"\midrule"
        for row in table.rows:
            if texts:
                said = [text_of(row[first])] + [
                    f"{name}: {row[name]}" for name in texts[1:] if isinstance(row[name], str)
                ]
                heading = rf"\parbox[t]{{\textwidth}}{{\raggedright {_breakable('; '.join(said))}\strut}}"
                yield rf"\multicolumn{{{len(alignment)}}}{{@{{}}l@{{}}}}{{\rlap{{{heading}}}}} \\"
            if names:
                yield " & ".join(_cell(row[name], percent) for name in names) + r" \\"
        yield r"\bottomrule"
        yield r"\end{tabular*}\par\smallskip"


def _notes(section: Section, table: Table, footnotes: Mapping[str, str]) -> Iterator[str]:
    """The footnotes that a table marks, its notes, and its runs' sources."""
    yield r"\scriptsize\raggedright"
    for mark in sorted(
        {mark for row in table.rows for cell in row.values() for mark in as_shown(cell).marks}
    ):
        yield rf"\textsuperscript{{{mark}}}{_escaped(footnotes[mark])}\par"
    for note in filter(None, [" ".join([*section.notes, *table.notes]), *table.sources]):
        yield rf"{_breakable(note)}\par"


def _width(table: Table, name: str, percent: bool) -> float:
    """The points that a column needs, erring high."""
    values = [row[name] for row in table.rows]
    figures = max(len(name), *(len(text_of(value, percent) + as_shown(value).marks) for value in values))
    below = max((len(line) for value in values for line in _lines_below(value, percent)), default=0)
    return _GAP_POINTS + max(_CHAR_POINTS * figures, _SMALL_CHAR_POINTS * below)


def _lines_below(value: object, percent: bool) -> list[str]:
    """A figure's interval, and then its remark."""
    return [line for line in re.split(r"(?<=\]) ", interval_of(value, percent), maxsplit=1) if line]


def _cell(value: object, percent: bool) -> str:
    """A figure with its marks, and with its interval below it."""
    text = _escaped(text_of(value, percent))
    if as_shown(value).strong:
        text = rf"\textbf{{{text}}}"
    if marks := as_shown(value).marks:
        text += rf"\textsuperscript{{{marks}}}"
    below = "".join(rf"\\[-3pt]\tiny {_escaped(line)}" for line in _lines_below(value, percent))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}{below}\end{{tabular}}" if below else text


def _breakable(label: object) -> str:
    """A label, escaped, in which a line may break after each `/` and `=`."""
    parts = re.split(r"(?<=[/=])", text_of(label))
    return r"\allowbreak{}".join(map(_escaped, parts))


def _escaped(text: str) -> str:
    """LaTeX that sets a text as it is written."""
    escaped = "".join(map(_escaped_char, text_of(text)))
    # LaTeX would set two hyphens as one dash.
    return re.sub(r"-(?=-)", "-{}", escaped)


def _escaped_char(char: str) -> str:
    """LaTeX for a character, or for its number if the default fonts lack it."""
    if not _SETTABLE.match(char):
        return f"(U+{ord(char):04X})"
    command = _ESCAPES.get(char) or str(unicode_to_latex(char, replacement_latex_protection="braces"))
    return rf"{{\fontencoding{{T1}}\selectfont {command}}}" if char in _ONLY_IN_T1 else command
