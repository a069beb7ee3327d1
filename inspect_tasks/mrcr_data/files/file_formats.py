"""Streams the rows of a file in any of the formats, as people save them."""

import csv
import glob
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.mrcr_data.files import parsing
from inspect_tasks.mrcr_data.files.parsing import BadRecord, column_name
from inspect_tasks.mrcr_data.files.unpacking import FORMATS, TABLES, kind_of, lines_of, plain_table

MAX_JSON_CHARS = 2_000_000_000
"""The longest JSON value, such as an array of rows, which is read whole."""

Parsed = TypeVar("Parsed")

_MAX_LINES_ABOVE_HEADER = 1000
_MAX_NAME_CHARS = 1000
_REQUIRED_COLUMNS = 3
_SEPARATORS = ",;\t|"
# Where files were joined, a later one's byte-order mark stands between two rows.
_MARK = "\ufeff"
_SPACE = re.compile(rf"[\s{_MARK}]*")


def read_users_rows(argument: str, path: Path, take: Callable[[object], None], known: Sequence[str]) -> None:
    """Give `take` each row of a small file that is not cached, such as one of responses."""
    kind = kind_of(path)
    if kind is None or not path.is_file():
        raise InputError(f"{argument} names {path}, which is no file in one of the formats {FORMATS}.")
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        list(read_rows(path, kind, name=str(path), scratch=Path(scratch), parse=take, known=known))


def read_rows(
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
    number = 1
    try:
        # An error would keep the file open, and Windows could then not remove it.
        with closing(_rows(path, kind, scratch, known)) as rows:
            for row in rows:
                yield parse(row)
                number += 1
    except BadRecord as error:
        raise InputError(f"{name}, row {number}: {error}.") from None
    except RecursionError:
        raise InputError(f"{name}, row {number}: {parsing.TOO_DEEP}.") from None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(f"{name}: {error.reason} near {near!r}. Save the file as UTF-8.") from None
    # Each codec and each loader has error classes of its own.
    except Exception as error:
        is_the_disks = kind in TABLES and isinstance(error, OSError) and error.errno
        if is_the_disks or isinstance(error, InputError | MemoryError):
            raise
        cause = str(error).strip().partition("\n")[0][:300]
        problem = f"the file is truncated or damaged, or is not valid {kind[1:].upper()}: {cause}"
        raise InputError(f"{name}, row {number}: {problem}") from None
    if number == 1:
        raise InputError(f"{name} has no rows.")


def _rows(path: Path, kind: str, scratch: Path, known: Sequence[str]) -> Generator[object]:
    if kind in TABLES:
        yield from _table_rows(path, kind, scratch)
        return
    with closing(lines_of(path, MAX_JSON_CHARS if kind == ".json" else parsing.MAX_ROW_CHARS)) as lines:
        yield from _csv_rows(lines, known) if kind in (".csv", ".tsv") else _json_rows(lines, known)


def _table_rows(path: Path, kind: str, scratch: Path) -> Iterator[object]:
    import datasets
    import pyarrow.dataset

    plain = str(plain_table(path, scratch / f"plain{kind}").absolute())
    if kind == ".arrow":
        yield from datasets.Dataset.from_file(plain)
        return
    # With the defaults, one of OpenAI's files is in memory several times over.
    scan = pyarrow.dataset.ParquetFragmentScanOptions(
        pre_buffer=False, use_buffered_stream=True, buffer_size=2**20, page_checksum_verification=True
    )
    # Arrow's own allocator holds on to freed pages, which adds a quarter to the peak.
    pool = pyarrow.default_memory_pool()
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    try:
        # Not load_dataset, which reports each call to a server, even for local files. Nothing is cached, but
        # in a folder on disk it would make a lock file whose path is too long for Windows.
        yield from datasets.IterableDataset.from_parquet(
            glob.escape(plain), cache_dir="memory://", batch_size=1, fragment_scan_options=scan
        )
    finally:
        pyarrow.set_memory_pool(pool)


def _csv_rows(lines: Iterator[str], known: Sequence[str]) -> Iterator[object]:
    """The rows below the header. Every cell stays text, as a prefix can be all digits."""
    previous_limit = csv.field_size_limit(parsing.MAX_ROW_CHARS)
    try:
        dialect, header = _find_header(lines, known)
        for fields in csv.reader(lines, strict=True, **dialect):
            if any(field and not field.isspace() for field in fields) and not _is_header(fields, header):
                yield _named(fields, header)
    except csv.Error as error:
        raise (BadRecord(parsing.TOO_LARGE) if "field limit" in str(error) else error) from None
    finally:
        csv.field_size_limit(previous_limit)


def _find_header(lines: Iterator[str], known: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Read up to the first line that names two known columns, and return the file's dialect and its names.

    `csv.Sniffer` fails on a title above the header, and takes a comma in a name for the separator.
    """
    first = ""
    for marked in islice(lines, _MAX_LINES_ABOVE_HEADER):
        line = marked.lstrip(_MARK)
        first = first or line.strip()[:200]
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator))
            names = [column_name(cell) for cell in cells]
            found = [name for name in names if name in known]
            if repeated := sorted({name for name in found if found.count(name) > 1}):
                raise BadRecord(f"the header repeats the column {listing(repeated)}")
            if len(found) > 1:
                # A space after each of the header's separators is no part of a cell below it either.
                spaced = all(cell.startswith(" ") for cell in cells[1:])
                return {"delimiter": separator, "skipinitialspace": spaced}, names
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
            f"it has {len(fields)} fields and the header has {len(header)}, so the file is truncated, "
            "or a field lacks its quotes"
        )
    return dict(zip(header, fields, strict=False))


def _json_rows(lines: Iterator[str], known: Sequence[str]) -> Iterator[object]:
    """Rows that follow one another, are in an array, or are in the one array of an object."""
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
    """The JSON values that follow one another in a text, wherever its lines break.

    The loader of `datasets` refuses a row whose columns differ from those of the file's first 10 MB. `ijson`
    refuses NaN and the seams of joined files, and `pyjson5` takes over twenty times as long.
    """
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
