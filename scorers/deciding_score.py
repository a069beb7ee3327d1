"""Finds the number that decides a retry among a task's scores, for both the loop and the reward."""

import math
from collections.abc import Mapping

from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, Value

from inspect_tasks.inputs.arguments import InputError, listing

_LETTERS = {CORRECT: 1.0, PARTIAL: 0.5, INCORRECT: 0.0, NOANSWER: 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class UnsuitableBase(InputError):
    """What no sample of a base will get past, so that it is no use to run the others."""


def as_number(value: object) -> float | None:
    """A score's value as a number, NaN included; None for a label, a list or a dict.

    It takes what Inspect's `value_to_float` takes, which however gives 0 for the rest.
    """
    if isinstance(value, str) and value in _LETTERS:
        return _LETTERS[value]
    if isinstance(value, str) and value.lower() in _WORDS:
        return _WORDS[value.lower()]
    try:
        return float(value) if isinstance(value, int | float | str) else None
    except ValueError:
        return None


def named_numbers(values: Mapping[str, Value | None]) -> dict[str, float | None]:
    """Every numeric score, as `scorer` or `scorer_key`; None where it is NaN."""
    return {"_".join(path): None if math.isnan(n) else n for path, n in numbers(values).items()}


def numbers(values: Mapping[str, Value | None]) -> dict[tuple[str, ...], float]:
    """Every numeric score, by its scorer and, within a dict, its key."""
    found: dict[tuple[str, ...], float | None] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            found |= {(name, key): as_number(item) for key, item in value.items()}
        else:
            found[name,] = as_number(value)
    return {path: number for path, number in found.items() if number is not None}


def deciding_score(
    values: Mapping[str, Value | None], score_key: str | None, argument: str = "score_key"
) -> float | None:
    """The score that `score_key` names, or the first; None where the attempt could not be graded.

    Args:
        values: Each scorer's value, in order; None for a scorer that gave no score.
        score_key: `scorer`, `key` or `scorer.key`.
        argument: The argument that an error names.
    """
    value = deciding_value(values, score_key, argument)
    number = as_number(value)
    if value is not None and number is None:
        remedy = (
            " If it is a label, say which count as solved with -T solved." if argument == "score_key" else ""
        )
        raise UnsuitableBase(
            f"The score {score_key or next(iter(values))!r} is {value!r:.100}, not a number. {argument} must "
            f"name a number, or a grade that its scorer's metric can read. {_usable(values)}{remedy}"
        )
    return number


def deciding_value(
    values: Mapping[str, Value | None],
    score_key: str | None,
    argument: str = "score_key",
    may_be_a_dict: bool = False,
) -> object:
    """The same as its scorer gave it, which may be a label."""
    key = score_key or next(iter(values), "")
    found = _named(values, score_key)
    if len(found) > 1:
        raise UnsuitableBase(f"{argument}={key!r} is ambiguous. Use one of: {listing(map('.'.join, found))}.")
    if not found:
        # The key may belong to a scorer that gave nothing this time.
        scorer = key.partition(".")[0]
        owners = [scorer] if scorer in values else list(values)
        if not values or any(_ungraded(values[name]) for name in owners):
            return None
        raise UnsuitableBase(f"{argument}={key!r} names no score. {_usable(values)}")
    (value,) = found.values()
    if isinstance(value, Mapping | list) and not may_be_a_dict:
        raise UnsuitableBase(
            f"The score {key!r} is {value!r:.100}, not a number. {argument} must name one value. "
            + _usable(values)
        )
    return None if _ungraded(value) else value


def _usable(values: Mapping[str, Value | None]) -> str:
    keys = [f"{name}.{key}" for name, value in values.items() if isinstance(value, Mapping) for key in value]
    keys += [name for name, value in values.items() if as_number(value) is not None]
    return f"The usable keys are: {listing(keys) or 'none, as no score is a number'}."


def scorer_of(values: Mapping[str, Value | None], score_key: str | None) -> str:
    """The scorer that gave the score that `score_key` names; empty if none did."""
    return next((path[0] for path in _named(values, score_key)), "")


def _named(values: Mapping[str, Value | None], score_key: str | None) -> dict[tuple[str, ...], object]:
    """The values that `score_key` could mean, by their scorer and, within a dict, their key."""
    key = score_key or next(iter(values), "")
    whole: dict[tuple[str, ...], object] = {(key,): values[key]} if key in values else {}
    if whole and not (score_key and isinstance(values[key], Mapping)):
        return whole
    inner: dict[tuple[str, ...], object] = {
        (name, item): value[item]
        for name, value in values.items()
        if isinstance(value, Mapping)
        for item in value
        if key in (item, f"{name}.{item}")
    }
    return inner or whole


def _ungraded(value: object) -> bool:
    number = as_number(value)
    return value is None or (number is not None and math.isnan(number))
