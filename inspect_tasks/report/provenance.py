"""What must be published with a run's numbers: its data, selection, settings and cost."""

from typing import Any

from pydantic import JsonValue

from inspect_tasks.core.secrets import without_secrets
from inspect_tasks.core.settings import Settings, settings_of
from inspect_tasks.core.usage import prompt_tokens, written_tokens
from inspect_tasks.data.rows import describe
from inspect_tasks.report.costs import costs_of
from inspect_tasks.report.figures import Provenance, Usage
from inspect_tasks.report.logs import Log, outcome_metadata
from inspect_tasks.report.selected import is_narrowed, unfinished_ids

_SELECTING_ARGUMENTS = (
    "split",
    "needles",
    "bins",
    "max_context",
    "per_bin",
    "num_examples",
    "every_needle",
    "threshold",
    "skip",
    "base_kwargs",
)
_SELECTING_OPTIONS = ("limit", "sample_id", "sample_shuffle")


def provenance(log: Log, tools: bool, more_settings: Settings) -> Provenance:
    """A run's provenance. `more_settings` are those that only its own task has."""
    spec = log.header.eval
    settings = settings_of(spec, log.header.plan, more_settings)
    # A limit that the user did not set is in each request, and not in the log's header.
    if limits := _recorded(log, "max_tokens"):
        settings["max_tokens"] = limits[0] if len(limits) == 1 else limits
    costs = costs_of(log)
    return Provenance(
        label=spec.model,
        model=spec.model,
        answered_by=_recorded(log, "model"),
        data=_data(log),
        selection=_selection(log),
        settings=settings,
        tools=tools,
        status=log.header.status,
        partial=log.header.status != "success" or bool(unfinished_ids(log)) or is_narrowed(log),
        errors=sum(sample.error is not None for sample in log.samples),
        task_version=spec.task_version,
        log=log.path,
        logs=[part.path for part in log.parts],
        base_url=log.address.given or log.address.used or None,
        tags=list(dict.fromkeys(tag for part in log.parts for tag in part.header.tags or [])),
        cost=costs.to_make,
        paid=costs.paid,
        usage=_usage(log),
    )


def _recorded(log: Log, name: str) -> list[Any]:
    """The different values that MRCR's `outcome` has recorded under a name, in order."""
    samples = log.samples if "mrcr" in log.metadata else []
    return sorted({value for sample in samples if (value := outcome_metadata(sample).get(name))})


def _selection(log: Log) -> dict[str, JsonValue]:
    """The arguments and options that chose the run's rows, or the number of logs that it was joined from."""
    if log.joined:
        replaced = {"rows replaced": log.replaced_rows} if log.replaced_rows else {}
        return {"logs combined": len(log.joined), **replaced}
    spec = log.header.eval
    arguments = spec.task_args_passed
    selection = {name: arguments[name] for name in _SELECTING_ARGUMENTS if name in arguments}
    selection |= {name: getattr(spec.config, name) for name in _SELECTING_OPTIONS}
    return without_secrets({name: value for name, value in selection.items() if value is not None})


def _usage(log: Log) -> Usage:
    """The tokens of every model in the run, in all its logs."""
    usages = [usage for part in log.parts for sample in part.samples for usage in sample.model_usage.values()]
    return Usage(
        input_tokens=sum(map(prompt_tokens, usages)),
        cached_tokens=sum(usage.input_tokens_cache_read or 0 for usage in usages),
        output_tokens=sum(map(written_tokens, usages)),
        reasoning_tokens=sum(usage.reasoning_tokens or 0 for usage in usages),
    )


def _data(log: Log) -> str:
    """What the run ran on, in words: a retry's base, and then MRCR's source or the dataset's name."""
    names = []
    if retry := log.metadata.get("retry"):
        names.append(f"{retry['base']} version {retry['base_version']}")
    if origin := log.metadata.get("mrcr", {}).get("data"):
        estimated = ", lengths estimated" if "lengths" in origin else ""
        names.append(describe(origin) + estimated)
    elif log.header.eval.dataset.name:
        names.append(log.header.eval.dataset.name)
    return ": ".join(names) or log.header.eval.task
