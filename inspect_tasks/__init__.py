"""MRCR, and retry around any task, for Inspect AI."""

from inspect_tasks.mrcr import mrcr
from inspect_tasks.retry import retry
from inspect_tasks.retry_task.task import with_retry

__all__ = ["mrcr", "retry", "with_retry"]
