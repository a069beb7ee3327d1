"""Published figures, to be shown beside measured ones."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from inspect_tasks.inputs.arguments import as_integer, listing
from inspect_tasks.mrcr_data.bins import STANDARD, Bin, bin_just_above, parse_bin, parse_tokens
from inspect_tasks.mrcr_data.files.file_formats import read_users_rows
from inspect_tasks.mrcr_data.files.parsing import BadRecord, column_name

_COLUMNS = ("label", "needles", "bin", "score")
_DASH = re.compile(r"\s*[-\u2013]\s*")
_SCORE = re.compile(r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?)\s*(?P<percent>%?)")


class Reference(NamedTuple):
    label: str
    needles: int
    scores: dict[Bin, float]


class _Score(NamedTuple):
    number: float
    has_a_percent_sign: bool

    def out_of(self, top: int) -> float:
        """The score from 0 to 1, where a bare number runs up to `top`."""
        return self.number / (100 if self.has_a_percent_sign else top)


def read_references(path: Path, percent: bool = False) -> list[Reference]:
    """The figures in a `--reference` file: one `Reference` for each label and needle count.

    With `percent`, a file that has a number above 1 is read as percentages throughout.
    """
    found: dict[tuple[str, int], dict[Bin, _Score]] = {}

    def add(raw: object) -> None:
        label, needles, bin, score = _parse(raw, percent)
        scores = found.setdefault((label, needles), {})
        if bin in scores and not math.isclose(scores[bin].out_of(1), score.out_of(1)):
            raise BadRecord(
                f"an earlier row gives {label} another score for {needles} needles in {bin.label}"
            )
        scores[bin] = score

    read_users_rows("--reference", path, add, _COLUMNS)
    top = 100 if any(score.out_of(1) > 1 for own in found.values() for score in own.values()) else 1
    return [
        Reference(label, needles, {bin: score.out_of(top) for bin, score in scores.items()})
        for (label, needles), scores in found.items()
    ]


def _parse(raw: object, percent: bool) -> tuple[str, int, Bin, _Score]:
    """A row's label, needle count, bin and score."""
    cells: dict[str, str] = {}
    if isinstance(raw, Mapping):
        cells = {column_name(name): " ".join(str(value).split()) for name, value in raw.items()}
    if missing := [name for name in _COLUMNS if not cells.get(name)]:
        raise BadRecord(f"it has no {listing(missing)}")
    needles = as_integer(cells["needles"])
    bin = parse_bin(_DASH.sub("-", cells["bin"])) or bin_just_above(parse_tokens(cells["bin"]) or 0)
    if needles is None or needles < 1:
        raise BadRecord(f"needles is {cells['needles']!r:.40}, where a whole number above 0 is needed")
    if bin is None:
        raise BadRecord(
            f"the bin {cells['bin']!r:.40} is unknown; use one of: {listing(b.label for b in STANDARD)}"
        )
    score = _as_score(cells["score"])
    if score is None or score.out_of(100 if percent else 1) > 1:
        needed = "a number from 0 to 1 is needed, or with --percent one up to 100"
        raise BadRecord(f"score is {cells['score']!r:.40}, where {needed}")
    return cells["label"], needles, bin, score


def _as_score(text: str) -> _Score | None:
    """The score that `0.85`, `0,85` or `85%` spells, if any."""
    # A score is at most 100, so a comma in it can only be a decimal one.
    match = _SCORE.fullmatch(text.replace(",", "."))
    return match and _Score(float(match["number"]), bool(match["percent"]))
