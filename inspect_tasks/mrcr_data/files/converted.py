"""Data files, converted once so that a start reads an index and a sample reads one conversation.

An entry of the cache is a folder with `index.json` and `text`, which holds each distinct conversation as
JSON. Reading one imports neither `datasets` nor `pyarrow`, which would double a short run's start-up.
"""

import hashlib
import json
import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from inspect_ai.util import warn_once
from pydantic import BaseModel, TypeAdapter

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.mrcr_data.bins import Bin
from inspect_tasks.mrcr_data.dialogue import find_needles, read_dialogue
from inspect_tasks.mrcr_data.files.cache import writing_to
from inspect_tasks.mrcr_data.files.file_formats import read_rows
from inspect_tasks.mrcr_data.files.parsing import (
    KNOWN_COLUMNS,
    ROW_WARNINGS,
    Record,
    RowWarning,
    parse_record,
)
from inspect_tasks.mrcr_data.rows import Format, Message, MessageTuple, NeedleSet, Row, digest

_DIGEST_CHARS = 20
_HISTORY = TypeAdapter(list[MessageTuple])

logger = logging.getLogger(__name__)


class SourceFile(NamedTuple):
    path: Path
    kind: str
    """Its format, as a suffix."""
    sha256: str
    published: bool = False
    """Whether it is OpenAI's or DeepMind's own, whose rows run as they are."""


Fetch = Callable[[], AbstractContextManager[SourceFile]]
"""Provides a file for as long as it is being converted."""


class CachedRecord(BaseModel, frozen=True):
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
    ordinal: int | None = None
    needle_spans: list[tuple[int, int]] | None = None
    """Each needle's offset and size within the conversation's text. Without them that is read whole."""


class _Index(BaseModel):
    sha256: str
    size: int
    records: list[CachedRecord]
    doubts: dict[RowWarning, list[int]] = {}
    """The rows, from 1, that each warning applies to. Stored entries fix this field's name."""
    checksum: str | None = None

    def computed_checksum(self) -> str:
        values = (list(vars(record).values()) for record in self.records)
        return digest(self.sha256, *map(repr, values))


@dataclass(frozen=True)
class CachedFile:
    folder: Path
    name: str
    fetch: Fetch
    sha256: str
    records: list[CachedRecord]
    _checked: set[str] = field(default_factory=set)
    """The conversations whose text has been found whole."""

    def messages(self, record: CachedRecord) -> list[Message]:
        *history, (role, last) = json.loads(self._text(record))
        return [*map(Message._make, history), Message(role, last + record.question)]

    def needles(self, record: CachedRecord) -> NeedleSet:
        if record.needle_spans is None:
            dialogue = read_dialogue(self.messages(record))
            turns, ordinal = find_needles(dialogue, record.answer, record.prefix)
            return NeedleSet(tuple(turn.reply for turn in turns), ordinal)
        if record.conversation not in self._checked:
            self._text(record)
        with (self.folder / "text").open("rb") as text:
            texts = [_read_text(text, record.offset + start, size) for start, size in record.needle_spans]
        return NeedleSet(tuple(texts), record.ordinal)

    def all_needles(self, conversation: str) -> list[NeedleSet]:
        return [self.needles(record) for record in self.records if record.conversation == conversation]

    def _text(self, record: CachedRecord) -> bytes:
        """A conversation's JSON. Damage within the text shows only now, and the entry is then made again."""
        blob = self._whole_text(record)
        if blob is None:
            with _locked(self.folder):
                # Another process may have mended it.
                if self._whole_text(record) is None:
                    logger.warning(f"The cache entry of {self.name} is damaged, and is made again.")
                    _convert(self.folder, self.name, self.fetch)
                blob = self._whole_text(record)
        if blob is None:
            raise InputError(f"{self.name} has changed since its cache entry was made. Start a new run.")
        self._checked.add(record.conversation)
        return blob

    def _whole_text(self, record: CachedRecord) -> bytes | None:
        blob = b""
        with suppress(OSError), (self.folder / "text").open("rb") as text:
            text.seek(record.offset)
            blob = text.read(record.size)
        return blob if _conversation_digest(blob) == record.conversation else None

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
            own_needles=partial(self.needles, record),
            all_needles=partial(self.all_needles, record.conversation),
        )


def cached_file(folder: Path, name: str, fetch: Fetch) -> CachedFile:
    """A cache entry, made first if it is absent or damaged.

    Args:
        folder: Where the entry lives.
        name: What messages call the file.
        fetch: Provides the file, if it is needed.
    """
    index = _read_index(folder)
    if index is None:
        with _locked(folder):
            index = _read_index(folder) or _convert(folder, name, fetch)
    rows_by_warning = dict(index.doubts)
    rows_by_warning["other_answer"] = [
        row for row, record in enumerate(index.records, 1) if not record.answer_is_needle
    ]
    for warning, rows in rows_by_warning.items():
        if rows:
            where = f"{name}: in {len(rows)} of {len(index.records)} rows, first in row {rows[0]}"
            warn_once(logger, f"{where}, {ROW_WARNINGS[warning]}")
    return CachedFile(folder, name, fetch, index.sha256, index.records)


def _read_index(folder: Path) -> _Index | None:
    """An entry's index, or None if the entry is absent or damaged."""
    try:
        index = _Index.model_validate_json((folder / "index.json").read_bytes())
        whole = (folder / "text").stat().st_size == index.size
    except (OSError, ValueError):
        return None
    if not whole or not index.records:
        return None
    if index.checksum is not None and index.checksum != index.computed_checksum():
        return None
    return index


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Let no other process make this entry meanwhile."""
    from filelock import FileLock

    with writing_to(folder), FileLock(folder.with_name(f"{folder.name}.lock")):
        yield


def _convert(folder: Path, name: str, fetch: Fetch) -> _Index:
    """Make a file's entry and return its index. Another process sees all of the entry or none."""
    draft = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        scratch = draft / "scratch"
        scratch.mkdir(parents=True)
        with fetch() as source:
            parse = partial(parse_record, published=source.published)
            records = read_rows(source.path, source.kind, name, scratch, parse, KNOWN_COLUMNS)
            index = _write_entry(records, source.sha256, name, draft)
        shutil.rmtree(scratch)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return index


def _write_entry(records: Iterable[Record], sha256: str, name: str, folder: Path) -> _Index:
    from tqdm import tqdm

    cached = []
    offsets: dict[str, int] = {}
    rows_by_warning: defaultdict[RowWarning, list[int]] = defaultdict(list)
    with (folder / "text").open("wb") as text:
        progress = tqdm(records, desc=f"Indexing {name}", unit=" rows", leave=False)
        for row, record in enumerate(progress, 1):
            blob = _as_json(record.history)
            conversation = _conversation_digest(blob)
            if conversation not in offsets:
                offsets[conversation] = text.tell()
                text.write(blob)
            place = {"conversation": conversation, "offset": offsets[conversation], "size": len(blob)}
            needles = {"ordinal": record.found.ordinal, "needle_spans": _spans(blob, record.found.texts)}
            cached.append(CachedRecord.model_validate(vars(record) | place | needles))
            for warning in record.warnings:
                rows_by_warning[warning].append(row)
        index = _Index(sha256=sha256, size=text.tell(), records=cached, doubts=rows_by_warning)
    index.checksum = index.computed_checksum()
    (folder / "index.json").write_text(index.model_dump_json(), encoding="utf-8")
    return index


def _spans(blob: bytes, texts: Iterable[str]) -> list[tuple[int, int]] | None:
    """The offset and the size of each text within a conversation's JSON; None if one is not there."""
    spans = []
    start = 0
    for text in texts:
        escaped = json.dumps(text)[1:-1].encode()
        start = blob.find(escaped, start)
        if start < 0:
            return None
        spans.append((start, len(escaped)))
    return spans


def _read_text(file: BinaryIO, offset: int, size: int) -> str:
    """The text that a span of a JSON file spells. The span leaves out the quotes."""
    file.seek(offset)
    return str(json.loads(b'"%s"' % file.read(size)))


def _as_json(history: list[MessageTuple]) -> bytes:
    """The bytes of a compact `json.dumps`, but faster. Logs hold their hash, so they must not change."""
    return _HISTORY.dump_json(history, ensure_ascii=True).replace(b"\x7f", b"\\u007f")


def _conversation_digest(blob: bytes) -> str:
    return hashlib.sha256(blob).hexdigest()[:_DIGEST_CHARS]
