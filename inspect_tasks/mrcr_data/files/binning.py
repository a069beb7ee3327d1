"""Puts a file's rows into bins by their length, and selects among them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from inspect_ai.util import warn_once

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.mrcr_data.bins import ALL, SHORT, STANDARD, bin_of
from inspect_tasks.mrcr_data.files.converted import CachedFile
from inspect_tasks.mrcr_data.files.lengths import lengths
from inspect_tasks.mrcr_data.origins import Origin, describe, source_of
from inspect_tasks.mrcr_data.rows import Data, Row, row_id, rows_by_cell_name
from inspect_tasks.mrcr_data.selection import Selection

# Four rows of OpenAI's release have 3,673 to 3,926 tokens and count as 4k-8k, in a copy of it too.
_OFFICIALLY_4K = {row_id(2, row) for row in (447, 452, 458, 492)}
_OFFICIALLY_4K_TOKENS = 3500

logger = logging.getLogger(__name__)


def select_by_length(files: Sequence[CachedFile], selection: Selection, origin: Origin) -> Data:
    """The selected rows, numbered within their needle count in the files' order."""
    records = [
        (file, record) for file in files for record in file.records if record.needles in selection.needles
    ]
    counted = lengths(records)
    questions = {(each.conversation, each.question, each.prefix) for file in files for each in file.records}
    prefixes = Counter(prefix for *_, prefix in questions)
    numbers: Counter[int] = Counter()
    rows = []
    for (file, record), tokens in zip(records, counted.tokens, strict=True):
        needles = record.needles
        number = numbers[needles]
        numbers[needles] += 1
        id = row_id(needles, number)
        row = file.row(record, id=id, needles=needles, row=number, bin=bin_of(tokens), tokens=tokens)
        if row.bin == SHORT and id in _OFFICIALLY_4K and tokens >= _OFFICIALLY_4K_TOKENS:
            row = replace(row, bin=STANDARD[0])
        rows.append(replace(row, may_share_prefix=prefixes[row.prefix] > 1))
    if source_of(origin).is_a_path:
        rows = _without_repeats(rows, describe(origin))
    selected = selection.apply(rows)
    if not selected:
        present = [bin.label for bin in ALL if any(row.bin == bin for row in rows)]
        raise InputError(
            "The selection is empty: no row passes bins and max_context. "
            f"The rows with needles={listing(selection.needles)} are in the bins: {listing(present)}."
        )
    if counted.estimated:
        origin = origin | {"lengths": "estimated"}
    return Data(selected, origin, rows_by_cell_name(rows))


def _without_repeats(rows: Sequence[Row], name: str) -> list[Row]:
    """Each row once. The others keep their ids."""
    originals: dict[tuple[str, str, str], Row] = {}
    repeats = []
    for row in rows:
        original = originals.setdefault((row.conversation, row.question, row.answer), row)
        if original is not row:
            repeats.append((row, original))
    if repeats:
        repeat, original = repeats[0]
        warn_once(
            logger,
            f"{name}: {len(repeats)} of {len(rows)} rows are duplicates, such as {repeat.id} of "
            f"{original.id}, and are left out. Is one file there in two formats?",
        )
    return list(originals.values())
