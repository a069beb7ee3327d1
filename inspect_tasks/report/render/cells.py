"""The parts that every format for people is made of, and their text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Line = Mapping[str, object]
"""A row of a table: its values by the names of the columns."""


class Plain(float):
    """A number that is no score, and so is never shown as a percentage."""


class Shown(NamedTuple):
    """A figure in an overview table."""

    value: float | str | None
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


def signed(difference: float, low: float, high: float, marks: str) -> Shown:
    """A difference with its sign and interval, in bold where that excludes 0."""
    return Shown(difference, low=low, high=high, marks=marks, strong=low > 0 or high < 0, signed=True)


class Footnote(NamedTuple):
    """What a mark in the tables stands for: a kind of warning, and the runs that have it."""

    mark: str
    kind: str
    runs: str
    message: str


class Table(NamedTuple):
    name: str
    title: str
    rows: Sequence[Line]
    sources: Sequence[str] = ()
    """A line on each run's rows and settings, for a format that shows the table without their details."""

    def is_text(self, column: str) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)


@dataclass(frozen=True)
class Section:
    title: str
    facts: dict[str, str] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences that come before its tables."""
    footnotes: list[Footnote] = field(default_factory=list)
    plots: list[str] = field(default_factory=list)
    """The names of the plots that follow its tables."""
    brief: dict[str, str] | None = None
    """For a run's details, which the page folds away: what the terminal shows in place of the tables."""


def text_of(value: object, percent: bool = False) -> str:
    """A value as printable text. A float is taken for a score, which `percent` shows out of 100."""
    if isinstance(value, Shown):
        is_not_negative = isinstance(value.value, float) and value.value >= 0
        plus = "+" if value.signed and is_not_negative else ""
        return plus + text_of(value.value, percent)
    if value is None:
        return "-"
    if isinstance(value, Plain):
        return f"{value:g}"
    if isinstance(value, float):
        return f"{100 * value:.1f}" if percent else f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))


def interval_of(value: object, percent: bool) -> str:
    """A figure's interval as text, such as `[.25, .75]`, with its remark; empty if it has neither."""
    if not isinstance(value, Shown):
        return ""
    if value.low is None or value.high is None:
        return value.remark
    if value.low <= -1 and value.high >= 1:
        return "too few rows"
    return (
        f"[{_interval_end(value.low, percent)}, {_interval_end(value.high, percent)}] {value.remark}".strip()
    )


def marks_of(value: object) -> str:
    return value.marks if isinstance(value, Shown) else ""


def is_strong(value: object) -> bool:
    return isinstance(value, Shown) and value.strong


def _interval_end(end: float, percent: bool) -> str:
    if percent:
        return f"{100 * end:z.0f}"
    return f"{end:z.2f}".replace("0.", ".")
