"""What the retry loop leaves for the reward scorer, and how both find the deciding score."""

import math
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, Value
from inspect_ai.solver import TaskState

from inspect_tasks.core.arguments import InputError, listing

Mode = Literal["feedback", "resample"]
Stop = Literal["accepted", "exhausted", "limit", "overflow", "unscored", "blocked"]

_KEY = "retry:attempts"
_LETTERS = {CORRECT: 1.0, PARTIAL: 0.5, INCORRECT: 0.0, NOANSWER: 0.0}

looping: ContextVar[bool] = ContextVar("retry_looping", default=False)
"""True inside the loop, where `score(state)` calls the reward scorer before there is a reward."""


@dataclass
class Attempt:
    score: float | None
    """The deciding score; None if the attempt could not be graded."""
    answer: str
    tokens: int


@dataclass
class History:
    max_attempts: int
    accept_threshold: float
    score_key: str | None
    mode: Mode
    attempts: list[Attempt] = field(default_factory=list)
    stop: Stop = "limit"
    """A time limit cancels the loop with no chance to say why, so that is the default."""
    final: dict[str, Value | None] | None = None
    """Each scorer's value for the final attempt; None if a limit came before the loop could grade it."""
    tools: bool = False

    def save(self, state: TaskState) -> None:
        state.store.set(_KEY, asdict(self))

    @classmethod
    def load(cls, state: TaskState) -> Self | None:
        fields: dict[str, Any] | None = state.store.get(_KEY)
        if fields is None:
            return None
        return replace(cls(**fields), attempts=[Attempt(**attempt) for attempt in fields["attempts"]])


def as_number(value: object) -> float | None:
    """A score's value as a number, NaN included; None for a label, a list or a dict."""
    if isinstance(value, str) and value in _LETTERS:
        return _LETTERS[value]
    try:
        return float(value) if isinstance(value, int | float | str) else None
    except ValueError:
        return None


def numbers(values: Mapping[str, Value | None]) -> dict[tuple[str, ...], float]:
    """Every numeric score, by its scorer and, within a dict, its key."""
    found: dict[tuple[str, ...], float | None] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            found |= {(name, key): as_number(item) for key, item in value.items()}
        else:
            found[name,] = as_number(value)
    return {path: number for path, number in found.items() if number is not None}


def deciding_score(values: Mapping[str, Value | None], score_key: str | None) -> float | None:
    """The score that `score_key` names, or the first; None where the attempt could not be graded.

    Args:
        values: Each scorer's value, in order; None for a scorer that gave no score.
        score_key: `scorer`, `key` or `scorer.key`.
    """
    key = score_key or next(iter(values), "")
    found: dict[str, object] = {key: values[key]} if key in values else {}
    if not found or (score_key and isinstance(values[key], Mapping)):
        inner = {
            f"{name}.{item}": value[item]
            for name, value in values.items()
            if isinstance(value, Mapping)
            for item in value
            if key in (item, f"{name}.{item}")
        }
        found = dict(inner) or found
    usable = listing(".".join(path) for path in numbers(values)) or "none, as no score is a number"
    if len(found) > 1:
        raise InputError(f"score_key={key!r} is ambiguous. Use one of: {listing(found)}.")
    if not found:
        # The key may belong to a scorer that gave nothing this time.
        owners = [key.partition(".")[0]] if key.partition(".")[0] in values else list(values)
        if not values or any(_ungraded(values[name]) for name in owners):
            return None
        raise InputError(f"score_key={key!r} names no score. The usable keys are: {usable}.")
    (value,) = found.values()
    if _ungraded(value):
        return None
    number = as_number(value)
    if number is None:
        kind = "dict" if isinstance(value, Mapping) else "label" if isinstance(value, str) else "list"
        raise InputError(
            f"The deciding score {key!r} is a {kind} ({value!r:.100}), not a number. "
            f"Name a number with score_key. The usable keys are: {usable}."
        )
    return number


def _ungraded(value: object) -> bool:
    number = as_number(value)
    return value is None or (number is not None and math.isnan(number))
