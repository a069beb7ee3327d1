"""Refuses a base on which a high score may not mean a right answer. Nothing in a scorer says which it is."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from inspect_ai.scorer import SampleScore, Score, Scorer

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.internals.scoring import metric_names, metrics_of
from inspect_tasks.scorers.deciding_score import UnsuitableBase
from inspect_tasks.scorers.scales import metrics_by_key, metrics_for, numbers_from, registered_name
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
    by_key = dict(metrics_by_key(scorers[name]))
    if by_key and not key:
        raise UnsuitableBase(
            f"The score {name!r} is a dict. Name the key that decides with -T score_key. "
            f"Its metrics have the keys: {listing(by_key)}."
        )
    if settings.solved or settings.threshold_was_given:
        return
    own_metrics = list(filter(callable, metrics_of(scorers[name])))
    if not key and own_metrics and not any(_takes_a_number(each, metadata) for each in own_metrics):
        raise UnsuitableBase(
            f"The score {name!r} seems to be a dict or a label, as its metrics cannot read a number. For a "
            f"dict, name the key that decides with -T score_key. {_ARGUMENTS}"
        )
    words = [name, registered_name(scorers[name]), *([key] if settings.score_key else [task, *metadata])]
    if doubt := _why_in_doubt(metrics_for(key, scorers[name]) or own_metrics, have_targets, words):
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
    return next((name for name in scorers if metrics_for(score_key, scorers[name])), first), score_key


def _takes_a_number(metric: Any, metadata: dict[str, Any]) -> bool:
    """Whether a metric makes anything of a score of 1. Inspect's own take one."""
    if registered_name(metric).startswith(("inspect_ai/", "inspect_tasks/")):
        return True
    return any(
        numbers_from(metric, SampleScore(score=Score(value=1.0), sample_id=1, sample_metadata=metadata))
    )


def _why_in_doubt(metrics: list[Any], have_targets: bool, words: Iterable[str]) -> str | None:
    if telling := next(filter(_OF_FAULTS.search, words), None):
        return f"the name {telling!r} suggests that it counts faults"
    names = [name.rpartition("/")[2] for metric in metrics for name in metric_names(metric)]
    # A mean that comes first is what the task reports, even if it has an accuracy of each group too.
    kind = next((kind for name in names for kind in ("accuracy", "mean") if kind in name), None)
    if kind is None:
        return f"its metrics ({listing(dict.fromkeys(names)) or 'none'}) are no accuracy and no mean"
    return "it is a mean on samples that have no targets" if kind == "mean" and not have_targets else None
