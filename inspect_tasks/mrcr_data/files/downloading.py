"""Downloads that outlast a busy server and a broken connection."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from inspect_tasks.model_calls.replies import causes_of
from inspect_tasks.mrcr_data.files.cache import read_small_file, write_small_file

Approve = Callable[[int], None]
"""Is told the bytes of a download before it starts, and raises to prevent it."""

Answer = TypeVar("Answer")

_BUSY = (408, 429, 500, 502, 503, 504)
_TRIES = 8
# The hub counts requests in windows of five minutes.
_MAX_WAIT_SECONDS = 300
_SILENCE_SECONDS = 20

logger = logging.getLogger(__name__)


def with_retries(request: Callable[[], Answer]) -> Answer:
    """Make a request again while the server says that it is busy. One that is out of reach fails at once."""
    retrying = Retrying(
        retry=retry_if_exception(lambda error: _busy_response(error) is not None),
        stop=stop_after_attempt(_TRIES),
        wait=_wait,
        before_sleep=lambda state: logger.warning(
            f"The data's server is busy. Retrying in {state.upcoming_sleep:.0f} s."
        ),
        reraise=True,
    )
    return retrying(request)


def download(url: str, target: Path, approve: Approve | None = None) -> None:
    """Fetch a file, going on from what an earlier try left in `target` if the file is still the same."""
    while not with_retries(partial(_fetch_rest, url, target, approve)):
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
        size = int(reply.headers.get("Content-Length", 0))
        if approve:
            approve(size)
        name = url.rpartition("/")[2]
        progress = tqdm(desc=name, initial=start, total=start + size, unit="B", unit_scale=True)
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
    return True


def _version_file(target: Path) -> Path:
    """The small file that holds the server's version of a download, such as its ETag."""
    return target.with_name(f"{target.name}.version")


def _busy_response(error: BaseException | None) -> httpx.Response | None:
    """The response that says the server is busy, if an error or one of its causes holds one.

    The hub's client has error classes of its own, and wraps some of them in others.
    """
    responses = (getattr(cause, "response", None) for cause in causes_of(error))
    return next((each for each in responses if each is not None and each.status_code in _BUSY), None)


def _wait(state: RetryCallState) -> float:
    """The seconds before the next try: as many as the server asks for, or else twice as many each time."""
    error = state.outcome.exception() if state.outcome else None
    response = _busy_response(error)
    asked = response.headers.get("Retry-After", "") if response else ""
    seconds = int(asked) if asked.isdigit() else 2**state.attempt_number
    return min(seconds, _MAX_WAIT_SECONDS)
