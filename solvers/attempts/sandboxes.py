"""Watches what attempts and their checks do in a sample's sandboxes, and undoes the checks' writes.

Inspect logs a write only after it is made, so this replaces two methods of the sample's own sandbox objects.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

from inspect_ai.event import Event, ModelEvent, ToolEvent
from inspect_ai.log import transcript
from inspect_ai.util import SandboxEnvironment, sandbox

Method = Callable[..., Awaitable[Any]]


class _Overwritten(NamedTuple):
    environment: SandboxEnvironment
    file: str
    user: str | None
    contents: bytes | None
    """None if there was no such file."""


class Sandboxes:
    """One sample's sandboxes, if it has any."""

    def __init__(self) -> None:
        self.used_by_attempts = False
        """Whether the solver has run a command or written a file since it first called a model."""
        self.used_by_tools = False
        """Whether it did so for a model's call of a tool."""
        self.checks_ran_commands = False
        """Whether a check has run a command, whose effects cannot be undone."""
        self._environments = _environments()
        self._overwritten: list[_Overwritten] = []

    @contextmanager
    def during_an_attempt(self) -> Iterator[None]:
        with self._replaced("exec", self._by_an_attempt), self._replaced("write_file", self._by_an_attempt):
            yield

    @contextmanager
    def during_a_check(self) -> Iterator[None]:
        with (
            self._replaced("exec", self._exec_by_a_check),
            self._replaced("write_file", self._write_by_a_check),
        ):
            yield

    async def undo_the_checks_writes(self) -> None:
        """Put back each file that a check has written, such as hidden tests, or remove it if it was new."""
        while self._overwritten:
            environment, file, user, contents = self._overwritten.pop()
            if contents is not None:
                await environment.write_file(file, contents, user=user)
                continue
            removal = await environment.exec(["rm", "-f", "--", file], user=user)
            if not removal.success:
                raise RuntimeError(
                    f"A check left {file} in the sandbox, and it could not be removed: {removal.stderr}"
                )

    async def _by_an_attempt(self, _: SandboxEnvironment, own: Method, *args: Any, **kwargs: Any) -> Any:
        if last := transcript().history.find_last(lambda event: isinstance(event, ModelEvent | ToolEvent)):
            self.used_by_attempts = True
            self.used_by_tools |= _is_a_running_tool(last)
        return await own(*args, **kwargs)

    async def _exec_by_a_check(self, _: SandboxEnvironment, own: Method, *args: Any, **kwargs: Any) -> Any:
        self.checks_ran_commands = True
        return await own(*args, **kwargs)

    async def _write_by_a_check(
        self, environment: SandboxEnvironment, own: Method, file: str, contents: str | bytes, **options: Any
    ) -> None:
        user = options.get("user")
        try:
            before = await environment.read_file(file, text=False, user=user)
        except FileNotFoundError:
            before = None
        await own(file, contents, **options)
        self._overwritten.append(_Overwritten(environment, file, user, before))

    @contextmanager
    def _replaced(self, name: str, replacement: Method) -> Iterator[None]:
        """Within the block, send a method's calls to its replacement, with the sandbox and the method."""
        for environment in self._environments:
            vars(environment)[name] = partial(replacement, environment, getattr(environment, name))
        try:
            yield
        finally:
            for environment in self._environments:
                del vars(environment)[name]


def _environments() -> list[SandboxEnvironment]:
    """The running sample's sandboxes. Inspect gives one only by its name, and keeps them in the context."""
    try:
        default = sandbox()
    except ProcessLookupError:
        return []
    found = [default]
    for value in copy_context().values():
        if isinstance(value, dict) and any(each is default for each in value.values()):
            found += [each for each in value.values() if isinstance(each, SandboxEnvironment)]
    return list(dict.fromkeys(found))


def _is_a_running_tool(last: Event) -> bool:
    """Whether the last call of a model or a tool shows a tool at work. An agent may run one itself."""
    if isinstance(last, ModelEvent):
        return not last.output.empty and bool(last.output.message.tool_calls)
    return bool(last.pending)
