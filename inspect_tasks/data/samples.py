"""Rows as Inspect's samples, and what the log's header says of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from inspect_ai.dataset import MemoryDataset, Sample

from inspect_tasks.data.questions import is_published
from inspect_tasks.data.rows import Data, Entry


def as_dataset(data: Data) -> MemoryDataset:
    """Samples that hold the question and the answer, but not the conversation."""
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
                "rows_in_bin": rows_in_bin[row.bin],
                **({"dealt_from": row.dealt_from.conversation} if row.dealt_from else {}),
            },
        )
        for row in data.rows
    ]
    return MemoryDataset(samples, name=data.name)


def log_metadata(data: Data, threshold: float | None) -> dict[str, Any]:
    """The data's origin, and each cell's ids, from which a report knows the rows that never ran."""
    cells = defaultdict(list)
    for row in data.rows:
        cells[f"{row.needles} {row.bin.label}"].append(row.id)
    joined = {cell: " ".join(ids) for cell, ids in cells.items()}
    search = {"search": {"threshold": threshold}} if threshold else {}
    shared = {"shares_conversations": True} if data.shares_conversations else {}
    return {"mrcr": {"data": data.origin, "cells": joined, "version": task_version(data), **shared}, **search}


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
