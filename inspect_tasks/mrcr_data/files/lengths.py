"""The length of rows that do not state one: o200k_base tokens of the messages and the answer."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from inspect_tasks.mrcr_data.files.cache import cache_path, writing_to
from inspect_tasks.mrcr_data.files.converted import CachedFile, CachedRecord
from inspect_tasks.mrcr_data.rows import digest, estimated_tokens

_VOCABULARY_SECONDS = 25

logger = logging.getLogger(__name__)


class Lengths(NamedTuple):
    tokens: list[int]
    estimated: bool


def lengths(records: Sequence[tuple[CachedFile, CachedRecord]]) -> Lengths:
    """Each record's tokens: as stated, as counted before, counted now, or failing that estimated."""
    keys = [digest(record.conversation, record.question, record.answer) for _, record in records]
    unstated = {
        key: (file, record)
        for key, (file, record) in zip(keys, records, strict=True)
        if record.tokens is None
    }
    counts = _counts(unstated) if unstated else {}
    tokens = [
        record.tokens or counts.get(key) or estimated_tokens(record.chars + len(record.answer))
        for key, (_, record) in zip(keys, records, strict=True)
    ]
    return Lengths(tokens, estimated=any(key not in counts for key in unstated))


def _counts(records: dict[str, tuple[CachedFile, CachedRecord]]) -> dict[str, int]:
    """The cache's token counts by key, after adding those of `records` that can be counted."""
    path = cache_path("tokens.sqlite")
    with writing_to(path):
        try:
            counts = dict(_execute(path, "SELECT row, tokens FROM counts"))
        except sqlite3.DatabaseError:
            path.unlink()
            counts = {}
        missing = {key: record for key, record in records.items() if key not in counts}
        for key, tokens in _counted(missing) if missing else ():
            counts[key] = tokens
            with suppress(sqlite3.DatabaseError):
                _execute(path, "INSERT OR REPLACE INTO counts VALUES (?, ?)", key, tokens)
    return counts


def _execute(path: Path, statement: str, *values: object) -> list[Any]:
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS counts (row TEXT PRIMARY KEY, tokens INTEGER)")
            return database.execute(statement, values).fetchall()
    except sqlite3.OperationalError as error:
        # The file is locked or cannot be written, which says nothing of its content.
        raise OSError(error) from None


def _counted(records: dict[str, tuple[CachedFile, CachedRecord]]) -> Iterator[tuple[str, int]]:
    """Each record's key and tokens; nothing if they cannot be counted."""
    from tqdm import tqdm

    count = _counter()
    if count is None:
        return

    def count_row(key: str) -> tuple[str, int]:
        file, record = records[key]
        return key, count(record.answer) + sum(count(message.content) for message in file.messages(record))

    # Threads are enough, as tiktoken releases the GIL.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counted = pool.map(count_row, records)
        yield from tqdm(counted, desc="Counting tokens", total=len(records), unit=" rows", leave=False)


def _counter() -> Callable[[str], int] | None:
    """A function that counts a text's tokens; None, with a warning, if the vocabulary cannot be loaded."""
    import tiktoken

    loading: Future[tiktoken.Encoding] = Future()

    def load() -> None:
        try:
            loading.set_result(tiktoken.get_encoding("o200k_base"))
        except Exception as error:
            loading.set_exception(error)

    # tiktoken's download has no time limit, and hangs behind a firewall that drops packets.
    threading.Thread(target=load, daemon=True).start()
    try:
        encoding = loading.result(_VOCABULARY_SECONDS)
    except Exception as error:
        logger.warning(
            f"tiktoken's o200k_base vocabulary could not be loaded ({type(error).__name__}), so lengths are "
            "estimated from characters, and rows near the edge of a bin may be in the wrong one. "
            "Without a network, point TIKTOKEN_CACHE_DIR at a copy of tiktoken's cache."
        )
        return None
    return lambda text: len(encoding.encode_to_numpy(text, disallowed_special=()))
