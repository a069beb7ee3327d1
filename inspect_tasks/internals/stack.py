# inspect-evals-lint: ignore-file[private_api_imports] -- see "Workarounds" in docs/development.md
"""What Inspect holds only in the local variables of the functions that call a task."""

import traceback
from pathlib import Path

from inspect_tasks.internals import wanted


def directory_before_loading() -> Path | None:
    """The working directory that Inspect has left to load a task's file, if it is doing so."""
    with wanted("inspect-tasks takes relative paths from the directory in which the program began"):
        from inspect_ai._eval.loader import create_tasks

        frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code is create_tasks.__code__)
        return next((frame.f_locals["root_dir"] for frame in frames), None)
    return None
