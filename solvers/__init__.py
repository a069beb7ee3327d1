"""Solvers: the retry loop, and the loading of MRCR's conversations."""

from inspect_tasks.solvers.attempts.solver import retry

__all__ = ["retry"]
