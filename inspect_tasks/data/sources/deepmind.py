"""Google DeepMind's release, "MRCR v2" (Apache-2.0): one CSV file for each needle count and bin."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from inspect_tasks.core.arguments import InputError
from inspect_tasks.data.bins import STANDARD, TO_128K, Bin
from inspect_tasks.data.files.cache import CachedFile, cache_path, cached_file
from inspect_tasks.data.rows import CHARS_PER_TOKEN, Data, Row, digest
from inspect_tasks.data.selection import NEEDLES, Available, Selection

URL_SETTING = "INSPECT_TASKS_DEEPMIND_URL"
AVAILABLE = Available(NEEDLES, STANDARD, default_needles=(8,), default_bins=TO_128K)

_URL = "https://storage.googleapis.com/mrcr_v2"
_SILENCE_SECONDS = 20


def load(selection: Selection) -> Data:
    rows: list[Row] = []
    hashes = []
    for bin in selection.bins:
        if selection.num_examples and len(rows) >= selection.num_examples:
            break
        found = []
        for needles in selection.needles:
            file = _file(needles, bin)
            hashes.append(file.sha256)
            for number, record in enumerate(file.records):
                # Rows are numbered within their file, so the id names the bin too.
                id = f"{needles}n-{bin.edge}-{number:04d}"
                tokens = record.tokens or round(record.chars / CHARS_PER_TOKEN)
                found.append(file.row(record, id=id, needles=needles, row=number, bin=bin, tokens=tokens))
        rows += replace(selection, num_examples=None).apply(found)
    return Data(rows[: selection.num_examples], {"source": "deepmind", "sha256": digest(*hashes)})


def _file(needles: int, bin: Bin) -> CachedFile:
    base = (os.environ.get(URL_SETTING) or _URL).rstrip("/")
    name = f"mrcr_v2p1_{needles}needle_in_({bin.low},{bin.high})_dynamic_fewshot_text_style_fast.csv"
    # With no published checksums, a mirror's files must not pass for another host's.
    folder = cache_path("deepmind", digest(base)[:12], f"{needles}n-{bin.label}")
    return cached_file(folder, name, ".csv", partial(_download, f"{base}/{name}"))


def _download(url: str, target: Path) -> Path:
    import httpx
    from tqdm import tqdm

    try:
        with httpx.stream("GET", url, timeout=_SILENCE_SECONDS, follow_redirects=True) as response:
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) or None
            progress = tqdm(desc=url.rpartition("/")[2], total=size, unit="B", unit_scale=True)
            with progress, target.open("wb") as file:
                for chunk in response.iter_bytes(2**20):
                    file.write(chunk)
                    progress.update(len(chunk))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Could not download {url}, and it is not in the cache ({type(error).__name__}: {cause}). "
            f"Set {URL_SETTING} to a mirror. Without a network, use -T source=synthetic, "
            "or local files with -T source=PATH."
        ) from error
    return target
