"""Running a user's Python file, as in `file.py@name`. Inspect's registry takes no file paths."""

import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from inspect_ai.util import LimitExceededError

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.inputs.paths import is_package_folder, users_path


def split_reference(text: str) -> tuple[Path, str] | None:
    """The file and the name, which may be empty, if the text is `file.py` or `file.py@name`."""
    file, at, name = text.rpartition("@")
    if not (at and file.endswith(".py")):
        file = text
        name = ""
    if not file.endswith(".py"):
        return None
    return users_path(file).resolve(), name


@contextmanager
def running(argument: str, path: Path) -> Iterator[ModuleType]:
    """Run a file and provide its module.

    Within the block, the file's folder is the working directory and can be imported from.
    """
    spec = spec_from_file_location(f"inspect_tasks_{argument}_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"{argument} names the file {path}, which does not exist.")
    original = sys.path
    # This package's folder must not shadow the file's own modules.
    sys.path = [entry for entry in original if not is_package_folder(Path(entry))] + [str(path.parent)]
    try:
        with chdir(path.parent):
            module = module_from_spec(spec)
            # Only while it runs: a module that stayed would make Inspect log this file as the task's.
            sys.modules[spec.name] = module
            try:
                spec.loader.exec_module(module)
            except Exception as error:
                raise InputError(f"{argument}: running {path} raised {error!r}") from error
            finally:
                del sys.modules[spec.name]
            yield module
    finally:
        sys.path = original


def function_in(module: ModuleType, argument: str, name: str) -> Callable[..., Any]:
    functions: dict[str, Callable[..., Any]] = {
        key: value for key, value in vars(module).items() if callable(value)
    }
    if name not in functions:
        own = [key for key, value in functions.items() if getattr(value, "__module__", "") == module.__name__]
        raise InputError(
            f"{argument} must be file.py@name, and {module.__file__} has no function {name!r}. "
            f"It has: {listing(own) or 'none'}."
        )
    return functions[name]


@contextmanager
def calling(what: str) -> Iterator[None]:
    """Name a user's function in any error that it raises in this block. A limit is no error of its own."""
    try:
        yield
    except LimitExceededError:
        raise
    except Exception as error:
        raise InputError(f"The {what} raised {error!r:.500}") from error
