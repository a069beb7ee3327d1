"""Users' own files and folders."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from inspect_ai.util import warn_once

from inspect_tasks.inputs.arguments import InputError, listing, one_of
from inspect_tasks.mrcr_data.bins import ALL
from inspect_tasks.mrcr_data.files.binning import select_by_length
from inspect_tasks.mrcr_data.files.cache import cache_path, file_sha256, read_small_file, write_small_file
from inspect_tasks.mrcr_data.files.converted import CachedFile, SourceFile, cached_file
from inspect_tasks.mrcr_data.files.unpacking import COMPRESSIONS, FORMATS, KINDS, kind_of
from inspect_tasks.mrcr_data.rows import Data, digest
from inspect_tasks.mrcr_data.selection import NEEDLES, Available, Filters

_NOT_DATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
# A word of the hub's convention, or any name in front of a shard's number.
_SPLIT = re.compile(
    r"(?<![a-z])(train|test|validation|valid|val|dev)(?![a-z])|(?<=^data/)\w+(?=-\d{5}-of-\d{5})"
)
_CHECKS = 2
"""The version of the checks on a row. A user's file is at hand, so a new version converts it again."""

logger = logging.getLogger(__name__)


def load(path: Path, split: str, filters: Filters) -> Data:
    paths = _data_files(path, split)
    # A mistyped argument is refused before a large file is read.
    replace(filters, needles=None).resolve(Available(NEEDLES, ALL))
    files = [_file(file) for file in paths]
    records = [record for file in files for record in file.records]
    if len({record.format for record in records}) > 1:
        raise InputError(
            f"source={path} mixes rows in OpenAI's columns with rows in DeepMind's. "
            "Their graders differ, so run them apart."
        )
    needle_counts = sorted({record.needles for record in records})
    selection = filters.resolve(Available(needle_counts, ALL))
    sha256 = files[0].sha256 if path.is_file() else digest(*(file.sha256 for file in files))
    return select_by_length(files, selection, {"source": "local", "name": path.name, "sha256": sha256})


def _data_files(path: Path, split: str) -> list[Path]:
    """The data files of a split, where `path` is a file, a folder of files or one from `save_to_disk`."""
    if (path / "dataset_dict.json").is_file():
        splits = _saved(path / "dataset_dict.json", "splits")
        folder = path / one_of("split", split, splits)
        return _data_files(folder, "train")
    if path.is_file():
        return _in_split([path], path.parent, split)
    if (path / "state.json").is_file() and (path / "dataset_info.json").is_file():
        one_of("split", split, ["train"])
        # Beside its shards, a folder from save_to_disk may hold the caches of later map() calls.
        return [path / shard["filename"] for shard in _saved(path / "state.json", "_data_files")]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (*KINDS, *COMPRESSIONS)
        and not file.is_dir()
        and file.name not in _NOT_DATA
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise InputError(f"source={path} holds no data file. The formats are {FORMATS}.")
    return _in_split(files, path, split)


def _saved(path: Path, field: str) -> list[Any]:
    """The list under `field` in a JSON file that `save_to_disk` wrote."""
    try:
        return list(json.loads(path.read_bytes())[field])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not as save_to_disk writes it: {error!r}") from None


def _in_split(files: list[Path], folder: Path, split: str) -> list[Path]:
    """The files of a split, by the word in their path. Files with no such word count as `train`."""
    words = {file: _SPLIT.search(file.relative_to(folder).as_posix().lower()) for file in files}
    splits = {file: word[0] if word else "train" for file, word in words.items()}
    present = sorted(set(splits.values()))
    if len(present) == 1 and split == "train":
        return files
    one_of("split", split, present)
    chosen = [file for file in files if splits[file] == split]
    if len(present) > 1 and not all(words.values()):
        others = listing(file.name for file in files if file not in chosen)[:300]
        warn_once(logger, f"split={split} of {folder} leaves out files whose names give another: {others}.")
    return chosen


def _file(path: Path) -> CachedFile:
    kind = kind_of(path)
    try:
        sha256 = _sha256(path)
    except OSError as error:
        raise InputError(f"Could not read {path}: {error}") from None
    if kind is None:
        raise InputError(f"The name of {path} gives no known format. The formats are {FORMATS}.")
    folder = cache_path("local", f"{sha256}{kind}.{_CHECKS}")
    return cached_file(folder, str(path), partial(_unchanged, SourceFile(path, kind, sha256)))


@contextmanager
def _unchanged(file: SourceFile) -> Iterator[SourceFile]:
    """Provide a file if it still has its hash, under which its entry is kept."""
    if not file.path.is_file() or _sha256(file.path) != file.sha256:
        raise InputError(f"{file.path} has changed during the run. Start a new one.")
    yield file


def _sha256(path: Path) -> str:
    """The file's hash, from the cache if its size and times are as they were."""
    stat = path.stat()
    state = digest(str(path.resolve()), str((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)))
    hash_file = cache_path("local", "stamps", state)
    sha256 = read_small_file(hash_file)
    if not re.fullmatch(r"[0-9a-f]{64}", sha256):
        sha256 = file_sha256(path)
        write_small_file(hash_file, sha256)
    return sha256
