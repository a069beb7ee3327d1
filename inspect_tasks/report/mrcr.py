"""The figures of an MRCR log."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.data.bins import BY_LABEL, TO_1M, TO_128K, Bin
from inspect_tasks.report.figures import Cell, MrcrRun, Summary
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import (
    RowScore,
    RunReport,
    data_pool,
    estimate,
    failure_warnings,
    mean_of,
    provenance,
    row_scores,
    selected_ids,
)
from inspect_tasks.report.statistics import area_under_curve
from inspect_tasks.scorers.mrcr.diagnosis import Outcome
from inspect_tasks.scorers.mrcr.signs import Counted, cut_to_one_count

Place = tuple[int, Bin]
"""A cell's needle count and bin."""


def mrcr_report(log: Log) -> RunReport[MrcrRun]:
    rows = row_scores(log.samples, partial(score_of, "ratio"))
    lenient = row_scores(log.samples, partial(score_of, "lenient_ratio"))
    selected, scored, lenient_by_cell = _selected(log), _by_cell(rows), _by_cell(lenient)
    counts = sorted({needles for needles, _ in selected})

    def summary(places: list[Place]) -> Summary:
        own = [row for place in places for row in scored[place]]
        return Summary(
            **estimate(own),
            lenient=mean_of([row for place in places for row in lenient_by_cell[place]]),
            scored=len(own),
            selected=sum(len(selected[place]) for place in places),
        )

    def areas(needles: int) -> dict[str, float]:
        means = {bin: mean for bin in TO_1M if (mean := mean_of(scored[needles, bin])) is not None}
        found = {"128k": area_under_curve(means, TO_128K), "1m": area_under_curve(means, TO_1M)}
        return {edge: area for edge, area in found.items() if area is not None}

    tools = any(outcome_metadata(sample).get("tools") for sample in log.samples)
    options = next(scorer.options or {} for scorer in log.header.eval.scorers or [] if scorer.name == "ratio")
    outcomes = Counter(score_of("outcome", sample) for sample in log.samples)
    fields = MrcrRun(
        task="mrcr",
        **provenance(log, tools, {"on_overflow": options.get("on_overflow", "unscored")}),
        **summary(list(selected)),
        warnings=failure_warnings(log),
        cells=[Cell(needles=n, bin=bin.label, **summary([(n, bin)])) for n, bin in sorted(selected)],
        to_128k={
            str(n): summary([(n, bin) for bin in TO_128K])
            for n in counts
            if all(scored[n, bin] for bin in TO_128K)
        },
        auc={str(n): areas(n) for n in counts},
        outcomes={outcome.value: outcomes[outcome] for outcome in Outcome},
        input_cut_rows=_input_cut_rows(log.samples),
    )
    measures = {"ratio": rows}
    if len(counts) > 1:
        measures |= {f"ratio, {n} needles": [r for r in rows if r.metadata["needles"] == n] for n in counts}
    return RunReport(fields, f"mrcr {log.header.eval.task_version} {data_pool(log)}", measures, log.samples)


def score_of(scorer: str, sample: EvalSampleSummary) -> Any:
    score = (sample.scores or {}).get(scorer)
    return score and score.value


def outcome_metadata(sample: EvalSampleSummary) -> dict[str, Any]:
    score = (sample.scores or {}).get("outcome")
    return (score and score.metadata) or {}


def _input_cut_rows(samples: list[EvalSampleSummary]) -> list[str]:
    """The rows whose count is short, and those that share the run's highest count."""
    short = {
        str(s.id)
        for s in samples
        if score_of("outcome", s) == "input_cut" or "input_cut" in outcome_metadata(s).get("troubles", [])
    }
    counted = [
        Counted(str(s.id), s.metadata["conversation"], s.metadata["chars"], tokens)
        for s in samples
        if (tokens := outcome_metadata(s).get("tokens_seen", _prompt_tokens(s)))
    ]
    return sorted(short | {row.id for row in cut_to_one_count(counted)})


def _prompt_tokens(sample: EvalSampleSummary) -> int:
    """For logs whose outcomes hold no count."""
    return sum(
        usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        for usage in sample.model_usage.values()
    )


def _selected(log: Log) -> dict[Place, set[str]]:
    ids, selected = selected_ids(log), {}
    for cell, members in log.metadata["mrcr"]["cells"].items():
        needles, label = cell.split()
        if own := ids.intersection(members.split()):
            selected[int(needles), BY_LABEL[label]] = own
    return selected


def _by_cell(rows: list[RowScore]) -> defaultdict[Place, list[RowScore]]:
    cells = defaultdict(list)
    for row in rows:
        cells[row.metadata["needles"], BY_LABEL[row.metadata["bin"]]].append(row)
    return cells
