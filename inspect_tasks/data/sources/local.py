"""Users' own files and folders."""

import json
from dataclasses import replace
from pathlib import Path

from inspect_tasks.core.arguments import InputError, listing, one_of
from inspect_tasks.data.bins import ALL
from inspect_tasks.data.files.binning import select_by_length
from inspect_tasks.data.files.cache import CachedFile, cache_path, cached_file, file_sha256, write_note
from inspect_tasks.data.files.reading import COMPRESSIONS, KINDS, kind_of
from inspect_tasks.data.rows import Data, digest
from inspect_tasks.data.selection import NEEDLES, Available, Filters

_NOT_DATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_FORMATS = f"{listing(KINDS)}; text may be compressed as {listing(COMPRESSIONS)}"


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
    selection = filters.resolve(Available(sorted({record.needles for record in records}), ALL))
    sha256 = files[0].sha256 if path.is_file() else digest(*(file.sha256 for file in files))
    return select_by_length(files, selection, {"source": "local", "name": path.name, "sha256": sha256})


def _data_files(path: Path, split: str) -> list[Path]:
    if (path / "dataset_dict.json").is_file():
        splits = json.loads((path / "dataset_dict.json").read_bytes())["splits"]
        path /= one_of("split", split, splits)
    else:
        one_of("split", split, ["train"])
    if path.is_file():
        return [path]
    if (path / "state.json").is_file() and (path / "dataset_info.json").is_file():
        # Beside its shards, a folder from save_to_disk may hold the caches of later map() calls.
        state = json.loads((path / "state.json").read_bytes())
        return [path / shard["filename"] for shard in state["_data_files"]]
    files = sorted(
        file
        for file in path.rglob("*")
        if (kind_of(file) or file.suffix in COMPRESSIONS)
        and not file.is_dir()
        and file.name not in _NOT_DATA
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise InputError(f"source={path} holds no data file. The formats are {_FORMATS}.")
    return files


def _file(path: Path) -> CachedFile:
    kind = kind_of(path)
    if kind is None:
        raise InputError(f"The name of {path} gives no known format. The formats are {_FORMATS}.")
    try:
        stat = path.stat()
        stamp = digest(str(path.resolve()), str((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)))
        note = cache_path("local", "stamps", stamp)
        if not note.exists():
            write_note(note, file_sha256(path))
    except OSError as error:
        raise InputError(f"Could not read {path}: {error}") from None
    folder = cache_path("local", note.read_text(encoding="utf-8") + kind)
    return cached_file(folder, str(path), kind, lambda _: path)
