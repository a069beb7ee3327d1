"""Published figures, to be shown beside measured ones."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from inspect_tasks.core.arguments import as_integer, listing
from inspect_tasks.data.bins import STANDARD, parse_bin
from inspect_tasks.data.files.reading import read_users_rows
from inspect_tasks.data.files.records import BadRecord, column_name

_COLUMNS = ("label", "needles", "bin", "score")


class Reference(NamedTuple):
    label: str
    needles: int
    scores: dict[str, float]
    """By the label of the bin."""


def read_references(path: Path) -> list[Reference]:
    found: dict[tuple[str, int], dict[str, float]] = {}

    def add(raw: object) -> None:
        label, needles, bin, score = _parse(raw)
        if found.setdefault((label, needles), {}).setdefault(bin, score) != score:
            raise BadRecord(f"an earlier row gives {label} another score for {needles} needles in {bin}")

    read_users_rows("--reference", path, add, _COLUMNS)
    return [Reference(label, needles, scores) for (label, needles), scores in found.items()]


def _parse(raw: object) -> tuple[str, int, str, float]:
    cells = (
        {column_name(name): str(value).strip() for name, value in raw.items()}
        if isinstance(raw, Mapping)
        else {}
    )
    if missing := [name for name in _COLUMNS if not cells.get(name)]:
        raise BadRecord(f"it has no {listing(missing)}")
    needles, bin = as_integer(cells["needles"]), parse_bin(re.sub(r"\s*[-\u2013]\s*", "-", cells["bin"]))
    if needles is None or needles < 1:
        raise BadRecord(f"needles is {cells['needles']!r:.40}, where a whole number above 0 is needed")
    if bin is None:
        raise BadRecord(
            f"the bin {cells['bin']!r:.40} is unknown; use one of: {listing(b.label for b in STANDARD)}"
        )
    # A score is at most 1, so a comma in it can only be a decimal one.
    number = re.fullmatch(
        r"((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?)\s*(%?)", cells["score"].replace(",", ".")
    )
    if not number or (score := float(number[1]) / (100 if number[2] else 1)) > 1:
        raise BadRecord(f"score is {cells['score']!r:.40}, where a number from 0 to 1 is needed")
    return cells["label"], needles, bin.label, score
