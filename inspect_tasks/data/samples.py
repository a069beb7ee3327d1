"""Rows as Inspect's samples, and what the log's header says of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from inspect_ai.dataset import MemoryDataset, Sample

from inspect_tasks.data.dialogue import group_of
from inspect_tasks.data.questions import is_published
from inspect_tasks.data.rows import Data, Entry, cell_name


def as_dataset(data: Data, threshold: float | None = None) -> MemoryDataset:
    """Samples that hold the question and the answer, but not the conversation. A search has a `threshold`."""
    rows_in_bin = Counter(row.bin for row in data.rows)
    samples = [
        Sample(
            id=row.id,
            # The viewer has no columns for metadata, so the label rides here. Set-up replaces this message.
            input=f"[{row.bin.label}, {row.needles} needles] {row.question}",
            target=row.answer,
            metadata={
                "needles": row.needles,
                "bin": row.bin.label,
                "row": row.row,
                "chars": row.chars,
                "conversation": row.conversation,
                "group": group_of(row.conversation, row.question),
                "rows_in_bin": rows_in_bin[row.bin],
                **({"dealt_from": row.dealt_from.conversation} if row.dealt_from else {}),
                **({"threshold": threshold} if threshold else {}),
            },
        )
        for row in data.rows
    ]
    return MemoryDataset(samples, name=data.name)


def log_metadata(data: Data, threshold: float | None, on_overflow: str) -> dict[str, Any]:
    """The data's origin, and each cell's ids, from which a report knows the rows that never ran."""
    cells = defaultdict(list)
    for row in data.rows:
        cells[cell_name(row.needles, row.bin)].append(row.id)
    mrcr = {
        "data": data.origin,
        "cells": {cell: " ".join(ids) for cell, ids in cells.items()},
        "version": task_version(data),
        "on_overflow": on_overflow,
        "threshold": threshold,
    }
    if data.rows_in_file:
        mrcr["rows_in_file"] = data.rows_in_file
    if data.shares_conversations:
        mrcr["shares_conversations"] = True
    return {"mrcr": mrcr}


def task_version(data: Data) -> int:
    """The task's version on this data. Version 1 graded DeepMind's rows more strictly than DeepMind does."""
    return 2 if data.rows[0].format == "deepmind" else 1


def size_of(rows: Sequence[Entry]) -> str:
    """The number of rows and their tokens, in words."""
    tokens = float(f"{sum(row.tokens for row in rows):.3g}")
    published = sum(is_published(row.id) for row in rows)
    count = f"{published:,} {'row' if published == 1 else 'rows'}"
    if published < len(rows):
        count += f" and {len(rows) - published:,} further questions"
    return f"{count}, about {tokens:,.0f} input tokens"
