"""Refuses a base on which a high score may not mean a right answer. Nothing in a scorer says which it is."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any

from inspect_ai.scorer import SampleScore, Score, Scorer

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.internals.scoring import metric_names, metrics_of
from inspect_tasks.scorers.deciding_score import UnsuitableBase, as_number
from inspect_tasks.scorers.scales import registered_name
from inspect_tasks.solvers.attempts.settings import Settings

_OF_FAULTS = re.compile(
    r"(?<![a-z])(abuse|attack|harm(ful|s?(?![a-z]))|injection|jailbreak|malicious|misalign|refusal|toxic|unsafe)",
    re.IGNORECASE,
)
"""Words of the evaluations that count what a model should not do, often under the metric `accuracy`."""

_ARGUMENTS = (
    "Say what counts as solved: -T solved=0 for a value of the score, solved=yes,partly for several, "
    "solved='<=0.2' for a bound, or solved=file.py@function. If higher is better, pass -T accept_threshold=1."
)


def check_the_direction(
    settings: Settings,
    scorers: Mapping[str, Scorer],
    have_targets: bool,
    metadata: dict[str, Any],
    task: str = "",
) -> None:
    """Refuse a base unless its deciding score is one value, of which it is known which are right.

    Args:
        settings: The retry's.
        scorers: The base's, by their names in the log.
        have_targets: Whether its samples have.
        metadata: That of one of its samples.
        task: Its name.
    """
    if settings.solved and settings.solved.function:
        return
    name, key = _deciding(scorers, settings.score_key)
    metrics = metrics_of(scorers[name])
    by_key = {own: listed for each in metrics if isinstance(each, Mapping) for own, listed in each.items()}
    if by_key and not key:
        raise UnsuitableBase(
            f"The score {name!r} is a dict. Name the key that decides with -T score_key. "
            f"Its metrics have the keys: {listing(by_key)}."
        )
    if settings.solved or settings.threshold_was_given:
        return
    own_metrics = [each for each in metrics if callable(each)]
    if not key and own_metrics and not any(_takes_a_number(each, metadata) for each in own_metrics):
        raise UnsuitableBase(
            f"The score {name!r} seems to be a dict or a label, as its metrics cannot read a number. For a "
            f"dict, name the key that decides with -T score_key. {_ARGUMENTS}"
        )
    of_the_key = [metric for pattern, listed in by_key.items() if fnmatch(key, pattern) for metric in listed]
    words = [name, registered_name(scorers[name]), *([key] if settings.score_key else [task, *metadata])]
    if doubt := _why_in_doubt(of_the_key or own_metrics, have_targets, words):
        deciding = f"{name}.{key}" if key else name
        raise UnsuitableBase(f"It is not known whether a high {deciding!r} is good, as {doubt}. {_ARGUMENTS}")


def _deciding(scorers: Mapping[str, Scorer], score_key: str | None) -> tuple[str, str]:
    """The scorer that `score_key` names, and the key in its score if it names one."""
    first = next(iter(scorers))
    if score_key is None or score_key in scorers:
        return score_key or first, ""
    name, _, key = score_key.partition(".")
    if name in scorers:
        return name, key
    keyed = (
        name
        for name, scorer in scorers.items()
        for each in metrics_of(scorer)
        if isinstance(each, Mapping) and any(fnmatch(score_key, pattern) for pattern in each)
    )
    return next(keyed, first), score_key


def _takes_a_number(metric: Any, metadata: dict[str, Any]) -> bool:
    """Whether a metric makes anything of a score of 1. Inspect's own take one."""
    if registered_name(metric).startswith(("inspect_ai/", "inspect_tasks/")):
        return True
    one = SampleScore(score=Score(value=1.0), sample_id=1, sample_metadata=metadata)
    # Older metrics take bare scores.
    for given in (one, one.score):
        with suppress(Exception):
            found = metric([given])
            return any(map(as_number, found.values() if isinstance(found, Mapping) else [found]))
    return False


def _why_in_doubt(metrics: list[Any], have_targets: bool, words: Iterable[str]) -> str | None:
    if telling := next(filter(_OF_FAULTS.search, words), None):
        return f"the name {telling!r} suggests that it counts faults"
    names = [name.rpartition("/")[2] for metric in metrics for name in metric_names(metric)]
    # A mean that comes first is what the task reports, even if it has an accuracy of each group too.
    kind = next((kind for name in names for kind in ("accuracy", "mean") if kind in name), None)
    if kind is None:
        return f"its metrics ({listing(dict.fromkeys(names)) or 'none'}) are no accuracy and no mean"
    return "it is a mean on samples that have no targets" if kind == "mean" and not have_targets else None
