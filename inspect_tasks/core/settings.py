"""The settings of a run that could change its scores, and how those of two runs differ."""

from collections.abc import Mapping
from typing import Any

from inspect_ai.log import EvalPlan, EvalSpec
from pydantic import JsonValue

from inspect_tasks.core.arguments import listing
from inspect_tasks.core.secrets import short_hash, without_secrets

Settings = dict[str, JsonValue]

MRCR_SET_UP = "inspect_tasks/load_conversation"
RETRY_LOOP = "inspect_tasks/retry_base"

_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_NOT_SETTINGS = {"extra_headers", "max_connections", "adaptive_connections", "max_retries", "cache_prompt"}
_WAITING = ("timeout", "max_retries")
"""The endings of the settings that may differ. How long a run waits for a reply does not change the reply."""
_VALUE_CHARS = 40


def settings_of(spec: EvalSpec, plan: EvalPlan, more: Settings) -> Settings:
    """A run's settings, apart from those that were left unset. `more` are those that only its task has."""
    config = spec.config
    generation = spec.model_generate_config.merge(plan.config)
    settings = generation.model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS)
    settings |= without_secrets({"extra_body": generation.extra_body} | spec.model_args)
    settings |= {name: getattr(config, name) for name in _LIMITS}
    settings |= more
    settings["join_user_turns"] = _joins_user_turns(plan) or None
    settings["solver"] = _solver(spec, plan)
    settings["epochs"] = None if config.epochs == 1 else config.epochs
    settings["epochs_reducer"] = listing(config.epochs_reducer or ["mean"]) if settings["epochs"] else None
    return {name: value for name, value in settings.items() if value is not None}


def users_limit(spec: EvalSpec, plan: EvalPlan) -> int | None:
    """The limit on output that the user set for a run."""
    return spec.model_generate_config.merge(plan.config).max_tokens


def differing(first: Mapping[str, JsonValue], second: Mapping[str, JsonValue]) -> list[str]:
    """A phrase for each setting in which two runs differ."""
    return [
        f"{name} ({first.get(name)} and {second.get(name)})"
        for name in {**first, **second}
        if first.get(name) != second.get(name) and not name.endswith(_WAITING)
    ]


def _joins_user_turns(plan: EvalPlan) -> bool:
    """Whether MRCR's set-up step joined them. A task that is made from MRCR has no such argument itself."""
    return any(step.solver == MRCR_SET_UP and step.params.get("join_user_turns") for step in plan.steps)


def _solver(spec: EvalSpec, plan: EvalPlan) -> str | None:
    """The steps that ran, unless they are the task's usual ones."""
    names = [name for step in plan.steps for name in _step_names(step.solver, step.params)]
    if names == ["generate"]:
        return None
    return listing(names) or spec.solver


def _step_names(name: str, params: dict[str, Any]) -> list[str]:
    """A step written as a call, with the steps that it wraps and its other arguments.

    The wrappers that this package's tasks always add are left out, and give only the steps inside them.
    """
    inner = params.get("solver") or []
    inner_steps = inner if isinstance(inner, list) else [inner]
    wrapped: list[str] = []
    for step in inner_steps:
        if isinstance(step, dict):
            wrapped += _step_names(step.get("name", ""), step.get("params", {}))
    if name in (MRCR_SET_UP, RETRY_LOOP):
        return wrapped
    given = {key: value for key, value in params.items() if value not in (None, {}, [])}
    if wrapped:
        del given["solver"]
    arguments = [*wrapped, *(f"{key}={_written(value)}" for key, value in without_secrets(given).items())]
    as_usual = name == "generate" and given == {"tool_calls": "loop"}
    if as_usual or not arguments:
        return [name]
    return [f"{name}({listing(arguments)})"]


def _written(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _VALUE_CHARS else f"{text[:_VALUE_CHARS]}...{short_hash(text)}"
