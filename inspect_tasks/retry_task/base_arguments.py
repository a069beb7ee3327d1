"""The arguments that a retry passes on to its base task."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from inspect_tasks.inputs.arguments import (
    InputError,
    argument_names,
    check_unknown,
    listing,
    refusal,
    refuse_a_slip,
)
from inspect_tasks.inputs.paths import is_package_folder


class BaseArguments:
    def __init__(self, base_kwargs: object, others: Mapping[str, Any], retrys_own: Sequence[str]) -> None:
        """Take the retry's `base_kwargs`, and the `others` of its arguments that are not `retrys_own`."""
        if not isinstance(base_kwargs, Mapping | None):
            raise refusal("base_kwargs", base_kwargs, "a mapping, such as -T 'base_kwargs={needles: 2}'")
        self._base_kwargs = dict(base_kwargs or {})
        self._others = others
        self._retrys_own = retrys_own
        self.passed_on: list[str] = []
        """The names of the `others` that the base has taken."""
        if twice := [name for name in others if name in self._base_kwargs]:
            raise InputError(f"{listing(twice)} is given both with -T and in base_kwargs. Give it once.")

    def for_function(self, factory: Callable[..., object]) -> dict[str, Any]:
        """The arguments with which to call the base's function. Refuses those that do not fit it."""
        signature = _signature(factory)
        names = argument_names(factory)
        known = [*self._retrys_own, *names]
        unknown = [name for name in self._others if name not in names]
        if any(each.kind == each.VAR_KEYWORD for each in signature.parameters.values()):
            for name in unknown:
                refuse_a_slip("retry", known, name)
            self.passed_on = list(self._others)
        else:
            check_unknown("retry", known, unknown)
            self.passed_on = [name for name in self._others if name in names]
        arguments = self._base_kwargs | {name: self._others[name] for name in self.passed_on}
        try:
            signature.bind(**arguments)
        except TypeError as error:
            spacing = " Put a space after each colon." if any(":" in str(key) for key in arguments) else ""
            raise InputError(
                f"The arguments do not fit the base: {error}.{spacing} It has: {listing(names) or 'none'}."
            ) from None
        return arguments

    def check_none_is_needed(self) -> None:
        """Refuse arguments for a base that is built already."""
        if self._base_kwargs:
            raise InputError("base_kwargs cannot apply to a Task that is already built. Pass its function.")
        check_unknown("retry", self._retrys_own, self._others)


def source_file(factory: Callable[..., object]) -> str | None:
    return inspect.getsourcefile(inspect.unwrap(factory))


def _signature(factory: Callable[..., object]) -> inspect.Signature:
    """A task's signature, without the `**unknown` that this package's tasks have only to check it."""
    signature = inspect.signature(factory)
    if "unknown" in signature.parameters and is_package_folder(Path(source_file(factory) or "").parent):
        return signature.replace(parameters=list(signature.parameters.values())[:-1])
    return signature
