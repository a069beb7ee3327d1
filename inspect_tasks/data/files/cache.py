"""Data files, converted once so that a start reads an index and a sample reads one conversation.

An entry is a folder with `index.json` and `text`, which holds each distinct conversation as JSON.
Reading one imports neither `datasets` nor `pyarrow`, which would double a short run's start-up.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from inspect_tasks.core.arguments import InputError
from inspect_tasks.data.bins import Bin
from inspect_tasks.data.files.reading import read_records
from inspect_tasks.data.rows import Format, Message, Row

VERSION = 1
_DIGEST_CHARS = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CachedRecord:
    """A record, with the place of its conversation in the entry's text."""

    format: Format
    question: str
    answer: str
    prefix: str
    needles: int
    tokens: int | None
    chars: int
    answer_is_needle: bool
    conversation: str
    offset: int
    size: int


@dataclass(frozen=True)
class CachedFile:
    folder: Path
    sha256: str
    records: list[CachedRecord]

    def messages(self, record: CachedRecord) -> list[Message]:
        with (self.folder / "text").open("rb") as text:
            text.seek(record.offset)
            blob = text.read(record.size)
        if _conversation_digest(blob) != record.conversation:
            raise InputError(f"The cache entry {self.folder} is damaged. Delete it and run again.")
        *history, (role, last) = json.loads(blob)
        return [*map(Message._make, history), Message(role, last + record.question)]

    def row(self, record: CachedRecord, *, id: str, needles: int, row: int, bin: Bin, tokens: int) -> Row:
        return Row(
            id=id,
            needles=needles,
            row=row,
            bin=bin,
            tokens=tokens,
            conversation=record.conversation,
            format=record.format,
            question=record.question,
            answer=record.answer,
            prefix=record.prefix,
            chars=record.chars,
            messages=partial(self.messages, record),
        )


def cache_path(*parts: str) -> Path:
    """A path in the cache, which lives in Hugging Face's and so moves with HF_HOME."""
    from huggingface_hub import constants

    path = Path(constants.HF_ASSETS_CACHE, "inspect-tasks", f"v{VERSION}", *parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_note(path: Path, text: str) -> None:
    """Write a small file so that another process sees all of it or none."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.partial")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cached_file(folder: Path, name: str, kind: str, fetch: Callable[[Path], Path]) -> CachedFile:
    """A cache entry, made first if it is absent or incomplete.

    Args:
        folder: Where the entry lives.
        name: What messages call the file.
        kind: The file's format, as a suffix.
        fetch: Gives the file's path. Its argument is a scratch path, which it may download to.
    """
    cached = _read(folder) or _make(folder, name, kind, fetch)
    if odd := [row for row, record in enumerate(cached.records, 1) if not record.answer_is_needle]:
        logger.warning(
            f"{name}: in {len(odd)} of {len(cached.records)} rows, first in row {odd[0]}, the answer is not "
            "the reply that the question asks for. They run, and are graded against the answer as stored."
        )
    return cached


def _read(folder: Path) -> CachedFile | None:
    try:
        index = json.loads((folder / "index.json").read_bytes())
        if (folder / "text").stat().st_size != index["size"]:
            return None
    except (FileNotFoundError, ValueError):
        return None
    return CachedFile(folder, index["sha256"], [CachedRecord(**record) for record in index["records"]])


def _make(folder: Path, name: str, kind: str, fetch: Callable[[Path], Path]) -> CachedFile:
    from filelock import FileLock

    draft = folder.with_name(f"{folder.name}.partial")
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if made_meanwhile := _read(folder):
            return made_meanwhile
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            source = fetch(draft / "download")
            records = _write_text(source, kind, name, draft / "text")
            sha256, size = file_sha256(source), (draft / "text").stat().st_size
            index = {"sha256": sha256, "size": size, "records": list(map(asdict, records))}
            (draft / "index.json").write_text(json.dumps(index), encoding="utf-8")
            (draft / "download").unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return CachedFile(folder, sha256, records)


def _write_text(source: Path, kind: str, name: str, target: Path) -> list[CachedRecord]:
    from tqdm import tqdm

    records = []
    offsets: dict[str, int] = {}
    with target.open("wb") as text:
        for record in tqdm(read_records(source, kind, name), f"Indexing {name}", unit=" rows", leave=False):
            fields = dict(vars(record))
            blob = json.dumps(fields.pop("history"), separators=(",", ":")).encode()
            conversation = _conversation_digest(blob)
            if conversation not in offsets:
                offsets[conversation] = text.tell()
                text.write(blob)
            records.append(
                CachedRecord(
                    **fields, conversation=conversation, offset=offsets[conversation], size=len(blob)
                )
            )
    return records


def _conversation_digest(blob: bytes) -> str:
    return hashlib.sha256(blob).hexdigest()[:_DIGEST_CHARS]
