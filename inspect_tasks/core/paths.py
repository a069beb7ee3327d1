"""Users' relative paths.

Inspect changes into a task file's folder while it builds the task, and keeps the directory that it left
to itself. For this package's two task files that folder means nothing to the user.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

_last_outside = Path.cwd()
"""The last directory that this process was in, apart from the package's folder."""


def is_package_folder(folder: Path) -> bool:
    """True of any copy: a checkout's task file may run against a package installed elsewhere."""
    return all((folder / name).is_file() for name in ("mrcr.py", "retry.py", "_registry.py"))


def users_directory() -> Path:
    for directory in (Path.cwd(), _last_outside):
        if not is_package_folder(directory):
            return directory
    return Path(os.environ.get("PWD", _last_outside))


def users_path(path: str | os.PathLike[str]) -> Path:
    return users_directory() / Path(path).expanduser()


def _note_directory(event: str, arguments: object) -> None:
    global _last_outside
    if event == "os.chdir":
        with suppress(OSError):
            _last_outside = users_directory()


# Only a Python program changes its directory between runs. The `inspect` command is spared the hook.
if not ((_command := click.get_current_context(silent=True)) and _command.find_root().info_name == "inspect"):
    sys.addaudithook(_note_directory)
