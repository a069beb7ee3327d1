"""The figures of an MRCR log."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.data.bins import BY_LABEL, TO_1M, TO_128K, Bin
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import (
    Fields,
    RowScore,
    RunReport,
    data_pool,
    describe_run,
    estimate,
    mean_of,
    row_scores,
)
from inspect_tasks.report.statistics import area_under_curve
from inspect_tasks.scorers.mrcr.diagnosis import Outcome
from inspect_tasks.scorers.mrcr.signs import Counted, cut_to_one_count

Cell = tuple[int, Bin]


def mrcr_report(log: Log) -> RunReport:
    rows = row_scores(log.samples, partial(score_of, "ratio"))
    lenient = row_scores(log.samples, partial(score_of, "lenient_ratio"))
    selected, scored, lenient_by_cell = _selected(log), _by_cell(rows), _by_cell(lenient)
    counts = sorted({needles for needles, _ in selected})

    def summary(cells: list[Cell]) -> Fields:
        own = [row for cell in cells for row in scored[cell]]
        return estimate(own) | {
            "lenient": mean_of([row for cell in cells for row in lenient_by_cell[cell]]),
            "scored": len(own),
            "selected": sum(selected[cell] for cell in cells),
        }

    def areas(needles: int) -> dict[str, float]:
        means = {bin: mean for bin in TO_1M if (mean := mean_of(scored[needles, bin])) is not None}
        found = {"128k": area_under_curve(means, TO_128K), "1m": area_under_curve(means, TO_1M)}
        return {edge: area for edge, area in found.items() if area is not None}

    tools = any(outcome_metadata(sample).get("tools") for sample in log.samples)
    options = next(scorer.options or {} for scorer in log.header.eval.scorers or [] if scorer.name == "ratio")
    fields = describe_run(log, tools, len(rows), {"on_overflow": options.get("on_overflow", "unscored")})
    outcomes = Counter(score_of("outcome", sample) for sample in log.samples)
    fields |= summary(list(selected)) | {
        "cells": [{"needles": n, "bin": bin.label} | summary([(n, bin)]) for n, bin in sorted(selected)],
        "to_128k": {
            str(n): summary([(n, bin) for bin in TO_128K])
            for n in counts
            if all(scored[n, bin] for bin in TO_128K)
        },
        "auc": {str(n): areas(n) for n in counts},
        "outcomes": {outcome.value: outcomes[outcome] for outcome in Outcome},
        "input_cut_rows": _input_cut_rows(log.samples),
    }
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


def _selected(log: Log) -> Counter[Cell]:
    """The rows that the run set out to score, `--limit` applied, whether or not they ran."""
    ids = set(log.header.eval.dataset.sample_ids or []) | {sample.id for sample in log.samples}
    selected: Counter[Cell] = Counter()
    for cell, members in log.metadata["mrcr"]["cells"].items():
        needles, label = cell.split()
        selected[int(needles), BY_LABEL[label]] = len(ids.intersection(members.split()))
    return +selected


def _by_cell(rows: list[RowScore]) -> defaultdict[Cell, list[RowScore]]:
    cells = defaultdict(list)
    for row in rows:
        cells[row.metadata["needles"], BY_LABEL[row.metadata["bin"]]].append(row)
    return cells
