"""Reads a score as its scorer's own metric does: with `value_to_float(correct=2)`, a 1 is not right."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from logging.handlers import BufferingHandler
from typing import Any

from inspect_ai.scorer import SampleScore, Score, Scorer, Value
from inspect_ai.solver import TaskState
from inspect_ai.util import registry_info

from inspect_tasks.internals.scoring import metric_names, metrics_of
from inspect_tasks.scorers.deciding_score import as_number

_MEANS = {"inspect_ai/accuracy", "inspect_ai/mean"}


def registered_name(thing: object) -> str:
    try:
        return registry_info(thing).name
    except ValueError:
        return getattr(thing, "__name__", type(thing).__name__)


def on_its_scale(score: Score, scorer: Scorer, state: TaskState) -> Value:
    """A score's value, with what its scorer's metric makes of it in place of each number or grade."""
    if not isinstance(score.value, Mapping):
        return _scaled(score, list(filter(callable, metrics_of(scorer))), state)
    scaled: dict[str, Any] = dict(score.value)
    for key, value in score.value.items():
        scaled[key] = _scaled(score.model_copy(update={"value": value}), metrics_for(key, scorer), state)
    return scaled


def _scaled(score: Score, metrics: Sequence[Any], state: TaskState) -> Value:
    """A single value on the scale of the first of these metrics that is a mean.

    A metric of the task's own may count anything, so it is asked only about a grade that is no number.
    """
    plain = as_number(score.value)
    if not isinstance(score.value, str | int | float) or math.isnan(plain or 0):
        return score.value
    readers = [metric for metric in metrics if _is_a_mean(metric)]
    if plain is None:
        readers += [metric for metric in metrics[:1] if not registered_name(metric).startswith("inspect_ai/")]
    number = _of_one(readers[0], score, state) if readers else None
    return score.value if number in (None, plain) else number


def _is_a_mean(metric: Any) -> bool:
    names = set(metric_names(metric)) - {"inspect_ai/grouped"}
    return bool(names) and names <= _MEANS


def _of_one(metric: Any, score: Score, state: TaskState) -> float | None:
    """A metric's one number for one score; None if it gives none, or Inspect warns that it cannot read it."""
    one = SampleScore(score=score, sample_id=state.sample_id, sample_metadata=state.metadata)
    warnings = BufferingHandler(capacity=100)
    warnings.setLevel(logging.WARNING)
    logging.getLogger("inspect_ai").addHandler(warnings)
    numbers = numbers_from(metric, one)
    logging.getLogger("inspect_ai").removeHandler(warnings)
    return numbers.pop() if len(numbers) == 1 and not warnings.buffer else None


def numbers_from(metric: Any, one: SampleScore) -> set[float | None]:
    """What a metric makes of one score; empty if it fails, as it may need a whole run."""
    # Older metrics take bare scores.
    for given in (one, one.score):
        with suppress(Exception):
            found = metric([given])
            return set(map(as_number, found.values() if isinstance(found, Mapping) else [found]))
    return set()


def metrics_by_key(scorer: Scorer) -> list[tuple[str, list[Any]]]:
    """The metrics that a scorer has for the keys of a dict, each list with its pattern of keys."""
    return [item for each in metrics_of(scorer) if isinstance(each, Mapping) for item in each.items()]


def metrics_for(key: str, scorer: Scorer) -> list[Any]:
    return [
        metric for pattern, listed in metrics_by_key(scorer) if fnmatch(key, pattern) for metric in listed
    ]
