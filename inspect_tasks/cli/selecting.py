"""From `plan`'s `-T` arguments to the rows that a run with them would select."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import click
import yaml

from inspect_tasks.core.arguments import InputError, flag, listing, one_of
from inspect_tasks.data.request import DataRequest
from inspect_tasks.data.rows import Entry
from inspect_tasks.data.search import parse_threshold
from inspect_tasks.data.selection import Filters
from inspect_tasks.data.skipping import without_done

_FILTERS = [field.name for field in fields(Filters)]
_REQUEST = [field.name for field in fields(DataRequest) if field.name != "filters"]
_OTHERS = ["on_overflow", "join_user_turns", "threshold", "skip"]
_UNASKED_BYTES = 500_000_000


def select(task_arguments: Sequence[str]) -> tuple[Sequence[Entry], float | None]:
    """The rows that a run with these `-T` arguments would select, and its threshold if it would search."""
    given = dict(map(_argument, task_arguments))
    one_of("on_overflow", given.get("on_overflow", "unscored"), ["unscored", "zero"])
    flag("join_user_turns", given.get("join_user_turns", False))
    threshold = parse_threshold(given.get("threshold"), given.get("skip"), given.get("every_needle", False))
    filters = Filters(**{name: given[name] for name in _FILTERS if name in given})
    request = DataRequest(**{name: given[name] for name in _REQUEST if name in given}, filters=filters)
    if given.get("skip") is None:
        return request.entries(_DownloadLimit()), threshold
    data = request.load(_DownloadLimit())
    left, _ = without_done(data, given["skip"])
    return left.rows, threshold


class _DownloadLimit:
    """Asks once, before the download that takes a plan's total past the limit."""

    def __init__(self) -> None:
        self._total = 0

    def __call__(self, size: int) -> None:
        before = self._total
        self._total += size
        passes_limit = before <= _UNASKED_BYTES < self._total
        if not passes_limit:
            return
        question = (
            f"To count these rows, plan must download at least {self._total / 1e9:.1f} GB, which a run "
            "then finds in the cache. Go on?"
        )
        if not _confirmed(question):
            raise InputError(
                "No plan was made. Select fewer bins, or answer y: echo y | inspect-tasks plan …"
            )


def _confirmed(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        return False


def _argument(text: str) -> tuple[str, Any]:
    """The name and the value in `name=value`. The value is read as YAML, as Inspect reads it."""
    name, equals, value = text.partition("=")
    name = name.replace("-", "_")
    allowed = [*_REQUEST, *_FILTERS, *_OTHERS]
    if not equals or name not in allowed:
        raise InputError(f"-T {text} is not name=value with one of the names: {listing(allowed)}.")
    try:
        return name, yaml.safe_load(value)
    except yaml.YAMLError:
        raise InputError(f"The value in -T {text} is not valid YAML, as Inspect needs. Quote it.") from None
