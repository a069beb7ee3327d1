"""The size and cost of an MRCR selection, before it is run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import click
import yaml

from inspect_tasks.core.arguments import InputError, listing, one_of
from inspect_tasks.data.request import DataRequest
from inspect_tasks.data.rows import Entry
from inspect_tasks.data.selection import Filters
from inspect_tasks.report.render.tables import Line, Section, Table
from inspect_tasks.report.statistics import mean_interval

_FILTERS = [field.name for field in fields(Filters)]
_REQUEST = [field.name for field in fields(DataRequest) if field.name != "filters"]
_UNASKED_BYTES = 500_000_000


class _DownloadLimit:
    """Asks once, before the download that takes a plan's total past the limit."""

    def __init__(self) -> None:
        self._total = 0

    def __call__(self, size: int) -> None:
        before, self._total = self._total, self._total + size
        if before <= _UNASKED_BYTES < self._total and not _confirmed(
            f"To count these rows, plan must download at least {self._total / 1e9:.1f} GB, which a run "
            "then finds in the cache. Go on?"
        ):
            raise InputError(
                "No plan was made. Select fewer bins, or answer y: echo y | inspect-tasks plan …"
            )


def _confirmed(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        return False


def plan_table(task_arguments: Sequence[str], price: float | None) -> Section:
    """A table for `-T` arguments, at a price in dollars for a million input tokens."""
    arguments = dict(map(_argument, task_arguments))
    one_of("on_overflow", arguments.get("on_overflow", "unscored"), ["unscored", "zero"])
    filters = Filters(**{name: arguments[name] for name in _FILTERS if name in arguments})
    entries = DataRequest(
        **{name: arguments[name] for name in _REQUEST if name in arguments}, filters=filters
    ).entries(_DownloadLimit())
    cells = defaultdict(list)
    for entry in entries:
        cells[entry.needles, entry.bin].append(entry)
    rows = [_line(needles, bin.label, cells[needles, bin], price) for needles, bin in sorted(cells)]
    facts = {
        "selection": listing(task_arguments) or "all of openai/mrcr",
        "tokens": "approximate, for one epoch; a provider may count up to 21% more",
        "interval": "the 95% interval of the mean, in points, where it is widest: at a score of 50",
    }
    if price is not None:
        facts["cost"] = f"at ${price:g} for a million input tokens; output tokens come on top"
    table = Table("plan", "By needles and bin", [*rows, _line("all", "all", entries, price)])
    return Section("MRCR plan", facts, [table])


def _argument(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    allowed = [*_REQUEST, *_FILTERS, "on_overflow", "join_user_turns"]
    if not equals or name.replace("-", "_") not in allowed:
        raise InputError(f"-T {text} is not name=value with one of the names: {listing(allowed)}.")
    try:
        return name.replace("-", "_"), yaml.safe_load(value)
    except yaml.YAMLError:
        raise InputError(f"The value in -T {text} is not valid YAML, as Inspect needs. Quote it.") from None


def _line(needles: int | str, bin: str, entries: Sequence[Entry], price: float | None) -> Line:
    tokens = sum(entry.tokens for entry in entries)
    _, low, high = mean_interval([0.5] * len(entries), [entry.conversation for entry in entries])
    cost = {} if price is None else {"cost": f"${tokens / 1e6 * price:,.2f}"}
    line = {"needles": needles, "bin": bin, "rows": len(entries), "input tokens": tokens}
    return line | cost | {"interval": f"±{50 * (high - low):.1f}"}
