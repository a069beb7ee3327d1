"""Published figures, to be shown beside measured ones."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from inspect_tasks.inputs.arguments import as_integer, listing
from inspect_tasks.mrcr_data.bins import STANDARD, Bin, parse_bin
from inspect_tasks.mrcr_data.files.file_formats import read_users_rows
from inspect_tasks.mrcr_data.files.parsing import BadRecord, column_name

_COLUMNS = ("label", "needles", "bin", "score")
_DASH = re.compile(r"\s*[-\u2013]\s*")
_SCORE = re.compile(r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?)\s*(?P<percent>%?)")


class Reference(NamedTuple):
    label: str
    needles: int
    scores: dict[Bin, float]


def read_references(path: Path) -> list[Reference]:
    """The figures in a `--reference` file: one `Reference` for each label and needle count."""
    found: dict[tuple[str, int], dict[Bin, float]] = {}

    def add(raw: object) -> None:
        label, needles, bin, score = _parse(raw)
        scores = found.setdefault((label, needles), {})
        if bin in scores and scores[bin] != score:
            raise BadRecord(
                f"an earlier row gives {label} another score for {needles} needles in {bin.label}"
            )
        scores[bin] = score

    read_users_rows("--reference", path, add, _COLUMNS)
    return [Reference(label, needles, scores) for (label, needles), scores in found.items()]


def _parse(raw: object) -> tuple[str, int, Bin, float]:
    """A row's label, needle count, bin and score."""
    cells: dict[str, str] = {}
    if isinstance(raw, Mapping):
        cells = {column_name(name): str(value).strip() for name, value in raw.items()}
    if missing := [name for name in _COLUMNS if not cells.get(name)]:
        raise BadRecord(f"it has no {listing(missing)}")
    needles = as_integer(cells["needles"])
    bin = parse_bin(_DASH.sub("-", cells["bin"]))
    if needles is None or needles < 1:
        raise BadRecord(f"needles is {cells['needles']!r:.40}, where a whole number above 0 is needed")
    if bin is None:
        raise BadRecord(
            f"the bin {cells['bin']!r:.40} is unknown; use one of: {listing(b.label for b in STANDARD)}"
        )
    score = _as_score(cells["score"])
    if score is None or score > 1:
        raise BadRecord(f"score is {cells['score']!r:.40}, where a number from 0 to 1 is needed")
    return cells["label"], needles, bin, score


def _as_score(text: str) -> float | None:
    """The number that `0.85`, `0,85` or `85%` spells, if any."""
    # A score is at most 1, so a comma in it can only be a decimal one.
    match = _SCORE.fullmatch(text.replace(",", "."))
    if match is None:
        return None
    number = float(match["number"])
    return number / 100 if match["percent"] else number
