"""What must be published with a run's numbers: its data, selection, settings and cost."""

from datetime import datetime
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from pydantic import JsonValue

from inspect_tasks.core.arguments import listing
from inspect_tasks.data.rows import describe
from inspect_tasks.report.figures import Provenance
from inspect_tasks.report.logs import Log
from inspect_tasks.report.prices import Prices
from inspect_tasks.report.runs import unfinished_ids

_SELECTING_ARGUMENTS = (
    "split",
    "needles",
    "bins",
    "max_context",
    "per_bin",
    "num_examples",
    "threshold",
    "skip",
    "base_kwargs",
)
_SELECTING_OPTIONS = ("limit", "sample_id", "sample_shuffle")
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_NOT_SETTINGS = {"extra_headers", "max_connections", "adaptive_connections", "max_retries", "cache_prompt"}


def provenance(log: Log, tools: bool, more_settings: dict[str, JsonValue]) -> Provenance:
    """A run's provenance. `more_settings` are those that only its own task has."""
    spec = log.header.eval
    return Provenance(
        label=spec.model,
        model=spec.model,
        data=_data(log),
        selection=_selection(log),
        settings=_settings(log, more_settings),
        tools=tools,
        status=log.header.status,
        partial=log.header.status != "success" or bool(unfinished_ids(log)),
        errors=sum(sample.error is not None for sample in log.samples),
        task_version=spec.task_version,
        log=log.header.location,
        logs=[part.header.location for part in log.parts],
        base_url=_without_credentials(spec.model_base_url),
        tags=list(log.header.tags or []),
        cost=_cost(log),
    )


def _selection(log: Log) -> dict[str, JsonValue]:
    """The arguments and options that chose the run's rows, or the number of logs that it was joined from."""
    if log.joined:
        return {"logs combined": len(log.joined)}
    spec = log.header.eval
    arguments = spec.task_args_passed
    selection = {name: arguments[name] for name in _SELECTING_ARGUMENTS if name in arguments}
    selection |= {name: getattr(spec.config, name) for name in _SELECTING_OPTIONS}
    return _without_none(selection)


def _settings(log: Log, more_settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """The settings that could change the run's scores, apart from those that were left unset."""
    spec = log.header.eval
    config = spec.config
    generation = spec.model_generate_config.merge(log.header.plan.config)
    settings = generation.model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS)
    settings |= spec.model_args
    settings |= {name: getattr(config, name) for name in _LIMITS}
    settings |= more_settings
    settings["join_user_turns"] = spec.task_args_passed.get("join_user_turns") or None
    settings["solver"] = _solver(log)
    settings["epochs"] = None if config.epochs == 1 else config.epochs
    settings["epochs_reducer"] = listing(config.epochs_reducer or ["mean"]) if settings["epochs"] else None
    return _without_none(settings)


def _without_none(values: dict[str, Any]) -> dict[str, JsonValue]:
    return {name: value for name, value in values.items() if value is not None}


def _solver(log: Log) -> str | None:
    """The steps that ran, unless they are the task's usual ones."""
    names = [name for step in log.header.plan.steps for name in _step_names(step.solver, step.params)]
    if names == ["generate"]:
        return None
    return listing(names) or log.header.eval.solver


def _step_names(name: str, params: dict[str, Any]) -> list[str]:
    """A step written as a call, with the steps that it wraps and its plain arguments.

    The wrappers that this package's tasks always add are left out, and give only the steps inside them.
    """
    inner = params.get("solver") or []
    inner_steps = inner if isinstance(inner, list) else [inner]
    wrapped: list[str] = []
    for step in inner_steps:
        if isinstance(step, dict):
            wrapped += _step_names(step.get("name", ""), step.get("params", {}))
    if name in ("inspect_tasks/load_conversation", "inspect_tasks/retry_base"):
        return wrapped
    plain = {key: value for key, value in params.items() if isinstance(value, str | int | float)}
    arguments = [*wrapped, *(f"{key}={value!r:.40}" for key, value in plain.items())]
    as_usual = name == "generate" and plain == {"tool_calls": "loop"}
    if as_usual or not arguments:
        return [name]
    return [f"{name}({listing(arguments)})"]


def _without_credentials(url: str | None) -> str | None:
    """A URL without its user name, password, query and fragment."""
    if not url:
        return url
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return urlunsplit((parts.scheme, host, parts.path, "", ""))


def _cost(log: Log) -> float | None:
    """Dollars for the logged usage of every model. None if the price of one is not known."""
    total = None
    for part in log.parts:
        spec = part.header.eval
        date = datetime.fromisoformat(spec.created)
        batch = bool(part.header.plan.config.batch)
        models = {model for sample in part.samples for model in sample.model_usage}
        prices = {model: Prices.find(model, date, batch) for model in models}
        for sample in part.samples:
            for model, usage in sample.model_usage.items():
                requests = max(sample.turn_count or 1, 1) if model == spec.model else 1
                listed = prices[model]
                cost = sum(listed.of(usage, requests)) if listed else usage.total_cost
                if cost is None:
                    return None
                total = (total or 0) + cost
    return total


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
