"""Rows as Inspect's samples, and what the log's header says of them."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

from inspect_ai.dataset import MemoryDataset, Sample

from inspect_tasks.inputs.arguments import counted
from inspect_tasks.logs.mrcr_records import GateRecord, RowRecord, RunRecord
from inspect_tasks.logs.skipping import Skipped
from inspect_tasks.mrcr_data.dialogue import group_of
from inspect_tasks.mrcr_data.every_needle import is_published
from inspect_tasks.mrcr_data.rows import Data, Entry, ids_by_cell


def as_dataset(data: Data, record: RunRecord) -> MemoryDataset:
    """Samples that hold the question and the answer, but not the conversation."""
    rows_in_bin = Counter(row.bin for row in data.rows)
    samples = [
        Sample(
            id=row.id,
            # The viewer has no columns for metadata, so the label rides here. Set-up replaces this message.
            input=f"[{row.bin.label}, {row.needles} needles] {row.question}",
            target=row.answer,
            metadata=RowRecord(
                needles=row.needles,
                bin=row.bin.label,
                row=row.row,
                chars=row.chars,
                conversation=row.conversation,
                group=group_of(row.conversation, row.question),
                rows_in_bin=rows_in_bin[row.bin],
                dealt_from=row.dealt_from.conversation if row.dealt_from else None,
                threshold=record.threshold,
                gated=True if record.gate else None,
            ).model_dump(exclude_none=True),
        )
        for row in data.rows
    ]
    return MemoryDataset(samples, name=data.name)


def run_record(
    data: Data, skipped: Skipped, on_overflow: str, threshold: float | None, gate: GateRecord | None
) -> RunRecord:
    return RunRecord(
        data=data.origin,
        cells=_listed(data.rows),
        skipped=_listed(skipped.rows),
        continues=[log.header.eval.task_id for log in skipped.logs],
        version=data.task_version,
        release=version("inspect-tasks"),
        on_overflow=on_overflow,
        threshold=threshold,
        gate=gate,
        seeds_by_row=True,
        rows_in_file=data.rows_in_file,
        shares_conversations=data.shares_conversations,
    )


def _listed(rows: Sequence[Entry]) -> dict[str, str]:
    return {cell.name: " ".join(ids) for cell, ids in ids_by_cell(rows).items()}


def size_of(rows: Sequence[Entry]) -> str:
    """The number of rows and their tokens, in words."""
    tokens = float(f"{sum(row.tokens for row in rows):.3g}")
    published = sum(is_published(row.id) for row in rows)
    count = counted(published, "row")
    if published < len(rows):
        count += f" and {len(rows) - published:,} further questions"
    return f"{count}, about {tokens:,.0f} input tokens"
