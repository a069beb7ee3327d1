"""MRCR, and retry around any task, for Inspect AI."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inspect_tasks.wrapping import with_retry

__all__ = ["with_retry"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command starts before Inspect is imported.
    if name == "with_retry":
        from inspect_tasks.wrapping import with_retry

        return with_retry
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
