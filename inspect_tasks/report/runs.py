"""What the reports on both tasks share: a run's description, and rows averaged over their epochs."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.data.rows import describe
from inspect_tasks.report.logs import Log
from inspect_tasks.report.statistics import mean_interval

Fields = dict[str, Any]

_SELECTING_ARGUMENTS = ("split", "needles", "bins", "max_context", "per_bin", "num_examples", "base_kwargs")
_SELECTING_OPTIONS = ("limit", "sample_id", "sample_shuffle")
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_NOT_SETTINGS = {"extra_headers", "max_connections", "adaptive_connections", "max_retries", "cache_prompt"}


class RowScore(NamedTuple):
    """A sample's value, averaged over its epochs, which are not independent."""

    id: str
    fingerprint: str
    """Differs where two logs give one id to different questions."""
    cluster: str
    metadata: dict[str, Any]
    value: float


@dataclass(frozen=True)
class RunReport:
    fields: Fields
    """The run as the JSON report gives it."""
    pool: str
    """Equal for runs on the same data, which may be compared."""
    measures: dict[str, list[RowScore]]
    """What may be compared, by name."""
    samples: list[EvalSampleSummary] = field(repr=False)


def row_scores(
    samples: Iterable[EvalSampleSummary], value: Callable[[EvalSampleSummary], float | None]
) -> list[RowScore]:
    epochs = defaultdict(list)
    first: dict[str, EvalSampleSummary] = {}
    for sample in samples:
        if (number := value(sample)) is not None and not math.isnan(number):
            epochs[str(sample.id)].append(number)
            first.setdefault(str(sample.id), sample)
    return [
        RowScore(id, _fingerprint(s), mrcr_metadata(s).get("conversation", id), s.metadata, fmean(epochs[id]))
        for id, s in first.items()
    ]


def mrcr_metadata(sample: EvalSampleSummary) -> dict[str, Any]:
    """A sample's metadata if it is MRCR's. Another base of a retry may use the same keys otherwise."""
    return sample.metadata if "rows_in_bin" in sample.metadata else {}


def mean_of(rows: Sequence[RowScore]) -> float | None:
    return fmean(row.value for row in rows) if rows else None


def estimate(rows: Sequence[RowScore]) -> Fields:
    """The mean, and its interval where the values lie within 0 to 1."""
    if not rows or not all(0 <= row.value <= 1 for row in rows):
        return {"mean": mean_of(rows), "low": None, "high": None}
    return mean_interval([row.value for row in rows], [row.cluster for row in rows])._asdict()


def describe_run(log: Log, tools: bool, scored: int, more_settings: Fields | None = None) -> Fields:
    """What must be published with a number."""
    spec = log.header.eval
    arguments, config = spec.task_args_passed, spec.config
    selection = {name: arguments[name] for name in _SELECTING_ARGUMENTS if name in arguments}
    selection |= {name: getattr(config, name) for name in _SELECTING_OPTIONS}
    generation = spec.model_generate_config.merge(log.header.plan.config)
    settings = generation.model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS) | spec.model_args
    settings |= {name: getattr(config, name) for name in _LIMITS} | (more_settings or {})
    settings["join_user_turns"] = arguments.get("join_user_turns") or None
    settings |= {"solver": spec.solver, "epochs": config.epochs if config.epochs != 1 else None}
    selected = len(spec.dataset.sample_ids or {sample.id for sample in log.samples})
    errors = sum(sample.error is not None for sample in log.samples)
    finished = sum(sample.error is None and sample.completed for sample in log.samples)
    return {
        "task": log.kind,
        "model": spec.model,
        "data": _data(log),
        "selection": {name: value for name, value in selection.items() if value is not None},
        "settings": {name: value for name, value in settings.items() if value is not None},
        "tools": tools,
        "status": log.header.status,
        "partial": log.header.status != "success" or finished < selected * (config.epochs or 1),
        "errors": errors,
        "scored": scored,
        "selected": selected,
        "task_version": spec.task_version,
        "log": log.header.location,
    }


def data_pool(log: Log) -> str | None:
    """MRCR's data, as far as it must be the same for two runs to be compared."""
    origin = dict(log.metadata.get("mrcr", {}).get("data", {}))
    origin.pop("name", None)
    if origin.get("source") == "deepmind":
        # Its hash covers just the files that a selection needed. The rows' fingerprints tell the rest.
        del origin["sha256"]
    return json.dumps(origin, sort_keys=True) if origin else None


def _data(log: Log) -> str:
    origin, base = log.metadata.get("mrcr", {}).get("data"), log.metadata.get("retry")
    names = [f"{base['base']} version {base['base_version']}"] if base else []
    if origin:
        names.append(describe(origin) + ", lengths estimated" * ("lengths" in origin))
    elif log.header.eval.dataset.name:
        names.append(log.header.eval.dataset.name)
    return ": ".join(names) or log.header.eval.task


def _fingerprint(sample: EvalSampleSummary) -> str:
    asked = sample.input if isinstance(sample.input, str) else [message.text for message in sample.input]
    ratio = (sample.scores or {}).get("ratio") if mrcr_metadata(sample) else None
    # Under `inspect score` and `eval-retry` a row's grader can differ from what the log's version says.
    grader = (ratio.metadata or {}).get("grader") if ratio else None
    return json.dumps([asked, mrcr_metadata(sample).get("conversation"), grader])
