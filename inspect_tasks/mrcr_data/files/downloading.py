"""Downloads that outlast a busy server and a broken connection."""

import logging
from collections.abc import Callable
from pathlib import Path

import httpx
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from inspect_tasks.model_calls.replies import causes_of
from inspect_tasks.mrcr_data.files.cache import read_small_file, write_small_file

Approve = Callable[[int], None]
"""Is told the bytes of a download before it starts, and raises to prevent it."""

_BUSY = (408, 429, 500, 502, 503, 504)
_TRIES = 8
_SILENCE_SECONDS = 20

logger = logging.getLogger(__name__)


def _is_busy(error: BaseException) -> bool:
    """Whether a server has said that it is busy. The hub's client wraps such an error in others."""
    responses = (getattr(cause, "response", None) for cause in causes_of(error))
    return any(response is not None and response.status_code in _BUSY for response in responses)


# The waits add up to over five minutes, which is the window in which the hub counts requests.
with_retries = Retrying(
    retry=retry_if_exception(_is_busy),
    stop=stop_after_attempt(_TRIES),
    wait=wait_exponential(multiplier=3),
    before_sleep=lambda _: logger.warning("The data's server is busy, so the download waits."),
    reraise=True,
)
"""Calls a function again while the server says that it is busy. One that is out of reach fails at once."""


def download(url: str, target: Path, approve: Approve | None = None) -> None:
    """Fetch a file, going on from what an earlier try left in `target` if the file is still the same."""
    while not with_retries(_fetch_rest, url, target, approve):
        # One approval covers the whole file.
        approve = None


def discard(target: Path) -> None:
    target.unlink(missing_ok=True)
    _version_file(target).unlink(missing_ok=True)


def _fetch_rest(url: str, target: Path, approve: Approve | None) -> bool:
    """Add to `target` what it lacks. True once it is whole; False if another request is needed."""
    from tqdm import tqdm

    version = read_small_file(_version_file(target))
    had = target.stat().st_size if target.exists() else 0
    # Asking for the last byte again makes the range valid for a file that is already whole.
    rest = {"Range": f"bytes={had - 1}-", "If-Range": version} if had and version else {}
    headers = rest | {"Accept-Encoding": "identity"}
    with httpx.stream("GET", url, headers=headers, timeout=_SILENCE_SECONDS, follow_redirects=True) as reply:
        if rest and reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            discard(target)
            return False
        reply.raise_for_status()
        start = had - 1 if reply.status_code == httpx.codes.PARTIAL_CONTENT else 0
        size = _size_of_the_file(reply)
        if approve:
            approve(size - start)
        name = url.rpartition("/")[2]
        progress = tqdm(desc=name, initial=start, total=size, unit="B", unit_scale=True)
        with progress, target.open("ab") as file:
            file.truncate(start)
            served_version = reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")
            write_small_file(_version_file(target), served_version)
            written = start
            try:
                for chunk in reply.iter_bytes():
                    written += file.write(chunk)
                    progress.update(len(chunk))
            except httpx.TransportError:
                if written > had:
                    return False
                raise
    if written < size and written <= had:
        raise httpx.ReadError(f"the server sent {written:,} of {size:,} bytes")
    return written >= size


def _size_of_the_file(reply: httpx.Response) -> int:
    """The bytes of the whole file. Without them, one that is cut at a row's end would pass for whole."""
    whole = reply.headers.get("Content-Range", "").rpartition("/")[2]
    # Google's storage gives the size in a header of its own too, which a proxy leaves as it is.
    stated = whole or reply.headers.get("Content-Length") or reply.headers.get("x-goog-stored-content-length")
    if not (stated and stated.isdigit()):
        raise httpx.ReadError(
            "the server did not state the file's size, so a broken download could not be told"
        )
    return int(stated)


def _version_file(target: Path) -> Path:
    """The small file that holds the server's version of a download, such as its ETag."""
    return target.with_name(f"{target.name}.version")
