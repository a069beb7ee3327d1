"""Users' relative paths.

Inspect changes into a task file's folder while it builds the task. For this package's two task
files that folder means nothing to the user, so the directory they were in is noted on import,
which Inspect does first.
"""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_ON_IMPORT = Path.cwd()


def users_directory() -> Path:
    for directory in (Path.cwd(), _ON_IMPORT):
        if directory.resolve() != PACKAGE:
            return directory
    return Path(os.environ.get("PWD", PACKAGE))


def users_path(path: str | os.PathLike[str]) -> Path:
    return users_directory() / Path(path).expanduser()
