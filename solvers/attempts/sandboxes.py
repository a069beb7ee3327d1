"""Watches what attempts and their checks do in a sample's sandboxes, and undoes what the checks did.

Inspect logs a write only after it is made, so this replaces two methods of the sample's own sandbox objects.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal
from uuid import uuid4

import anyio
from inspect_ai.event import Event, ModelEvent, ToolEvent
from inspect_ai.log import transcript
from inspect_ai.util import SandboxEnvironment

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.internals.context import sample_sandboxes
from inspect_tasks.solvers.attempts.working_directory import SavedDirectory, checked_exec

Method = Callable[..., Awaitable[Any]]
Phase = Literal["attempt", "check"]

_PLACE_OF_ENV = 4
_MARK = "INSPECT_TASKS_ATTEMPT"
"""In the environment of an attempt's commands, and so of any process that they leave running."""
# The brackets keep the search from finding itself.
_FIND_THE_MARK = f"""
if [ -d /proc/1 ]; then cat /proc/[0-9]*/environ; else ps axeww; fi 2>/dev/null | grep -q "{_MARK}=[$0]$1"
"""


class Sandboxes:
    """One sample's sandboxes, if it has any."""

    def __init__(self) -> None:
        self.exist = bool(sample_sandboxes())
        self.used_by_attempts = False
        """Whether the solver has run a command or written a file since it first called a model."""
        self.used_by_tools = False
        """Whether it did so for a model's call of a tool."""
        self.checks_ran_commands = False
        self._phase: Phase | None = None
        self._undo: list[Method] = []
        self._saved: list[SandboxEnvironment] = []
        """The sandboxes whose working directory will be put back."""
        self._saving = anyio.Lock()
        self._mark = uuid4().hex
        self._users: set[str | None] = set()
        """Those who ran the attempts' commands. A process's environment is shown only to its own user."""

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Within the block, see every command and every write. Refuses a sandbox that another loop has."""
        environments = sample_sandboxes()
        if any("exec" in vars(each) for each in environments):
            raise InputError(
                "Two retry loops are running in one sandbox, as under fork(), so one's attempts could find "
                "what the other's checks put there. Run them as two tasks, or as --epochs."
            )
        for each in environments:
            own_exec, own_write = each.exec, each.write_file
            vars(each).update(
                exec=partial(self._exec, each, own_exec), write_file=partial(self._write, each, own_write)
            )
        try:
            yield
        finally:
            for each in environments:
                del vars(each)["exec"], vars(each)["write_file"]

    @contextmanager
    def during(self, phase: Phase | None) -> Iterator[None]:
        """Take what happens in this block for an attempt's doing, for a check's, or for neither's."""
        outer, self._phase = self._phase, phase
        try:
            yield
        finally:
            self._phase = outer

    async def undo_the_checks(self) -> None:
        """Put back what the checks have changed, such as hidden tests that they wrote, in reverse order."""
        self._saved.clear()
        while self._undo:
            await self._undo.pop()()

    async def _exec(self, environment: SandboxEnvironment, own: Method, *args: Any, **options: Any) -> Any:
        self._note_an_attempts_use()
        if self._phase == "attempt" and self.used_by_attempts and len(args) < _PLACE_OF_ENV:
            options["env"] = {**(options.get("env") or {}), _MARK: self._mark}
            self._users.add(options.get("user"))
        if self._phase == "check":
            self.checks_ran_commands = True
            # A check may run commands side by side, and none may start before the directory is saved.
            async with self._saving:
                if environment not in self._saved:
                    looks = [
                        await own(["sh", "-c", _FIND_THE_MARK, self._mark[0], self._mark[1:]], user=user)
                        for user in self._users
                    ]
                    is_in_use = any(look.success for look in looks)
                    saved = SavedDirectory(own, environment, options.get("user"), is_in_use)
                    await saved.save()
                    self._undo.append(saved.put_back)
                    self._saved.append(environment)
        return await own(*args, **options)

    async def _write(
        self, environment: SandboxEnvironment, own: Method, file: str, contents: str | bytes, **options: Any
    ) -> None:
        self._note_an_attempts_use()
        if self._phase == "check":
            user = options.get("user")
            try:
                before = await environment.read_file(file, text=False, user=user)
                self._undo.append(partial(own, file, before, user=user))
            except FileNotFoundError:
                self._undo.append(partial(checked_exec, environment.exec, ["rm", "-f", "--", file], user))
        await own(file, contents, **options)

    def _note_an_attempts_use(self) -> None:
        if self._phase != "attempt":
            return
        if last := transcript().history.find_last(lambda event: isinstance(event, ModelEvent | ToolEvent)):
            self.used_by_attempts = True
            self.used_by_tools |= _is_a_running_tool(last)


def _is_a_running_tool(last: Event) -> bool:
    """Whether the last call of a model or a tool shows a tool at work. An agent may run one itself."""
    if isinstance(last, ModelEvent):
        return not last.output.empty and bool(last.output.message.tool_calls)
    return bool(last.pending)
