"""A file's format, and its content unpacked and decoded.

`datasets` could unpack by itself, but it decodes packed text in the locale's encoding, cannot read
UTF-16 in pieces, and takes a cut-off zstd file for a whole one.
"""

import io
import shutil
import zipfile
from collections.abc import Generator
from pathlib import Path, PurePath
from typing import IO

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.mrcr_data.files.parsing import BadRecord

TABLES = (".parquet", ".arrow")
KINDS = (*TABLES, ".jsonl", ".ndjson", ".json", ".csv", ".tsv")
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip")
FORMATS = f"{listing(KINDS)}, each also packed as {listing(COMPRESSIONS)}"


def kind_of(path: Path) -> str | None:
    """The suffix that gives a file's format, under any compression."""
    name = PurePath(path.name.lower())
    suffix = name.with_suffix("").suffix if name.suffix in COMPRESSIONS else name.suffix
    if suffix not in KINDS and name.suffix == ".zip":
        suffix = PurePath(_zip_member(path).lower()).suffix
    return suffix if suffix in KINDS else None


def plain_table(path: Path, copy: Path) -> Path:
    """The path of a table that is not packed: `path` itself, or `copy` after unpacking it there."""
    if path.suffix.lower() not in COMPRESSIONS:
        return path
    with _unpacked(path) as content, copy.open("wb") as file:
        shutil.copyfileobj(content, file)
    return copy


def lines_of(path: Path, max_chars: int) -> Generator[str]:
    """A file's lines, with their ends. A byte-order mark stays, as it does where files were joined."""
    import webencodings

    with _unpacked(path) as content:
        _, encoding = webencodings.decode(content.read(2), "utf-8")
    with io.TextIOWrapper(_unpacked(path), encoding.name, newline="") as text:
        while line := text.readline(max_chars + 1):
            if len(line) > max_chars:
                raise BadRecord(f"a line is over the limit of {max_chars:,} characters")
            yield line


def _unpacked(path: Path) -> IO[bytes]:
    from xopen import xopen

    if path.suffix.lower() == ".zip":
        return zipfile.ZipFile(path).open(_zip_member(path))
    return xopen(path, "rb", threads=0)


def _zip_member(path: Path) -> str:
    """The name of the one file in a zip archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: the file is truncated or damaged: {error}.") from None
    names = [name for name in members if not name.startswith("__MACOSX/") and not name.endswith("/")]
    if len(names) != 1:
        raise InputError(f"{path}: a zip archive must hold one file, not: {listing(names)[:300] or 'none'}.")
    return names[0]
