"""Checks on the values that `-T` and Python callers pass."""

import logging
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from inspect import signature
from typing import TypeVar

import click
import inspect_ai
from inspect_ai.model import GenerateConfig

from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.internals.stack import arguments_may_be_for_others

Option = TypeVar("Option", bound=str)

_CLOSE = 0.75
_OPTIONS_SPELT_OTHERWISE = {
    "log_realtime": "--no-log-realtime",
    "log_samples": "--no-log-samples",
    "model_args": "-M",
    "model_roles": "--model-role",
    "sandbox_cleanup": "--no-sandbox-cleanup",
    "score": "--no-score",
    "score_display": "--no-score-display",
    "task_args": "--task-config",
}
_FOR_PYTHON_ONLY = (
    *("eval_set_id", "eval_set_tasks", "log_header_only", "run_samples", "scan_id", "sentinel_proxy"),
    *("task_retry_attempts", "tasks", "trace"),
)

logger = logging.getLogger(__name__)


class InputError(click.ClickException, ValueError):
    """Input that cannot be used. Inspect's command prints a ClickException without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(with_public_urls(message))


def refusal(name: str, value: object, allowed: str) -> InputError:
    """The error for an argument's value, which says what is allowed in its place."""
    return InputError(f"{name}={value!r} is not allowed. Use {allowed}.")


def argument_names(function: Callable[..., object]) -> list[str]:
    """The names of a function's parameters, without `*args` and `**kwargs`."""
    parameters = signature(function).parameters.values()
    return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def check_unknown(task: str, known: Sequence[str], unknown: Iterable[str]) -> None:
    """Refuse a task's unknown arguments. Where they may be another task's, only a slip is refused."""
    for name in unknown:
        refuse_a_slip(task, known, name)
        if not arguments_may_be_for_others():
            raise InputError(f"{task} has no argument {name}. It has: {listing(known)}.")
        logger.warning(f"{task} has no argument {name}, and runs without it. It has: {listing(known)}.")


def refuse_a_slip(task: str, known: Sequence[str], name: str) -> None:
    """Refuse an unknown argument that is one of Inspect's options, or a misspelling of a known one."""
    if option := _inspects_option(name):
        raise InputError(f"{task} has no argument {name}. Use Inspect's option {option}, not -T {name}.")
    if close := get_close_matches(name.lower(), known, n=1, cutoff=_CLOSE):
        raise InputError(f"{task} has no argument {name}. Did you mean {close[0]}?")


def _inspects_option(name: str) -> str | None:
    """The option of `inspect eval` that has this name, such as `--limit` for `limit`; None if none has."""
    name = name.lower()
    options = {*argument_names(inspect_ai.eval), *GenerateConfig.model_fields}.difference(_FOR_PYTHON_ONLY)
    if name not in options:
        return None
    return _OPTIONS_SPELT_OTHERWISE.get(name, f"--{name.replace('_', '-')}")


def listing(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def items(value: object) -> list[object]:
    """The members of `a,b`, which `-T` passes as a list and Python callers may pass as text."""
    if isinstance(value, str):
        return list(value.split(","))
    return list(value) if isinstance(value, list | tuple | set) else [value]


def path_text(value: object) -> str:
    """A path as text, though `-T` has split it at its commas."""
    return os.fspath(value) if isinstance(value, os.PathLike) else ",".join(map(str, items(value)))


def one_of(name: str, value: object, allowed: Sequence[Option]) -> Option:
    """The allowed option that equals an argument's value. Refuses any other value."""
    for option in allowed:
        if value == option:
            return option
    raise refusal(name, value, f"one of: {listing(allowed)}")


def flag(name: str, value: object) -> bool:
    return one_of(name, str(value).lower(), ["true", "false"]) == "true"


def as_integer(value: object) -> int | None:
    """The whole number that a value spells, if any. A boolean spells none."""
    text = str(value).strip()
    if re.fullmatch(r"\d(\.\d+)?[eE]\+?\d\d?", text) and float(text).is_integer():
        return int(float(text))
    # Not 5.000, which is five thousand in some places.
    return int(text.removesuffix(".0")) if re.fullmatch(r"[+-]?\d+(\.0)?", text) else None


def integer(name: str, value: object, minimum: int) -> int:
    parsed = as_integer(value)
    if parsed is None or parsed < minimum:
        raise refusal(name, value, f"a whole number, {minimum} or more")
    return parsed


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    try:
        # Through text, because YAML passes 1e-3 as a string, and a boolean must fail.
        parsed = float(str(value))
    except ValueError:
        parsed = math.nan
    if not (math.isfinite(parsed) and low <= parsed <= high):
        allowed = "a number"
        if math.isfinite(low):
            allowed += f" from {low:g}"
        if math.isfinite(high):
            allowed += f" to {high:g}"
        raise refusal(name, value, allowed)
    return parsed


def counted(count: int, noun: str) -> str:
    """Such as `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
