"""Makes the paths of a base's sandbox files absolute.

Inspect looks for those files beside the task that it runs, which for a retry is not the base.
"""

from contextlib import suppress
from pathlib import Path

from inspect_ai import Task
from inspect_ai.util import SandboxEnvironment, SandboxEnvironmentSpec, registry_info


def anchor_sandboxes(task: Task, folder: Path) -> None:
    """Make the paths of a task's sandbox files absolute, those that it leaves implicit too."""
    if task.sandbox and task.sandbox.config is None:
        implicit = (name for name in _config_files(task.sandbox.type) if (folder / name).is_file())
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


def _config_files(type_name: str) -> list[str]:
    """The names of the files that a type of sandbox looks for when it is given none."""
    classes = SandboxEnvironment.__subclasses__()
    # The list grows during the loop, which so reaches the subclasses at every depth.
    for cls in classes:
        classes += cls.__subclasses__()
        with suppress(ValueError):
            if registry_info(cls).name.rpartition("/")[2] == type_name:
                return cls.config_files()
    return []
