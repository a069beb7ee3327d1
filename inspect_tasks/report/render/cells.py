"""The parts that every format for people is made of, and their text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Line = Mapping[str, object]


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
    signed: bool = False


class Note(NamedTuple):
    """A warning, for all the runs that have it."""

    mark: str
    kind: str
    runs: str
    message: str


class Table(NamedTuple):
    name: str
    title: str
    rows: Sequence[Line]

    def is_text(self, column: str) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)


@dataclass(frozen=True)
class Section:
    title: str
    facts: dict[str, str] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    plots: list[str] = field(default_factory=list)
    """The names of the plots that follow its tables."""
    folded: bool = False


def text_of(value: object, percent: bool = False) -> str:
    if isinstance(value, Shown):
        return (
            _score(value.value, percent, value.signed)
            if isinstance(value.value, float)
            else text_of(value.value)
        )
    if isinstance(value, Plain):
        return f"{value:g}"
    if isinstance(value, float):
        return f"{100 * value:.1f}" if percent else f"{value:.3f}"
    text = "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def interval_of(value: object, percent: bool) -> str:
    if not isinstance(value, Shown) or value.low is None or value.high is None:
        return ""
    low, high = (
        f"{100 * end:z.0f}" if percent else f"{end:z.2f}".replace("0.", ".")
        for end in (value.low, value.high)
    )
    return f"[{low}, {high}]"


def marks_of(value: object) -> str:
    return value.marks if isinstance(value, Shown) else ""


def is_strong(value: object) -> bool:
    return isinstance(value, Shown) and value.strong


def _score(value: float, percent: bool, signed: bool) -> str:
    return "+" * (signed and value >= 0) + text_of(value, percent)
