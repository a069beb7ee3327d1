"""The cache's folder, and its small files."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inspect_tasks.inputs.arguments import InputError

VERSION = 1


def cache_path(*parts: str) -> Path:
    """A path in the cache, which lives in Hugging Face's and so moves with HF_HOME."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "inspect-tasks", f"v{VERSION}", *parts)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Make the folder around a path in the cache, and name the path in any failure of the disk."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(
            f"Could not write to the cache at {path}: {error}. "
            "Make room, or set HF_HOME to a folder that can be written."
        ) from None


def read_small_file(path: Path) -> str:
    """The text of a small file in the cache, or "" if it cannot be read. The caller checks the text."""
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, ValueError):
        return ""


def write_small_file(path: Path, text: str) -> None:
    """Write a small file in the cache, so that another process sees all of it or none.

    A failure is ignored, as such a file only saves time.
    """
    draft = path.with_name(f"{path.name}.{os.getpid()}.partial")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
