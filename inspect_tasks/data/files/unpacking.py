"""A file's format, and a plain copy of it for `datasets` to read.

`datasets` could unpack by itself, but it decodes packed text in the locale's encoding, cannot read
UTF-16 in pieces, and takes a cut-off zstd file for a whole one.
"""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from inspect_tasks.core.arguments import listing

TABLES = (".parquet", ".arrow")
KINDS = (*TABLES, ".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_CHUNK_BYTES = 2**20


class UnreadableFile(Exception):
    """Why a file cannot be read. The caller adds its name."""


def _open_zstd(path: Path) -> Any:
    import pyarrow

    return pyarrow.input_stream(path, "zstd")


def _open_zip(path: Path) -> Any:
    return zipfile.ZipFile(path).open(_zip_member(path))


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
    ".zip": _open_zip,
}
COMPRESSIONS = tuple(_OPENERS)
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
    with copy.open("wb") as file:
        file.writelines(_unpacked(path))
    return copy


def plain_text(path: Path, copy: Path, max_line_chars: int) -> Path:
    """Write a file's text to `copy`, unpacked and in UTF-8, and return `copy`."""
    import webencodings

    line_chars = 0
    with copy.open("w", encoding="utf-8", newline="") as file:
        try:
            texts, _ = webencodings.iter_decode(_unpacked(path), "utf-8", errors="strict")
            for text in texts:
                line_end = max(text.rfind("\n"), text.rfind("\r"))
                if line_end < 0:
                    line_chars += len(text)
                else:
                    line_chars = len(text) - line_end - 1
                if line_chars > max_line_chars:
                    raise UnreadableFile(f"a line is over the limit of {max_line_chars:,} characters")
                file.write(text)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            raise UnreadableFile(f"{error.reason} near {near!r}. Save the file as UTF-8") from None
    return copy


def _unpacked(path: Path) -> Iterator[bytes]:
    opener = _OPENERS.get(path.suffix.lower(), partial(Path.open, mode="rb"))
    try:
        with opener(path) as stream:
            yield from iter(partial(stream.read, _CHUNK_BYTES), b"")
    except UnreadableFile:
        raise
    # Each codec has error classes of its own.
    except Exception as error:
        raise UnreadableFile(f"the file is cut off or damaged: {error}") from None


def _zip_member(path: Path) -> str:
    """The name of the one file in a zip archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except (OSError, zipfile.BadZipFile) as error:
        raise UnreadableFile(f"the file is cut off or damaged: {error}") from None
    names = [name for name in members if not name.startswith("__MACOSX/") and not name.endswith("/")]
    if len(names) != 1:
        raise UnreadableFile(f"a zip archive must hold one file, not: {listing(names)[:300] or 'none'}")
    return names[0]
