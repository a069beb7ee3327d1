"""The command that repeats a log's run, without its secrets, and the versions that made it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml
from inspect_ai.log import EvalLog, EvalSpec
from inspect_ai.model import GenerateConfig, ModelConfig

from inspect_tasks.inputs.secrets import public_url, without_secrets
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.names import MRCR_SET_UP
from inspect_tasks.logs.reading import Log, task_of
from inspect_tasks.logs.retry_records import BaseRecord
from inspect_tasks.results.run import is_a_range

_OPTIONS = (
    *("limit", "sample_id", "sample_shuffle", "epochs", "epochs_reducer"),
    *("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit"),
)
_LEFT_OUT = {
    # These change no reply. A repeat should not come from the cache.
    *("max_retries", "max_connections", "adaptive_connections", "cache", "cache_prompt", "batch"),
    # The first holds keys, and only a task can set the second.
    *("extra_headers", "response_schema"),
}
_ON_BY_DEFAULT = ("parallel_tool_calls", "internal_tools")


def logs_to_repeat(logs: Sequence[Log]) -> list[EvalLog]:
    """Those of a run's logs whose commands, without `skip`, give all its rows."""
    needed: list[Log] = []
    for log in reversed(logs):
        if not any(each.seed == log.seed and log.planned_ids <= each.planned_ids for each in needed):
            needed.insert(0, log)
    return [log.header for log in needed]


def why_no_command(header: EvalLog) -> str | None:
    """Why no command would repeat a log's run; None if one does."""
    spec = header.eval
    if spec.task_args_passed.get("against") and spec.task_args_passed.get("skip"):
        return "it took its rows from a baseline, whose command selects them"
    if spec.task_args_passed.get("skip") and is_a_range(spec):
        return "--limit or --sample-id chose among the rows that skip left"
    task = _task(spec)
    steps = [step.solver for step in header.plan.steps]
    was_changed = task == "inspect_tasks/mrcr" and not spec.solver and steps != [MRCR_SET_UP, "generate"]
    if task is None or was_changed:
        return "only a program can make this task"
    if spec.config.cost_limit is not None:
        return "--cost-limit needs the prices of --model-cost-config, which the log does not hold"
    shuffle = spec.config.sample_shuffle
    may_be_unseeded = shuffle is True or (spec.dataset.shuffled and not shuffle)
    if may_be_unseeded and spec.config.limit is not None:
        return "--limit chose its rows after a shuffle whose seed the log does not hold"
    if any("," in stop for stop in header.plan.config.stop_seqs or []):
        return "--stop-seqs cannot give a stop sequence that holds a comma"
    return None


def command_of(header: EvalLog) -> list[str]:
    """The words of a command that repeats a log's whole run, unless `why_no_command` gives a reason."""
    spec = header.eval
    arguments = {name: value for name, value in spec.task_args_passed.items() if name != "skip"}
    words = ["inspect", "eval", str(_task(spec)), *_assignments("-T", arguments), "--model", spec.model]
    if spec.model_base_url:
        words += ["--model-base-url", public_url(spec.model_base_url)]
    words += _assignments("-M", spec.model_args)
    for role, models in (spec.model_roles or {}).items():
        given = list(map(_role, models)) if isinstance(models, list) else _role(models)
        words += ["--model-role", f"{role}={_as_yaml(given)}"]
    if spec.solver:
        words += ["--solver", spec.solver, *_assignments("-S", spec.solver_args_passed or {})]
    options = {name: getattr(spec.config, name) for name in _OPTIONS}
    if spec.config.token_limit and spec.config.token_limit_type not in (None, "all"):
        options["token_limit"] = f"{spec.config.token_limit_type}:{spec.config.token_limit}"
    if spec.config.epochs == 1:
        del options["epochs"], options["epochs_reducer"]
    for name, value in (_settings(spec.model_generate_config.merge(header.plan.config)) | options).items():
        words += _option(name, value)
    return words


def versions_of(header: EvalLog) -> dict[str, str | None]:
    """The versions of this package and of Inspect. Inspect logs the first only for a task run by name."""
    record = BaseRecord.of(header) or RunRecord.of(header.eval)
    packages = header.eval.packages
    own = (record.release if record else None) or packages.get("inspect-tasks")
    return {"inspect_tasks": own, "inspect_ai": packages.get("inspect_ai")}


def _task(spec: EvalSpec) -> str | None:
    """The task as the command names it. This package's go by their name, which holds in any directory."""
    name = spec.task_registry_name
    own = task_of(spec)
    if name == own and (spec.task_file or f"inspect_tasks/{own}.py").endswith(f"inspect_tasks/{own}.py"):
        return f"inspect_tasks/{own}"
    if name and spec.task_file:
        return f"{spec.task_file}@{name}"
    return name if name and "/" in name else None


def _settings(config: GenerateConfig) -> dict[str, Any]:
    settings = config.model_dump(mode="json", exclude_none=True, exclude=_LEFT_OUT)
    return settings | (without_secrets({"extra_body": config.extra_body}) if config.extra_body else {})


def _role(model: ModelConfig) -> object:
    arguments = without_secrets(model.args)
    if model.base_url:
        arguments["base_url"] = public_url(model.base_url)
    settings = _settings(model.config) | ({"model_args": arguments} if arguments else {})
    return {"model": model.model, **settings} if settings else model.model


def _assignments(option: str, arguments: Mapping[str, Any]) -> Iterator[str]:
    for name, value in without_secrets(arguments).items():
        yield from (option, f"{name}={_with_commas(value) or _as_yaml(value)}")


def _with_commas(value: object) -> str | None:
    """A list of texts as users type it, such as `2,4,8`, if Inspect reads that back as the same list."""
    if not (isinstance(value, list) and len(value) > 1):
        return None
    is_plain = all(isinstance(each, str) and re.fullmatch(r"\w[\w./-]*", each) for each in value)
    return ",".join(value) if is_plain else None


def _as_yaml(value: object) -> str:
    """A value as Inspect reads it back."""
    written = yaml.safe_dump(value, default_flow_style=True, width=10**9, allow_unicode=True, sort_keys=False)
    written = written.removesuffix("...\n").strip()
    return json.dumps(value) if "\n" in written else written


def _option(name: str, value: Any) -> list[str]:
    """The words that give one of Inspect's options this value."""
    option = f"--{name.replace('_', '-')}"
    if name in _ON_BY_DEFAULT:
        return [] if value else [f"--no-{option[2:]}"]
    if value is None or value is False:
        return []
    if value is True:
        return [option]
    if name == "limit" and not isinstance(value, int):
        # The log counts from 0, and leaves out the end.
        return [option, f"{value[0] + 1}-{value[1]}"]
    if name == "logit_bias":
        value = [f"{token}={bias}" for token, bias in value.items()]
    if isinstance(value, list):
        return [option, ",".join(map(str, value))]
    return [option, json.dumps(value) if isinstance(value, dict) else str(value)]
