"""MRCR, and retry around any task, for Inspect AI."""

from inspect_tasks.wrapper.task import with_retry

__all__ = ["with_retry"]
