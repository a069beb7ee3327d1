"""Finding and building the task that `-T base=…` names."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import chdir, suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.util import SandboxEnvironmentSpec, registry_info

from inspect_tasks.inputs.arguments import InputError, listing, refusal
from inspect_tasks.inputs.paths import is_package_folder, users_directory
from inspect_tasks.inputs.python_files import running, split_reference
from inspect_tasks.internals.registry import registered_tasks, sandbox_config_files
from inspect_tasks.retry_task.base_arguments import BaseArguments, source_file

Factory = Callable[..., Task]
Base = str | Task | Factory

_PACKAGE = "inspect_tasks"
_RETRY = f"{_PACKAGE}/retry"


def load_base(base: object, base_env: object, arguments: BaseArguments) -> Task:
    """The base task, built as `inspect eval` would build it."""
    if (base is None) == (base_env is None):
        raise InputError("Give base (or its other name base_env, but not both), such as -T base=mrcr.")
    base = base_env if base is None else base
    if isinstance(base, Task):
        arguments.check_none_is_needed()
        return base
    if callable(base):
        return _build(base, arguments, users_directory())
    if not isinstance(base, str | Path):
        raise refusal("base", base, "mrcr, package/task, a task's name, file.py or file.py@task")
    if reference := split_reference(str(base)):
        path, name = reference
        return _from_file(path, name, arguments)
    return _from_package(str(base), arguments)


def _from_file(path: Path, name: str, arguments: BaseArguments) -> Task:
    """Build the task of this name in a file, or the file's only task if the name is empty."""
    if is_package_folder(path.parent):
        return _from_package(f"{_PACKAGE}/{name or path.stem}", arguments)
    with running("base", path) as module:
        tasks = {_short_name(key): task for key, task in _tasks_in(vars(module)).items()}
        defined_here = [key for key, task in tasks.items() if task.__module__ == module.__name__]
        # Tasks that the file only imports are on offer if it defines none.
        offered = defined_here or list(tasks)
        if name in tasks:
            return _build(tasks[name], arguments, path.parent)
        if not name and len(offered) == 1:
            return _build(tasks[offered[0]], arguments, path.parent)
    if name:
        problem = f"has no task {name!r}"
    elif offered:
        problem = "has more than one task"
    else:
        problem = "has no @task"
    candidates = listing(f"{path.name}@{key}" for key in offered) or "none"
    raise InputError(f"base: {path} {problem}. The candidates are: {candidates}.")


def _from_package(name: str, arguments: BaseArguments) -> Task:
    """Build the installed or registered task that `package/task` or a bare name stands for."""
    if f"{_PACKAGE}/{name}" in registered_tasks(_PACKAGE):
        name = f"{_PACKAGE}/{name}"
    if name == _RETRY:
        raise InputError("base=retry is itself a retry. Name the task inside it instead.")
    package = name.rpartition("/")[0]
    tasks = registered_tasks(package or None)
    # A package's task comes before one that this program defined, which may be the retry of it.
    found = [key for key in tasks if key.partition("/")[2] == name] or list({name} & tasks.keys())
    if len(found) > 1:
        raise InputError(f"base={name} is ambiguous. The candidates are: {listing(found)}.")
    if found:
        return _build(tasks[found[0]], arguments, users_directory())
    tasks = registered_tasks(None)
    candidates = _suggestions(name, [key for key in tasks if key.startswith(f"{package}/")] or list(tasks))
    raise InputError(
        f"base={name} is not an installed task. Use package/task, file.py or file.py@task. "
        f"The candidates include: {listing(candidates)}."
    )


def _suggestions(name: str, tasks: list[str]) -> list[str]:
    """The tasks whose names are close to a name that was not found, or else the first 20."""
    short_names = {key: _short_name(key) for key in tasks}
    close = get_close_matches(_short_name(name), short_names.values(), n=5)
    if close:
        return [key for key in tasks if short_names[key] in close]
    return sorted(set(tasks) - {_RETRY})[:20]


def _short_name(name: str) -> str:
    """A task's name without its package."""
    return name.rpartition("/")[2]


def _tasks_in(namespace: Mapping[str, Any]) -> dict[str, Factory]:
    """The `@task` functions in a module's namespace, by their registered names."""
    tasks: dict[str, Factory] = {}
    for value in filter(inspect.isfunction, list(namespace.values())):
        with suppress(ValueError):
            info = registry_info(value)
            if info.type == "task":
                tasks[info.name] = value
    return tasks


def _build(factory: Factory, arguments: BaseArguments, folder: Path) -> Task:
    """Call a task's function with `folder` as the working directory."""
    kwargs = arguments.for_function(factory)
    with chdir(folder):
        task = factory(**kwargs)
    if not isinstance(task, Task):
        raise InputError(f"base must give a Task, but gave a {type(task).__name__}.")
    source = Path(source_file(factory) or folder / "task.py")
    is_packaged = "/" in task.name
    _anchor_sandboxes(task, folder if is_packaged else source.parent)
    return task


def _anchor_sandboxes(task: Task, folder: Path) -> None:
    """Make the paths of a task's sandbox files absolute, those that it leaves implicit too.

    Inspect looks for those files beside the task that it runs, which for a retry is not the base.
    """
    if task.sandbox and task.sandbox.config is None:
        implicit = (name for name in sandbox_config_files(task.sandbox.type) if (folder / name).is_file())
        task.sandbox = SandboxEnvironmentSpec(task.sandbox.type, next(implicit, None))
    task.sandbox = _anchored(task.sandbox, folder)
    for sample in task.dataset:
        if sample.sandbox:
            sample.sandbox = _anchored(sample.sandbox, folder)


def _anchored(spec: SandboxEnvironmentSpec | None, folder: Path) -> SandboxEnvironmentSpec | None:
    """A sandbox's spec with the path of its file, if it names one, taken from `folder`."""
    if spec and isinstance(spec.config, str):
        return SandboxEnvironmentSpec(spec.type, str(folder / spec.config))
    return spec
