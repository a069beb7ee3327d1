"""What the reports on both tasks share: a run's description, and rows averaged over their epochs."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import fmean
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlsplit, urlunsplit

from inspect_ai.log import EvalSampleSummary
from pydantic import JsonValue

from inspect_tasks.core.arguments import listing
from inspect_tasks.data.bins import BY_LABEL, Bin
from inspect_tasks.data.rows import comparable, describe
from inspect_tasks.report.figures import Interval, Provenance, Run, RunWarning
from inspect_tasks.report.logs import Log
from inspect_tasks.report.prices import Prices
from inspect_tasks.report.statistics import mean_interval

Place = tuple[int, Bin]
"""A cell's needle count and bin."""

Figures = TypeVar("Figures", bound=Run, covariant=True)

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
_NOT_SETTINGS = {
    "extra_headers",
    "max_connections",
    "adaptive_connections",
    "max_retries",
    "cache_prompt",
    "timeout",
    "attempt_timeout",
    "client_timeout",
}


class RowScore(NamedTuple):
    """A sample's value, averaged over its epochs, which are not independent."""

    id: str
    fingerprint: str
    """Differs where two logs give one id to different questions."""
    cluster: str
    metadata: dict[str, Any]
    value: float
    dealt_from: str
    """The fingerprint of the row that this one was dealt from."""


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
    published_pool: str | None = None
    """For a dealt run, the pool of runs on the rows as they were published."""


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
        RowScore(
            id,
            _fingerprint(s),
            mrcr_metadata(s).get("conversation", id),
            s.metadata,
            fmean(epochs[id]),
            _fingerprint(s, "dealt_from"),
        )
        for id, s in first.items()
    ]


def by_cell(rows: list[RowScore]) -> defaultdict[Place, list[RowScore]]:
    cells = defaultdict(list)
    for row in rows:
        cells[row.metadata["needles"], BY_LABEL[row.metadata["bin"]]].append(row)
    return cells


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
    planned = [id for part in log.parts for id in part.header.eval.dataset.sample_ids or []]
    return set(map(str, [*planned, *(sample.id for sample in log.samples)]))


def logged_cells(log: Log) -> dict[Place, set[str]]:
    """The rows that MRCR's arguments selected, before `--limit` or a search chose among them."""
    cells: defaultdict[Place, set[str]] = defaultdict(set)
    for part in log.parts:
        for cell, members in part.metadata["mrcr"]["cells"].items():
            needles, label = cell.split()
            cells[int(needles), BY_LABEL[label]] |= set(members.split())
    return dict(cells)


def provenance(log: Log, tools: bool, more_settings: dict[str, JsonValue]) -> Provenance:
    spec = log.header.eval
    arguments, config = spec.task_args_passed, spec.config
    selection = {name: arguments[name] for name in _SELECTING_ARGUMENTS if name in arguments}
    selection |= {name: getattr(config, name) for name in _SELECTING_OPTIONS}
    generation = spec.model_generate_config.merge(log.header.plan.config)
    settings = generation.model_dump(mode="json", exclude_none=True, exclude=_NOT_SETTINGS)
    settings |= {name: value for name, value in spec.model_args.items() if name not in _NOT_SETTINGS}
    settings |= {name: getattr(config, name) for name in _LIMITS} | more_settings
    settings["join_user_turns"] = arguments.get("join_user_turns") or None
    settings |= {"solver": _solver(log), "epochs": config.epochs if config.epochs != 1 else None}
    settings["epochs_reducer"] = listing(config.epochs_reducer or ["mean"]) if settings["epochs"] else None
    return Provenance(
        label=spec.model,
        model=spec.model,
        data=_data(log),
        selection={"logs combined": len(log.joined)}
        if log.joined
        else {name: value for name, value in selection.items() if value is not None},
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


def unfinished_ids(log: Log) -> set[str]:
    """The rows that failed or never ran, in any epoch."""
    finished = Counter(str(sample.id) for sample in log.samples if sample.error is None and sample.completed)
    return {id for id in selected_ids(log) if finished[id] < (log.header.eval.config.epochs or 1)}


def failure_warnings(log: Log) -> list[RunWarning]:
    message = "These rows failed or never ran. Run them with inspect eval-retry."
    return [RunWarning(kind="failed", rows=len(ids), message=message)] if (ids := unfinished_ids(log)) else []


def data_pool(log: Log, undealt: bool = False) -> str | None:
    """MRCR's data, as far as it must be the same for two runs to be compared."""
    origin = comparable(log.metadata.get("mrcr", {}).get("data", {}))
    if undealt:
        origin.pop("deal", None)
    return json.dumps(origin, sort_keys=True) if origin else None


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
    return [
        f"{name}({listing(arguments)})"
        if arguments and (name, plain) != ("generate", {"tool_calls": "loop"})
        else name
    ]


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


def _fingerprint(sample: EvalSampleSummary, conversation: str = "conversation") -> str:
    """An MRCR row is known by its id and its conversation, and any other sample by its input."""
    if not (metadata := mrcr_metadata(sample)):
        return json.dumps(sample.input if isinstance(sample.input, str) else [m.text for m in sample.input])
    # Under `inspect score` and `eval-retry` a row's grader can differ from what the log's version says.
    ratio = (sample.scores or {}).get("ratio")
    return f"{metadata.get(conversation)} {(ratio.metadata or {}).get('grader') if ratio else None}"
