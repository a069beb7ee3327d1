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
    spec = log.header.eval
    arguments, config = spec.task_args_passed, spec.config
    selection = {name: arguments[name] for name in _SELECTING_ARGUMENTS if name in arguments}
    selection |= {name: getattr(config, name) for name in _SELECTING_OPTIONS}
    selection = {"logs combined": len(log.joined)} if log.joined else selection
    generation = spec.model_generate_config.merge(log.header.plan.config)
    settings = generation.model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS) | spec.model_args
    settings |= {name: getattr(config, name) for name in _LIMITS} | more_settings
    settings["join_user_turns"] = arguments.get("join_user_turns") or None
    settings |= {"solver": _solver(log), "epochs": config.epochs if config.epochs != 1 else None}
    settings["epochs_reducer"] = listing(config.epochs_reducer or ["mean"]) if settings["epochs"] else None
    return Provenance(
        label=spec.model,
        model=spec.model,
        data=_data(log),
        selection={name: value for name, value in selection.items() if value is not None},
        settings={name: value for name, value in settings.items() if value is not None},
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


def _solver(log: Log) -> str | None:
    """The steps that ran, unless they are the task's usual ones."""
    names = [name for step in log.header.plan.steps for name in _step_names(step.solver, step.params)]
    return None if names == ["generate"] else listing(names) or log.header.eval.solver


def _step_names(name: str, params: dict[str, Any]) -> list[str]:
    inner = params.get("solver") or []
    steps = [step for step in (inner if isinstance(inner, list) else [inner]) if isinstance(step, dict)]
    wrapped = [found for step in steps for found in _step_names(step.get("name", ""), step.get("params", {}))]
    if name in ("inspect_tasks/load_conversation", "inspect_tasks/retry_base"):
        return wrapped
    plain = {key: value for key, value in params.items() if isinstance(value, str | int | float)}
    arguments = [*wrapped, *(f"{key}={value!r:.40}" for key, value in plain.items())]
    as_usual = (name, plain) == ("generate", {"tool_calls": "loop"})
    return [name if as_usual or not arguments else f"{name}({listing(arguments)})"]


def _without_credentials(url: str | None) -> str | None:
    parts = urlsplit(url or "")
    return url and urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


def _cost(log: Log) -> float | None:
    """Dollars for the logged usage of every model. None if the price of one is not known."""
    total = None
    for part in log.parts:
        spec = part.header.eval
        date, batch = datetime.fromisoformat(spec.created), bool(part.header.plan.config.batch)
        prices = {
            name: Prices.find(name, date, batch) for name in {n for s in part.samples for n in s.model_usage}
        }
        for sample in part.samples:
            for name, usage in sample.model_usage.items():
                requests = max(sample.turn_count or 1, 1) if name == spec.model else 1
                cost = sum(listed.of(usage, requests)) if (listed := prices[name]) else usage.total_cost
                if cost is None:
                    return None
                total = (total or 0) + cost
    return total


def _data(log: Log) -> str:
    origin, base = log.metadata.get("mrcr", {}).get("data"), log.metadata.get("retry")
    names = [f"{base['base']} version {base['base_version']}"] if base else []
    if origin:
        names.append(describe(origin) + ", lengths estimated" * ("lengths" in origin))
    elif log.header.eval.dataset.name:
        names.append(log.header.eval.dataset.name)
    return ": ".join(names) or log.header.eval.task
