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
    metrics = metrics_of(scorer)
    if not isinstance(score.value, Mapping):
        return _scaled(score, list(filter(callable, metrics)), state)
    by_key = [item for each in metrics if isinstance(each, Mapping) for item in each.items()]
    scaled: dict[str, Any] = dict(score.value)
    for key, value in score.value.items():
        own = [metric for pattern, listed in by_key if fnmatch(key, pattern) for metric in listed]
        scaled[key] = _scaled(score.model_copy(update={"value": value}), own, state)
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
    found = None
    # Older metrics take bare scores. Any may need more than one sample, or a whole run's metadata.
    for given in (one, score):
        with suppress(Exception):
            found = metric([given])
            break
    logging.getLogger("inspect_ai").removeHandler(warnings)
    numbers = set(map(as_number, found.values() if isinstance(found, Mapping) else [found]))
    return numbers.pop() if len(numbers) == 1 and not warnings.buffer else None
