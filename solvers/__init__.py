"""Solvers: the retry loop, and the loading of MRCR's conversations."""

from inspect_tasks.solvers.retrying import retry

__all__ = ["retry"]
