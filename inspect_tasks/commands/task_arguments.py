"""From a command's `-T` arguments to the rows that a run with them would select."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, Self

import click
import yaml

from inspect_tasks.inputs.arguments import InputError, flag, listing, one_of
from inspect_tasks.inputs.secrets import without_secrets
from inspect_tasks.mrcr_data.files.downloading import Approve
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.rows import Entry, Row
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.mrcr_rows import RowChoice

_FILTERS = [field.name for field in fields(Filters)]
_REQUEST = [field.name for field in fields(DataRequest) if field.name != "filters"]
_CHOICE = ["threshold", "skip", "against", "margin", "bin_margin"]
_OTHERS = ["on_overflow", "join_user_turns"]
_UNASKED_BYTES = 500_000_000


@dataclass(frozen=True)
class TaskArguments:
    choice: RowChoice
    join_user_turns: bool

    @classmethod
    def parse(cls, texts: Sequence[str]) -> Self:
        """The arguments that these texts of the form `name=value` give."""
        given = dict(map(_argument, texts))
        one_of("on_overflow", given.get("on_overflow", "zero"), ["unscored", "zero"])
        filters = Filters(**{name: given[name] for name in _FILTERS if name in given})
        request = DataRequest(**{name: given[name] for name in _REQUEST if name in given}, filters=filters)
        return cls(
            choice=RowChoice(request, **{name: given[name] for name in _CHOICE if name in given}),
            join_user_turns=flag("join_user_turns", given.get("join_user_turns", False)),
        )

    def rows(self, approve: Approve | None = None) -> Sequence[Row]:
        return self.choice.choose(approve).data.rows

    def entries(self) -> Sequence[Entry]:
        """The rows' sizes, for a plan. It asks before a large download."""
        if self.choice.reads_logs:
            return self.rows(_DownloadLimit())
        return self.choice.request.entries(_DownloadLimit())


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
        with suppress(click.Abort):
            if click.confirm(question, err=True):
                return
        raise InputError("No plan was made. Select fewer bins, or answer y: echo y | inspect-tasks plan …")


def _argument(text: str) -> tuple[str, Any]:
    """The name and the value in `name=value`. The value is read as YAML, as Inspect reads it."""
    name, equals, written = text.partition("=")
    name = name.replace("-", "_")
    try:
        value = yaml.safe_load(written)
    except yaml.YAMLError:
        raise InputError(f"The value of -T {name} is not valid YAML, as Inspect needs. Quote it.") from None
    allowed = [*_REQUEST, *_FILTERS, *_OTHERS, *_CHOICE]
    if not equals or name not in allowed:
        shown = f"{name}={without_secrets({name: value})[name]}" if equals else name
        raise InputError(f"-T {shown} is not name=value with one of the names: {listing(allowed)}.")
    return name, value
