"""The settings and the address of a run, which could change its scores, and how those of two runs differ."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from inspect_ai.log import EvalLog, EvalPlan, EvalSpec
from inspect_ai.model import GenerateConfig, ModelConfig
from pydantic import JsonValue

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.inputs.secrets import (
    public_url,
    short_hash,
    with_public_urls,
    without_credentials,
    without_secrets,
)
from inspect_tasks.logs import older
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.names import MRCR_SET_UP, RETRY_LOOP, our_scorers
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.model_calls.requests import RETRY_ROLE

RunSettings = dict[str, JsonValue]


LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_NOT_SETTINGS = {"extra_headers", "max_connections", "adaptive_connections", "max_retries", "cache_prompt"}
_NOT_OF_A_REPLY = {*_NOT_SETTINGS, "cache", "batch", "fallback_models"}
_WAITING = ("timeout", "max_retries")
"""The endings of the settings that may differ. How long a run waits for a reply does not change the reply."""
_VALUE_CHARS = 40
_METADATA_CHARS = 200
_MOST_CONNECTIONS_BY_DEFAULT = 100


class Address(NamedTuple):
    """Where a run's requests went, without credentials. Inspect logs an address only if it was an option."""

    given: str | None
    """What `--model-base-url` said."""
    used: str | None
    """What `address_of` said; None if the log does not hold that."""

    @classmethod
    def logged(cls, specs: Sequence[EvalSpec], samples: Sequence[LoggedSample]) -> Self:
        """The address in a run's logs. Its shards, `skip` or `eval-retry` may have used several."""
        used = [sample.outcome.base_url for sample in samples]
        used += [sample.history.base_url for sample in samples if sample.history]
        known = sorted({public_url(address) for address in used if address is not None})
        given = sorted({public_url(spec.model_base_url) for spec in specs if spec.model_base_url})
        return cls(
            given=listing(given) if given and len(known) < 2 else None, used=listing(known) if known else None
        )

    @property
    def shown(self) -> str | None:
        return self.given or self.used or None

    def differences(self, other: Self) -> list[str]:
        """A phrase for how two addresses differ, if they do: those used where both are known."""
        both_known = self.used is not None and other.used is not None
        first, second = (self.used, other.used) if both_known else (self.shown, other.shown)
        if (first or "").rstrip("/") == (second or "").rstrip("/"):
            return []
        return [f"base_url ({self.shown or 'the default'} and {other.shown or 'the default'})"]


def settings_of(spec: EvalSpec, plan: EvalPlan, more: RunSettings) -> RunSettings:
    """A run's settings, apart from those that were left unset. `more` are those that only its task has."""
    config = spec.config
    settings = _generation(spec.model_generate_config.merge(plan.config), spec.model_args)
    settings |= {name: getattr(config, name) for name in LIMITS}
    settings |= more
    settings["join_user_turns"] = _joins_user_turns(plan) or None
    settings["one_seed_for_all_rows"] = has_one_seed_for_all(spec, plan) or None
    settings["solver"] = _solver(spec, plan)
    settings["epochs"] = None if config.epochs == 1 else config.epochs
    settings["epochs_reducer"] = listing(config.epochs_reducer or ["mean"]) if settings["epochs"] else None
    return {name: value for name, value in settings.items() if value is not None}


def mrcr_settings(spec: EvalSpec) -> RunSettings:
    """The settings that only MRCR has, as its latest `ratio` had them."""
    options = {scorer.name: scorer.options for scorer in our_scorers(spec).values()}.get("ratio", {})
    return {"on_overflow": older.on_overflow(options.get("on_overflow", "zero"), spec)}


def users_metadata(header: EvalLog) -> dict[str, JsonValue]:
    """The short values in a log's metadata, which `--metadata` or a retry's base gave."""
    return {
        name: with_public_urls(value) if isinstance(value, str) else value
        for name, value in without_credentials(header.metadata or {}).items()
        if not isinstance(value, dict) and len(str(value)) <= _METADATA_CHARS
    }


def retry_role(spec: EvalSpec) -> ModelConfig | None:
    """The model that a log gives the role `retry`, if it gives that to one."""
    role = (spec.model_roles or {}).get(RETRY_ROLE)
    return role if isinstance(role, ModelConfig) else None


def role_settings(role: ModelConfig) -> RunSettings:
    """The model in the role `retry`, its address and its settings, under names that say whose they are."""
    settings = {"model": role.model, "url": role.base_url and public_url(role.base_url)}
    return {
        f"retry_{name}": value for name, value in (settings | _generation(role.config, role.args)).items()
    }


def users_limit(spec: EvalSpec, plan: EvalPlan) -> int | None:
    """The limit on output that the user set for a run."""
    return spec.model_generate_config.merge(plan.config).max_tokens


def may_sample(spec: EvalSpec, plan: EvalPlan) -> bool:
    """Whether a run's answers can vary by chance. A provider's default temperature is above 0."""
    config = spec.model_generate_config.merge(plan.config)
    return config.temperature != 0 and config.top_k != 1


def has_one_seed_for_all(spec: EvalSpec, plan: EvalPlan) -> bool:
    """Whether a run on MRCR's rows sampled every answer from the same seed."""
    config, record = spec.model_generate_config.merge(plan.config), RunRecord.of(spec)
    if record is None or not may_sample(spec, plan):
        return False
    return "seed" in (config.extra_body or {}) or (config.seed is not None and not record.seeds_by_row)


def reply_settings(header: EvalLog) -> GenerateConfig:
    """Those of a log's generation settings that shape a reply, its output limit and its seed among them."""
    config = header.eval.model_generate_config.merge(header.plan.config)
    own = {
        name: value for name, value in config if not name.endswith(_WAITING) and name not in _NOT_OF_A_REPLY
    }
    return GenerateConfig(**own)


def connections_of(header: EvalLog) -> str:
    """How many requests a log's run could have at its server at once, in words."""
    config = header.eval.model_generate_config.merge(header.plan.config)
    samples = header.eval.config.max_samples or math.inf
    if config.max_connections is None and samples >= _MOST_CONNECTIONS_BY_DEFAULT:
        return "Inspect's default"
    return str(min(config.max_connections or math.inf, samples))


def differing(first: Mapping[str, JsonValue], second: Mapping[str, JsonValue]) -> list[str]:
    """A phrase for each setting in which two runs differ."""
    return [
        f"{name} ({first.get(name)} and {second.get(name)})"
        for name in {**first, **second}
        if first.get(name) != second.get(name) and not name.endswith(_WAITING)
    ]


def differences_from(earlier: EvalLog, spec: EvalSpec, plan: EvalPlan) -> list[str]:
    """A phrase for each setting in which an earlier MRCR log and a run that is starting differ."""
    then = settings_of(earlier.eval, earlier.plan, mrcr_settings(earlier.eval))
    return differing(then, settings_of(spec, plan, mrcr_settings(spec)))


def _generation(config: GenerateConfig, model_args: dict[str, Any]) -> RunSettings:
    settings = config.model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS)
    return settings | without_secrets({"extra_body": config.extra_body} | model_args)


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
