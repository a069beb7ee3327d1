"""Streaming the records of a data file, one in memory at a time."""

import csv
import io
import json
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.data.files.records import (
    MAX_ROW_CHARS,
    TOO_LARGE,
    BadRecord,
    Record,
    column_name,
    parse_record,
)

KINDS = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".arrow")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
COMPRESSIONS = (*_CODECS, ".xz", ".zip")
# ijson starts a string again whenever its buffer ends inside it, so the buffer is large.
_JSON_BUFFER = 2**22


def kind_of(path: Path) -> str | None:
    """The suffix that gives a file's format, under any compression."""
    name = Path(path.name.lower())
    suffix = name.with_suffix("").suffix if name.suffix in COMPRESSIONS else name.suffix
    return suffix if suffix in KINDS else None


def read_records(path: Path, kind: str, name: str) -> Iterator[Record]:
    """Every record of a file, checked. Errors call the file `name` and count rows from 1."""
    import ijson
    import pyarrow

    unreadable = (OSError, EOFError, ValueError, csv.Error, lzma.LZMAError, zipfile.BadZipFile)
    row = 1
    try:
        for raw in _raw_records(path, kind):
            yield parse_record(raw)
            row += 1
    except BadRecord as error:
        raise InputError(f"{name}, row {row}: {error}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{name}, row {row} or later: {error.reason}. Save the file as UTF-8.") from None
    except (*unreadable, ijson.JSONError, pyarrow.ArrowException) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        message = f"{name}, row {row}: the file is cut off or is not valid {kind[1:].upper()}: {cause}"
        raise InputError(message) from None
    if row == 1:
        raise InputError(f"{name} has no rows.")


def _raw_records(path: Path, kind: str) -> Iterator[object]:
    if kind in (".parquet", ".arrow"):
        yield from _table(path, kind)
        return
    with _open(path) as stream:
        utf16 = stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
        if kind not in (".csv", ".tsv") and stream.peek(1).lstrip().startswith(b"["):
            kind = ".json"
        text = io.TextIOWrapper(stream, encoding="utf-16" if utf16 else "utf-8-sig", newline="")
        yield from {".json": _json, ".csv": _csv, ".tsv": _csv}.get(kind, _json_lines)(text)


@contextmanager
def _open(path: Path) -> Iterator[io.BufferedReader]:
    import pyarrow

    suffix = path.suffix.lower()
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        if suffix == ".xz":
            stream = stack.enter_context(lzma.LZMAFile(stream))
        elif suffix == ".zip":
            archive = zipfile.ZipFile(stream)
            members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
            if len(members) != 1:
                raise BadRecord(f"a zip archive must hold one file, not: {listing(members)[:300]}")
            stream = archive.open(members[0])
        elif suffix in _CODECS:
            stream = pyarrow.CompressedInputStream(stream, _CODECS[suffix])
        yield stack.enter_context(io.BufferedReader(stream, 2**20))


def _table(path: Path, kind: str) -> Iterator[object]:
    import pyarrow.parquet

    if path.suffix.lower() != kind:
        raise BadRecord(f"{kind} files are compressed inside; unpack the {path.suffix} around this one")
    if kind == ".arrow":
        import datasets

        yield from datasets.Dataset.from_file(str(path))
        return
    # The parquet reader of `datasets` peaks at over 2 GB on one of OpenAI's files; this one at half that.
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
        for batch in file.iter_batches(batch_size=1, use_threads=False):
            yield from batch.to_pylist()
    pyarrow.default_memory_pool().release_unused()


def _lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_ROW_CHARS + 1):
        if len(line) > MAX_ROW_CHARS:
            raise BadRecord(TOO_LARGE)
        yield line


def _json_lines(text: IO[str]) -> Iterator[object]:
    for line in _lines(text):
        if not line.isspace():
            yield json.loads(line)


class _JsonBytes:
    """A text as the bytes that ijson reads, with a limit on how many one record may take."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self.start = text.read(_JSON_BUFFER).lstrip()
        self.used = 0

    def read(self, size: int) -> bytes:
        if size == 0:
            return b""
        # Growing with the record keeps the restarts in a long string few.
        chunk, self.start = self.start or self._text.read(max(size, self.used // 2)), ""
        if self.used > MAX_ROW_CHARS + _JSON_BUFFER:
            raise BadRecord(TOO_LARGE)
        self.used += len(chunk)
        return chunk.encode()


def _json(text: IO[str]) -> Iterator[object]:
    """An array of records, records one after another, or an object around one array of them."""
    import ijson

    source = _JsonBytes(text)
    prefix = "item" if source.start.startswith("[") else ""
    for value in ijson.items(source, prefix, multiple_values=True, use_float=True, buf_size=_JSON_BUFFER):
        source.used = 0
        wrapper = isinstance(value, dict) and not {"prompt", "answer"} & set(map(column_name, value))
        arrays = [item for item in value.values() if isinstance(item, list)] if wrapper else []
        yield from arrays[0] if len(arrays) == 1 and not prefix else [value]


def _csv(text: IO[str]) -> Iterator[object]:
    lines = _lines(text)
    # Spreadsheets may put empty rows, or a line that names the delimiter, above the header.
    first = next((line for line in lines if line.strip(",;| \t\r\n") and not line.startswith("sep=")), "")
    previous_limit = csv.field_size_limit(MAX_ROW_CHARS)
    try:
        reader = csv.reader(chain([first], lines), delimiter=max(",;\t|", key=first.count), strict=True)
        header = [column_name(name) for name in next(reader, [])]
        if repeated := {name for name in header if name and header.count(name) > 1}:
            raise BadRecord(f"the header repeats the column {listing(sorted(repeated))[:300]}")
        needed = max((index for index, name in enumerate(header, 1) if name), default=0)
        for fields in reader:
            if not any(field and not field.isspace() for field in fields):
                continue
            if len(fields) < needed or any(fields[len(header) :]):
                raise BadRecord(
                    f"it has {len(fields)} fields and the header has {len(header)}, so the file is cut off, "
                    "a field lacks its quotes, or the first line is not the header"
                )
            yield dict(zip(header, fields, strict=False))
    except csv.Error as error:
        if "field limit" in str(error):
            raise BadRecord(TOO_LARGE) from None
        raise
    finally:
        csv.field_size_limit(previous_limit)
