"""Rows of MRCR, light enough to hold all at once."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from inspect_tasks.mrcr_data.bins import Bin, Cell
from inspect_tasks.mrcr_data.origins import Origin, describe

Format = Literal["openai", "deepmind"]
"""Whose columns a row has, and so whose grader applies."""

CHARS_PER_TOKEN = 4.9
"""The o200k_base mean over OpenAI's release, whose rows range from 4.0 to 5.5."""


MessageTuple = tuple[str, str]
"""A `Message` as a plain tuple. Converting a file makes millions, and these cost a fraction."""


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What selection needs to know of a row."""

    id: str
    needles: int
    row: int
    bin: Bin
    tokens: int
    conversation: str
    """Equal for rows that differ only in their question."""

    @property
    def cell(self) -> Cell:
        return Cell(self.needles, self.bin)


class NeedleSet(NamedTuple):
    """The replies to one repeated request, in the conversation's order, and the one that a row asks for."""

    texts: tuple[str, ...]
    ordinal: int | None
    """Which needle is wanted, from 1; None where the needles cannot be found."""


@dataclass(frozen=True, kw_only=True)
class Row(Entry):
    """A row, less its conversation, which `messages()` reads."""

    format: Format
    question: str
    answer: str
    prefix: str
    chars: int
    messages: Callable[[], list[Message]] = field(repr=False, compare=False)
    own_needles: Callable[[], NeedleSet] = field(repr=False, compare=False)
    """Reads this row's needles without the rest of its conversation, which is quick."""
    all_needles: Callable[[], list[NeedleSet]] = field(repr=False, compare=False)
    """Reads the needles of every row in its file that has its conversation, whether selected or not."""
    dealt_from: "Row | None" = None
    may_share_prefix: bool = False
    """Whether another row of its source, selected or not, may have the same prefix."""

    @property
    def custom_id(self) -> str:
        """The row's id with a hash of its text, which a batch API hands back with the response."""
        return f"{self.id}-{digest(self.conversation, self.question)[:12]}"


@dataclass(frozen=True)
class Data:
    """The selected rows in running order, and what the log records of where they came from."""

    rows: Sequence[Row]
    origin: Origin
    rows_in_file: dict[str, int] = field(default_factory=dict)
    """All the rows that the source has in each cell, by the cell's name, where only its files tell that."""

    @property
    def name(self) -> str:
        return describe(self.origin)

    @property
    def shares_conversations(self) -> bool:
        return share_conversations(self.rows)

    @property
    def task_version(self) -> int:
        """The task's version on this data. It rises when a grader changes, as DeepMind's did."""
        return 2 if self.rows[0].format == "deepmind" else 1


def share_conversations(entries: Sequence[Entry]) -> bool:
    return len({entry.conversation for entry in entries}) < len(entries)


def by_cell(entries: Iterable[Entry]) -> dict[Cell, list[Entry]]:
    cells: dict[Cell, list[Entry]] = {}
    for entry in entries:
        cells.setdefault(entry.cell, []).append(entry)
    return cells


def ids_by_cell(entries: Iterable[Entry]) -> dict[Cell, list[str]]:
    return {cell: [entry.id for entry in own] for cell, own in by_cell(entries).items()}


def rows_by_cell_name(entries: Iterable[Entry]) -> dict[str, int]:
    """How many entries each cell has."""
    return dict(Counter(entry.cell.name for entry in entries))


def with_question(messages: Sequence[Message], old: str, new: str) -> list[Message]:
    """A conversation with another question in place of the one that ends it."""
    *history, (role, last) = messages
    return [*history, Message(role, last.removesuffix(old) + new)]


def estimated_tokens(chars: int) -> int:
    return round(chars / CHARS_PER_TOKEN)


def row_id(needles: int, row: int) -> str:
    return f"{needles}n-{row:04d}"


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()
