"""Users' relative paths.

Inspect changes into a task file's folder while it builds the task, and keeps the directory that it left
to itself. For this package's two task files that folder means nothing to the user.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

_last_outside = Path.cwd()
"""The last directory that this process was in, apart from the package's folder."""


def is_package_folder(folder: Path) -> bool:
    """Whether a folder is any copy of this package. A checkout may run against one installed elsewhere."""
    return all((folder / name).is_file() for name in ("mrcr.py", "retry.py", "_registry.py"))


def users_directory() -> Path:
    """The working directory, or the one before it if that is the package's folder."""
    for directory in (Path.cwd(), _last_outside):
        if not is_package_folder(directory):
            return directory
    return Path(os.environ.get("PWD", _last_outside))


def users_path(path: str | os.PathLike[str]) -> Path:
    return users_directory() / Path(path).expanduser()


def _remembering_chdir(path: Any) -> None:
    """`os.chdir`, which first remembers the directory that it leaves."""
    global _last_outside
    with suppress(OSError):
        _last_outside = users_directory()
    _own_chdir(path)


def _under_the_inspect_command() -> bool:
    command = click.get_current_context(silent=True)
    return command is not None and command.find_root().info_name == "inspect"


# Only a Python program changes its directory between runs. Inspect tells a task nothing of the directory
# that it left, so the change itself is the one place to learn it.
_own_chdir = os.chdir
if not _under_the_inspect_command():
    os.chdir = _remembering_chdir
    if _own_chdir in os.supports_fd:
        os.supports_fd.add(_remembering_chdir)
