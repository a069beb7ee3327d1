"""Streams the records of a data file through `datasets`.

This uses `IterableDataset.from_*`, as `load_dataset` reports each call to a server, even for local files.
"""

import csv
import glob
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.data.files import records
from inspect_tasks.data.files.records import BadRecord, Record, column_name, parse_record
from inspect_tasks.data.files.unpacking import (
    FORMATS,
    TABLES,
    UnreadableFile,
    kind_of,
    plain_table,
    plain_text,
)

MAX_JSON_CHARS = 2_000_000_000
"""The longest JSON value, such as an array of rows, which is read whole. Arrow's texts end near here."""

Parsed = TypeVar("Parsed")

_MAX_LINES_ABOVE_HEADER = 1000
_MAX_NAME_CHARS = 1000
_REQUIRED_COLUMNS = 3
_SEPARATORS = ",;\t|"
# Where files were joined, a later one's byte-order mark stands between two rows.
_MARK = "\ufeff"
_SPACE = re.compile(rf"[\s{_MARK}]*")


def read_records(path: Path, kind: str, name: str, scratch: Path) -> Iterator[Record]:
    """Every record of a file, checked."""
    return _read_rows(path, kind, name, scratch, parse=parse_record, known=records.KNOWN_COLUMNS)


def read_users_rows(argument: str, path: Path, take: Callable[[object], None], known: Sequence[str]) -> None:
    """Give `take` each row of a small file that is not cached, such as one of responses."""
    try:
        kind = kind_of(path)
    except UnreadableFile as error:
        raise InputError(f"{path}: {error}.") from None
    if kind is None or not path.is_file():
        raise InputError(f"{argument} names {path}, which is no file in one of the formats {FORMATS}.")
    with TemporaryDirectory() as scratch:
        list(_read_rows(path, kind, name=str(path), scratch=Path(scratch), parse=take, known=known))


def _read_rows(
    path: Path, kind: str, name: str, scratch: Path, parse: Callable[[object], Parsed], known: Sequence[str]
) -> Iterator[Parsed]:
    """Every row of a file, parsed.

    Args:
        path: The file.
        kind: Its format, as a suffix.
        name: What errors call the file. They count its rows from 1.
        scratch: An empty folder. A failure to write there is raised as an `OSError`.
        parse: Raises `BadRecord` for a row that cannot be used.
        known: The columns by which a header is recognised, and a row is told from a wrapper around the rows.
            An error about a missing header names the first three.
    """
    copy = scratch / f"plain{kind}"
    try:
        if kind in TABLES:
            rows = _table_rows(plain_table(path, copy), kind, scratch)
        elif kind in (".csv", ".tsv"):
            rows = _csv_rows(plain_text(path, copy, records.MAX_ROW_CHARS), scratch, known)
        else:
            limit = MAX_JSON_CHARS if kind == ".json" else records.MAX_ROW_CHARS
            rows = _json_rows(plain_text(path, copy, limit), scratch, known)
    except UnreadableFile as error:
        raise InputError(f"{name}: {error}.") from None
    number = 1
    try:
        for row in rows:
            yield parse(row)
            number += 1
    except BadRecord as error:
        raise InputError(f"{name}, row {number}: {error}.") from None
    except RecursionError:
        raise InputError(f"{name}, row {number}: {records.TOO_DEEP}.") from None
    # The loaders pass on whatever pandas and pyarrow raise.
    except Exception as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        cause = str(error).strip().partition("\n")[0][:300]
        problem = f"the file is cut off or is not valid {kind[1:].upper()}: {cause}"
        raise InputError(f"{name}, row {number}: {problem}") from None
    if number == 1:
        raise InputError(f"{name} has no rows.")


def _stream(loader: str, path: Path, scratch: Path, **options: Any) -> Iterator[dict[str, Any]]:
    from datasets import IterableDataset

    read = getattr(IterableDataset, f"from_{loader}")
    yield from read(glob.escape(str(path.absolute())), cache_dir=str(scratch), **options)


def _table_rows(path: Path, kind: str, scratch: Path) -> Iterator[object]:
    import datasets
    import pyarrow.dataset

    if kind == ".arrow":
        yield from datasets.Dataset.from_file(str(path))
        return
    # With the defaults, one of OpenAI's files is in memory several times over.
    scan = pyarrow.dataset.ParquetFragmentScanOptions(
        pre_buffer=False, use_buffered_stream=True, buffer_size=2**20, page_checksum_verification=True
    )
    # Arrow's own allocator holds on to freed pages, which adds a quarter to the peak.
    pool = pyarrow.default_memory_pool()
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    try:
        yield from _stream("parquet", path, scratch, batch_size=1, fragment_scan_options=scan)
    finally:
        pyarrow.set_memory_pool(pool)


def _csv_rows(path: Path, scratch: Path, known: Sequence[str]) -> Iterator[object]:
    previous_limit = csv.field_size_limit(records.MAX_ROW_CHARS)
    try:
        dialect, header = _find_header(path, known)
        # Every cell stays text, as a prefix can be all digits. Spare columns catch a row's excess cells.
        as_text = {str(index): lambda cell: cell for index in range(2 * len(header) + 1)}
        layout = dialect | {"names": list(as_text), "converters": as_text}
        lines = _stream("csv", path, scratch, engine="python", keep_default_na=False, chunksize=1, **layout)
        rows = ([cell for cell in line.values() if cell is not None] for line in lines)
        for fields in dropwhile(lambda row: not _is_header(row, header), rows):
            if any(field and not field.isspace() for field in fields) and not _is_header(fields, header):
                yield _named(fields, header)
    except (csv.Error, ValueError) as error:
        if "field limit" in str(error):
            raise BadRecord(records.TOO_LARGE) from None
        raise error from None
    finally:
        csv.field_size_limit(previous_limit)


def _find_header(path: Path, known: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """The first line that names two known columns: how to read the file from there, and its names."""
    with path.open(encoding="utf-8", newline="") as file:
        first = ""
        for above, line in enumerate(islice(file, _MAX_LINES_ABOVE_HEADER)):
            first = first or line.strip()[:200]
            for separator in _SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator))
                names = [column_name(cell) for cell in cells]
                found = [name for name in names if name in known]
                repeated = sorted({name for name in found if found.count(name) > 1})
                if repeated:
                    raise BadRecord(f"the header repeats the column {listing(repeated)}")
                if len(found) > 1:
                    # A space after each of the header's separators is no part of a cell below it either.
                    spaced = all(cell.startswith(" ") for cell in cells[1:])
                    return {"skiprows": above, "sep": separator, "skipinitialspace": spaced}, names
    if not first:
        raise BadRecord("the file has no rows")
    present = [column_name(name) for name in re.split(f"[{_SEPARATORS}]", first)]
    missing = [name for name in known[:_REQUIRED_COLUMNS] if name not in present]
    raise BadRecord(f"it lacks the column {listing(missing)}; its first line is {first!r}")


def _is_header(fields: list[str], header: list[str]) -> bool:
    """Whether a line is the header, which comes again where files were joined."""
    if len(fields) != len(header) or max(map(len, fields)) > _MAX_NAME_CHARS:
        return False
    # After a byte-order mark, a field keeps its quotes.
    return [column_name(field.strip(f'{_MARK}"')) for field in fields] == header


def _named(fields: list[str], header: list[str]) -> dict[str, str]:
    """A row's fields by their column's name. Refuses a row that is shorter or longer than the header."""
    if any(header[len(fields) :]) or any(fields[len(header) :]):
        raise BadRecord(
            f"it has {len(fields)} fields and the header has {len(header)}, so the file is cut off, "
            "or a field lacks its quotes"
        )
    return dict(zip(header, fields, strict=False))


def _json_rows(path: Path, scratch: Path, known: Sequence[str]) -> Iterator[object]:
    """Rows that follow one another, are in an array, or are in the one array of an object.

    The JSON loader of `datasets` fixes the columns and their types from a file's first 10 MB, which can be
    two rows, and refuses a later row that differs, or one of many megabytes. So its text loader reads them.
    """
    lines = (line["text"] for line in _stream("text", path, scratch, keep_linebreaks=True))
    for value in _json_values(lines):
        if _is_by_column(value):
            raise BadRecord(
                "the file holds columns where rows are needed, as pandas' to_json() writes by default. "
                'Save it with to_json(orient="records", lines=True)'
            )
        if isinstance(value, dict) and not any(column_name(name) in known for name in value):
            arrays = [item for item in value.values() if isinstance(item, list)]
            if len(arrays) == 1:
                value = arrays[0]
        if isinstance(value, list):
            yield from value
        else:
            yield value


def _is_by_column(value: object) -> bool:
    """Whether a JSON value is a table as pandas writes it by column, or with its header apart."""
    if not isinstance(value, dict) or not value:
        return False
    columns = list(value.values())
    by_column = all(
        isinstance(cells, dict) and cells and cells.keys() == columns[0].keys() for cells in columns
    )
    return (by_column and len(columns) > 1) or {"columns", "data"} <= value.keys()


def _json_values(lines: Iterator[str]) -> Iterator[object]:
    """The JSON values that follow one another in a text, wherever its lines break."""
    decoder = json.JSONDecoder()
    text = ""
    # A value that is not whole yet is tried again with twice the text, which keeps the time linear.
    while more := "".join(_at_least(len(text), lines)):
        text += more
        start = _after_space(text, 0)
        try:
            while start < len(text):
                value, end = decoder.raw_decode(text, start)
                yield value
                start = _after_space(text, end)
        except json.JSONDecodeError as error:
            if text[error.pos :].strip():
                raise
        text = text[start:]
        if len(text) > MAX_JSON_CHARS:
            raise BadRecord(f"a JSON value is over the limit of {MAX_JSON_CHARS:,} characters")
    if text:
        raise ValueError("it ends inside a value")


def _after_space(text: str, start: int) -> int:
    return _SPACE.match(text, start).end()  # type: ignore[union-attr]


def _at_least(chars: int, lines: Iterable[str]) -> Iterator[str]:
    """The next lines, up to the one that takes their length past `chars`."""
    for line in lines:
        yield line
        chars -= len(line)
        if chars < 0:
            return
