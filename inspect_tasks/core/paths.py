"""Users' relative paths.

Inspect changes into a task file's folder while it builds the task. For this package's two task
files that folder means nothing to the user, so the directory they were in is noted on import,
which Inspect does first.
"""

import os
from pathlib import Path

_ON_IMPORT = Path.cwd()


def is_package_folder(folder: Path) -> bool:
    """True of any copy: a checkout's task file may run against a package installed elsewhere."""
    return all((folder / name).is_file() for name in ("mrcr.py", "retry.py", "_registry.py"))


def users_directory() -> Path:
    for directory in (Path.cwd(), _ON_IMPORT):
        if not is_package_folder(directory):
            return directory
    return Path(os.environ.get("PWD", _ON_IMPORT))


def users_path(path: str | os.PathLike[str]) -> Path:
    return users_directory() / Path(path).expanduser()
