"""What the reports on both tasks share: a run's description, and rows averaged over their epochs."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Generic, NamedTuple, TypeVar

from inspect_ai.log import EvalSampleSummary
from pydantic import JsonValue

from inspect_tasks.data.rows import describe
from inspect_tasks.report.figures import Interval, Provenance, Run, RunWarning
from inspect_tasks.report.logs import Log
from inspect_tasks.report.statistics import mean_interval

Figures = TypeVar("Figures", bound=Run, covariant=True)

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
class RunReport(Generic[Figures]):
    fields: Figures
    pool: str
    """Equal for runs on the same data, which may be compared."""
    measures: dict[str, list[RowScore]]
    """What may be compared, by name."""
    samples: list[EvalSampleSummary] = field(repr=False)
    curve: list[tuple[list[RowScore], list[RowScore]]] = field(default_factory=list)
    """For a retry, each row's tokens and whether it is solved, after each attempt."""


AnyReport = RunReport[Run]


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


def estimate(rows: Sequence[RowScore]) -> Interval:
    """The mean, and its interval where the values lie within 0 to 1."""
    if not rows or not all(0 <= row.value <= 1 for row in rows):
        return Interval(mean=mean_of(rows), low=None, high=None)
    mean, low, high = mean_interval([row.value for row in rows], [row.cluster for row in rows])
    return Interval(mean=mean, low=low, high=high)


def selected_ids(log: Log) -> set[str]:
    """The rows that the run set out to score, `--limit` applied, whether or not they ran."""
    return set(
        map(str, [*(log.header.eval.dataset.sample_ids or []), *(sample.id for sample in log.samples)])
    )


def provenance(log: Log, tools: bool, more_settings: dict[str, JsonValue]) -> Provenance:
    spec = log.header.eval
    arguments, config = spec.task_args_passed, spec.config
    selection = {name: arguments[name] for name in _SELECTING_ARGUMENTS if name in arguments}
    selection |= {name: getattr(config, name) for name in _SELECTING_OPTIONS}
    generation = spec.model_generate_config.merge(log.header.plan.config)
    settings = generation.model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS) | spec.model_args
    settings |= {name: getattr(config, name) for name in _LIMITS} | more_settings
    settings["join_user_turns"] = arguments.get("join_user_turns") or None
    settings |= {"solver": spec.solver, "epochs": config.epochs if config.epochs != 1 else None}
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
    )


def unfinished_ids(log: Log) -> set[str]:
    """The rows that failed or never ran, in any epoch."""
    finished = Counter(str(sample.id) for sample in log.samples if sample.error is None and sample.completed)
    return {id for id in selected_ids(log) if finished[id] < (log.header.eval.config.epochs or 1)}


def failure_warnings(log: Log) -> list[RunWarning]:
    message = "These rows failed or never ran. Run them with inspect eval-retry."
    return [RunWarning(kind="failed", rows=len(ids), message=message)] if (ids := unfinished_ids(log)) else []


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
