"""Sections, tables and plots, which every format for people is made of, and the text of their figures."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from inspect_tasks.stats.intervals import Estimate
from inspect_tasks.stats.scores import Bounds, Mean

Line = Mapping[str, object]
"""A row of a table: its values by the names of the columns."""


class Plain(float):
    """A number that is no score, and so is never shown as a percentage."""


class Dollars(float):
    """A number that people read as an amount of money."""


class Linked(str):
    """A text that the HTML page makes a link of, or that links lead to."""

    anchor = ""
    """Where it leads."""
    place = ""
    """The anchor by which others lead to it."""


def rough(value: float | None) -> Plain | None:
    """A measurement, such as a time, to three digits."""
    return None if value is None else Plain(f"{value:.3g}")


class Shown(NamedTuple):
    """A figure in a table, with what is shown beside it."""

    value: float | Bounds | str | None
    """It is a range where too many rows are unknown for a mean."""
    low: float | None = None
    high: float | None = None
    marks: str = ""
    """The letters of the warnings that apply to it."""
    strong: bool = False
    """Whether it is set in bold, which says that it is a difference whose interval excludes 0."""
    signed: bool = False
    """Whether it gets a plus sign when it is not negative."""
    remark: str = ""
    """What is shown with its interval, or in place of one."""
    anchor: str = ""
    """The place on the HTML page that it links to, if any."""


def mean_or_range(mean: Mean | Estimate) -> float | Bounds | None:
    if mean.at_least is None or mean.at_most is None:
        return mean.mean
    return Bounds(mean.at_least, mean.at_most)


def signed(estimate: Estimate, marks: str) -> Shown:
    """A difference with its sign and interval, in bold where that excludes 0."""
    return with_interval(estimate, marks)._replace(
        strong=estimate.is_positive or estimate.is_negative, signed=True
    )


def with_interval(estimate: Estimate, marks: str, remark: str = "") -> Shown:
    """A mean, or else its range. An interval that is no wider than that range is left out."""
    value = mean_or_range(estimate)
    if value == (estimate.low, estimate.high):
        return Shown(value, marks=marks, remark=remark)
    return Shown(value, low=estimate.low, high=estimate.high, marks=marks, remark=remark)


class Table(NamedTuple):
    name: str
    title: str
    rows: Sequence[Line]
    sources: Sequence[str] = ()
    """A line on each run's rows and settings, for a format that shows the table without their details."""
    notes: Sequence[str] = ()
    """Its key: sentences that explain its columns. A terminal shows the first three."""

    def is_text(self, column: str) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)


class Plot(NamedTuple):
    name: str
    title: str
    sources: Sequence[str]
    """What must be published with it: a line for each run."""
    draw: Callable[..., None]
    """Draws it on a figure of Matplotlib's, with its scores as percentages if `percent` is true."""


@dataclass
class Section:
    title: str
    facts: dict[str, str] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences that come before its tables."""
    footnotes: dict[str, str] = field(default_factory=dict)
    """What each letter that marks a figure stands for."""
    plots: list[Plot] = field(default_factory=list)
    anchor: str = ""
    """Only a run's details have one. The HTML page folds them away, and links to them by it."""

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.rows]


def picked(line: Line, *names: str) -> dict[str, Any]:
    return {name: line[name] for name in names}


def without_empty_columns(lines: Sequence[Line]) -> list[Line]:
    used = {column for line in lines for column, cell in line.items() if cell != Shown(None)}
    return [{column: line[column] for column in lines[0] if column in used} for line in lines]


def split_columns(widths: Mapping[str, float], available: float) -> list[list[str]]:
    """The names of the columns, in parts that fit the available width. Each part repeats the first column."""
    first, *others = widths
    parts: list[list[str]] = [[]]
    for name in others:
        if parts[-1] and sum(widths[column] for column in [first, *parts[-1], name]) > available:
            parts.append([])
        parts[-1].append(name)
    return [[first, *part] for part in parts]


def with_shares(column: str, counts: dict[str, int], total: int) -> list[Line]:
    """A line for each count, with its share of the total; no lines if the total is 0."""
    if not total:
        return []
    return [{column: name, "count": count, "share": count / total} for name, count in counts.items()]


def dollars_text(dollars: float, precise: bool = False) -> str:
    """Dollars to the cent. Under a cent they have two digits. If `precise`, any amount has three or more."""
    first_digit = math.floor(math.log10(dollars)) if dollars > 0 else 0
    if precise:
        return f"${dollars:,.{max(2, 2 - first_digit)}f}"
    return f"${dollars:,.{1 - first_digit if first_digit < -2 else 2}f}"


def text_of(value: object, percent: bool = False) -> str:
    """A value as printable text. A float is taken for a score, which `percent` shows out of 100."""
    if isinstance(value, Shown) and value.signed and isinstance(value.value, float | Bounds):
        return _signed_text(value.value, percent)
    if isinstance(value, Shown):
        return text_of(value.value, percent)
    if isinstance(value, Bounds):
        return "\N{EN DASH}".join(f"{100 * end:.0f}" if percent else f"{end:.2f}" for end in value)
    if value is None:
        return "-"
    if isinstance(value, Dollars):
        return dollars_text(value, precise=True)
    if isinstance(value, Plain):
        return f"{value:g}"
    if isinstance(value, float):
        return f"{100 * value:.1f}" if percent else f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))


def interval_of(value: object, percent: bool) -> str:
    """A figure's interval as text, such as `[0.25, 0.75]`, with its remark; empty if it has neither."""
    figure = as_shown(value)
    if figure.low is None or figure.high is None:
        return figure.remark
    if figure.low <= -1 and figure.high >= 1:
        return "(too few rows)"
    low, high = (f"{100 * end:z.0f}" if percent else f"{end:z.2f}" for end in (figure.low, figure.high))
    return f"[{low}, {high}] {figure.remark}".strip()


def figure_text(value: object, percent: bool) -> str:
    """A figure with its marks and its interval, on one line."""
    marks = as_shown(value).marks
    parts = [text_of(value, percent), marks and f"({marks})", interval_of(value, percent)]
    return " ".join(filter(None, parts))


def as_shown(value: object) -> Shown:
    """The value if it is a `Shown`, and otherwise one that has no marks and no interval."""
    return value if isinstance(value, Shown) else Shown(None)


def _signed_text(value: float | Bounds, percent: bool) -> str:
    if isinstance(value, Bounds):
        return " to ".join(f"{100 * end:+z.0f}" if percent else f"{end:+z.2f}" for end in value)
    return f"{100 * value:+z.1f}" if percent else f"{value:+z.3f}"
