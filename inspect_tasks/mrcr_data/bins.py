"""The length bins."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

Content = TypeVar("Content")

_NEARLY = 0.9
_UNITS = {"": 1, "k": 2**10, "m": 2**20}


@dataclass(frozen=True, order=True)
class Bin:
    """Lengths above `low`, up to and including `high`. The first standard bin includes `low` too."""

    low: int
    high: int
    label: str

    @property
    def edge(self) -> str:
        """A short name: the upper edge, such as `8k`."""
        return self.label if self == LONG else short(self.high)


class Cell(NamedTuple):
    """The rows with one needle count in one bin."""

    needles: int
    bin: Bin

    @property
    def name(self) -> str:
        """What a log's header calls it."""
        return f"{self.needles} {self.bin.label}"

    @classmethod
    def named(cls, name: str) -> Self:
        needles, label = name.split()
        return cls(int(needles), BY_LABEL[label])


def by_needles(cells: Mapping[Cell, Content]) -> dict[int, dict[Bin, Content]]:
    """What each cell holds, by needle count and then by bin, in order."""
    grouped: dict[int, dict[Bin, Content]] = {}
    for cell in sorted(cells):
        grouped.setdefault(cell.needles, {})[cell.bin] = cells[cell]
    return grouped


def short(tokens: int) -> str:
    """A bin's edge, written as `8k` or `1m`."""
    return f"{tokens >> 20}m" if tokens >= 2**20 else f"{tokens >> 10}k"


def _between(low: int, high: int) -> Bin:
    return Bin(low, high, label=f"{short(low)}-{short(high)}")


STANDARD = tuple(_between(2**n, 2 ** (n + 1)) for n in range(12, 23))
SHORT = Bin(0, STANDARD[0].low, "under-4k")
LONG = Bin(STANDARD[-1].high, sys.maxsize, "over-8m")
ALL = (SHORT, *STANDARD, LONG)
BY_LABEL = {bin.label: bin for bin in ALL}
TO_128K = STANDARD[:5]
TO_1M = STANDARD[:8]


def bin_of(tokens: int) -> Bin:
    if tokens < STANDARD[0].low:
        return SHORT
    return next(bin for bin in ALL[1:] if tokens <= bin.high)


def bin_just_above(tokens: int) -> Bin | None:
    """The bin whose upper edge a round number falls just short of, as 128000 does of `128k`."""
    return next((bin for bin in STANDARD if _NEARLY * bin.high <= tokens < bin.high), None)


def parse_tokens(value: object) -> int | None:
    """The count that `200000`, `128k` or `1M` spells, if any."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([km]?)", str(value).strip().lower())
    return int(float(match[1]) * _UNITS[match[2]]) if match else None


def parse_bin(value: object) -> Bin | None:
    """The bin that a label or an upper edge names, if any."""
    label = str(value).strip().lower()
    edge = parse_tokens(value)
    return next((bin for bin in ALL if bin.label == label or bin.high == edge), None)
