"""Writes synthetic rows in the pinned release's files, row order and bins: `stand_in.py FOLDER`."""

import csv
import json
import sys
from itertools import count, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from inspect_tasks.mrcr_data.bins import BY_LABEL
from inspect_tasks.mrcr_data.rows import Row
from inspect_tasks.mrcr_data.selection import NEEDLES, Selection
from inspect_tasks.mrcr_data.sources import openai, synthetic

CSV_BYTES = 10**9


def record(row: Row) -> dict[str, str]:
    prompt = json.dumps([message._asdict() for message in row.messages()])
    return {"prompt": prompt, "answer": row.answer, "random_string_to_prepend": row.prefix}


def write_release(folder: Path) -> None:
    for needles in NEEDLES:
        selection = Selection(needles=(needles,), bins=tuple(openai.AVAILABLE.bins), per_bin=110)
        made = synthetic.load(selection, seed=0).rows
        unused = {bin: iter([row for row in made if row.bin == bin]) for bin in openai.AVAILABLE.bins}
        rows = (next(unused[entry.bin]) for entry in openai.pinned_entries() if entry.needles == needles)
        (folder / f"{needles}needle").mkdir(parents=True, exist_ok=True)
        for part in (0, 1):
            table = pa.Table.from_pylist([record(row) for row in islice(rows, 400)])
            pq.write_table(table, folder / f"{needles}needle" / f"{needles}needle_{part}.parquet")


def write_csv(path: Path) -> None:
    longest = Selection(needles=(8,), bins=(BY_LABEL["512k-1m"],), per_bin=1)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["prompt", "answer", "random_string_to_prepend"])
        writer.writeheader()
        for seed in count():
            writer.writerow(record(synthetic.load(longest, seed).rows[0]))
            if file.tell() >= CSV_BYTES:
                return


if __name__ == "__main__":
    target = Path(sys.argv[1])
    if target.suffix == ".csv":
        write_csv(target)
    else:
        write_release(target)
