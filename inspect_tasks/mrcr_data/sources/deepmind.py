"""Google DeepMind's release, "MRCR v2" (Apache-2.0): for each needle count, a CSV file for each bin.

A further file, `upto_128K`, holds rows of all lengths up to 128k. It is not known to equal the first five.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx

from inspect_tasks.inputs.arguments import InputError, items
from inspect_tasks.mrcr_data.bins import STANDARD, TO_128K, Bin, bin_of
from inspect_tasks.mrcr_data.files.cache import cache_path, file_sha256
from inspect_tasks.mrcr_data.files.converted import CachedFile, SourceFile, cached_file
from inspect_tasks.mrcr_data.files.downloading import Approve, discard, download
from inspect_tasks.mrcr_data.origins import Origin
from inspect_tasks.mrcr_data.rows import Data, Row, digest, estimated_tokens, rows_by_cell_name
from inspect_tasks.mrcr_data.selection import NEEDLES, Available, Filters, Selection

URL_SETTING = "INSPECT_TASKS_DEEPMIND_URL"
UPTO_128K = "upto_128K"

_AVAILABLE = Available(NEEDLES, STANDARD, default_needles=(8,), default_bins=TO_128K)
_URL = "https://storage.googleapis.com/mrcr_v2"


def load(filters: Filters, approve: Approve | None = None) -> Data:
    """The selected rows. If `bins` names the file `upto_128K`, any other bins choose among its rows."""
    others = without_upto_128k(filters)
    if others == filters:
        return _of_each_bins_file(filters.resolve(_AVAILABLE), approve)
    return _of_upto_128k(others, approve)


def without_upto_128k(filters: Filters) -> Filters:
    """The same filters, without the name of that file among their bins."""
    bins = [str(item) for item in items(filters.bins)]
    others = [item for item in bins if item.strip().lower() != UPTO_128K.lower()]
    return filters if others == bins else replace(filters, bins=others or None)


def _of_each_bins_file(selection: Selection, approve: Approve | None) -> Data:
    rows: list[Row] = []
    selected: list[Row] = []
    hashes = []
    for bin in selection.bins:
        for needles in selection.needles:
            file = _file(needles, f"in_({bin.low},{bin.high})", bin.label, approve)
            hashes.append(file.sha256)
            rows += _rows(file, needles, bin)
        selected = selection.apply(rows)
        if len(selected) == selection.num_examples:
            break
    return Data(selected, {"source": "deepmind", "sha256": digest(*hashes)}, rows_by_cell_name(rows))


def _of_upto_128k(filters: Filters, approve: Approve | None) -> Data:
    needles = filters.resolve(_AVAILABLE).needles
    files = {count: _file(count, UPTO_128K, UPTO_128K, approve) for count in needles}
    rows = [row for count, file in files.items() for row in _rows(file, count, bin=None)]
    selection = filters.resolve(Available(needles, sorted({row.bin for row in rows})))
    sha256 = digest(*(file.sha256 for file in files.values()))
    origin: Origin = {"source": "deepmind", "file": UPTO_128K, "sha256": sha256}
    return Data(selection.apply(rows), origin, rows_by_cell_name(rows))


def _rows(file: CachedFile, needles: int, bin: Bin | None) -> Iterator[Row]:
    """The rows of one bin's file. With no bin, those of `upto_128K`, which are binned by `context_len`."""
    for number, record in enumerate(file.records):
        # Rows are numbered within their file, so the id names the file too.
        id = f"{needles}n-{bin.edge if bin else 'upto128k'}-{number:04d}"
        tokens = record.tokens or estimated_tokens(record.chars)
        row = file.row(record, id=id, needles=needles, row=number, bin=bin or bin_of(tokens), tokens=tokens)
        # Their rows share prefixes, and the files that are not selected are not at hand.
        yield replace(row, may_share_prefix=True)


def _file(needles: int, lengths: str, name_in_cache: str, approve: Approve | None) -> CachedFile:
    """A file of the release. `lengths` is the part of its name that says how long its rows are."""
    base = (os.environ.get(URL_SETTING) or _URL).rstrip("/")
    name = f"mrcr_v2p1_{needles}needle_{lengths}_dynamic_fewshot_text_style_fast.csv"
    # With no published checksums, a mirror's files must not pass for another host's.
    folder = cache_path("deepmind", digest(base)[:12], f"{needles}n-{name_in_cache}")
    return cached_file(folder, name, partial(_downloaded, f"{base}/{name}", folder, approve))


@contextmanager
def _downloaded(url: str, folder: Path, approve: Approve | None) -> Iterator[SourceFile]:
    """Download a file, provide it while it is converted, and then remove it.

    The download stays after a failure of the network or the disk, so that the next run resumes it.
    """
    target = folder.with_name(f"{folder.name}.download")
    try:
        download(url, target, approve)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Could not download {url}, and it is not in the cache ({type(error).__name__}: {cause}). "
            f"Run again to resume, or set {URL_SETTING} to a mirror. Without a network, use "
            "-T source=synthetic, or local files with -T source=PATH."
        ) from error
    try:
        yield SourceFile(target, ".csv", file_sha256(target), published=True)
    except InputError as error:
        discard(target)
        raise InputError(
            f"{error} The download {target} is removed, so the next run fetches it anew."
        ) from None
    discard(target)
