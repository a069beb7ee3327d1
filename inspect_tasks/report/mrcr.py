"""The figures of an MRCR log."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from inspect_tasks.core.bounds import Bounds
from inspect_tasks.data.bins import TO_1M, TO_128K
from inspect_tasks.data.questions import is_published
from inspect_tasks.logs.ours import mrcr_settings
from inspect_tasks.report.effective import Effective, effective_lengths, search_threshold
from inspect_tasks.report.figures import Cell, MrcrRun, Ordinal, PublishedQuestions, RunWarning, Summary
from inspect_tasks.report.logs import Log, outcome_metadata, score_of
from inspect_tasks.report.mrcr_rows import MrcrRow, count_standings, mrcr_rows, scores_of
from inspect_tasks.report.official import has_further_questions, why_unofficial
from inspect_tasks.report.provenance import provenance
from inspect_tasks.report.recall import published_answers, recall_warnings
from inspect_tasks.report.runs import (
    RowScore,
    RunReport,
    data_pool,
    estimate,
    mean_of,
    means_by_cell,
    shown_mean,
    values_of,
)
from inspect_tasks.report.selected import (
    CellKey,
    failure_warnings,
    logged_cells,
    selected_cells,
    selected_ids,
    unfinished_ids,
)
from inspect_tasks.report.statistics import area_under_curve
from inspect_tasks.report.warnings import as_warnings, warned_rows
from inspect_tasks.scorers.mrcr.diagnosis import Outcome

_SEARCH = (
    "This is a search, which left each bin as soon as it was placed, so its means are biased. Publish "
    "only its effective length, or run the other rows with -T skip=LOG and report with --combine."
)


@dataclass(frozen=True, kw_only=True)
class MrcrReport(RunReport[MrcrRun]):
    unofficial: list[str]
    """Why its score is not the official one."""
    effective: dict[int, Effective]
    rows: list[MrcrRow]
    mean_bounds: dict[CellKey, Bounds]
    """What each cell's mean may be, with 0 for a refusal. Runs are ranked by the least."""
    sizes: dict[CellKey, int]
    """How many published rows are selected after `--limit`, for each cell that the arguments selected."""
    published: "MrcrReport | None"
    """Under `every_needle`, the report on the published questions alone."""


def mrcr_report(log: Log, threshold: float) -> MrcrReport:
    """An MRCR run's figures. `threshold` defines the effective length, unless the run searched by its own."""
    settings = mrcr_settings(log.header.eval)
    without_refusals = settings["on_overflow"] == "unscored"
    rows = mrcr_rows(log)
    in_conclusions = scores_of(rows)
    in_means = scores_of(rows, without_refusals=True) if without_refusals else in_conclusions
    ids = selected_ids(log)
    selected = selected_cells(log)
    searched = search_threshold(log)
    lengths = effective_lengths(log, in_conclusions, threshold)
    warned = warned_rows(log)
    deal = log.metadata["mrcr"]["data"].get("deal")
    recall = None if deal is None else published_answers(log.samples)
    warnings = [*as_warnings(log, warned), *recall_warnings(recall), *failure_warnings(log)]
    if searched:
        warnings.append(RunWarning(kind="search", rows=len(ids), message=_SEARCH))
    marked = [
        *warned.items(),
        ("failed", unfinished_ids(log)),
        ("search", ids if searched else set()),
    ]
    counts = sorted({needles for needles, _ in selected})

    def summary(places: list[CellKey]) -> Summary:
        return _summary([row for row in rows if row.cell in places], without_refusals)

    cells = {place: summary([place]) for place in sorted(selected)}
    means = {place: mean for place, cell in cells.items() if (mean := shown_mean(cell)) is not None}
    overall = summary(list(selected))
    if searched:
        overall.update({"mean": None, "low": None, "high": None, "lenient": None})

    def areas(needles: int) -> dict[str, float]:
        if searched:
            return {}
        by_bin = {bin: mean for (count, bin), mean in means.items() if count == needles}
        found = {"128k": area_under_curve(by_bin, TO_128K), "1m": area_under_curve(by_bin, TO_1M)}
        return {edge: area for edge, area in found.items() if area is not None}

    tools = any(outcome_metadata(sample).get("tools") for sample in log.samples)
    origin = provenance(log, tools, settings)
    unofficial = why_unofficial(log, origin, searched is not None, overall["standings"])
    outcomes = Counter(score_of("outcome", sample) for sample in log.samples)
    has_both_kinds = has_further_questions(log) and any(map(is_published, ids))
    published = mrcr_report(log.with_published_only(), threshold) if has_both_kinds else None
    fields = MrcrRun(
        task="mrcr",
        **origin,
        official=not unofficial,
        **overall,
        warnings=warnings,
        deal=deal,
        published_answers=recall,
        search=searched is not None,
        threshold=searched or threshold,
        effective_context={str(n): each.length.tokens for n, each in lengths.items()},
        effective_context_exact={str(n): each.length.exact for n, each in lengths.items()},
        cells=[
            Cell(
                needles=n,
                bin=bin.label,
                **cells[n, bin],
                warnings=[kind for kind, own in marked if own & selected[n, bin]],
            )
            for n, bin in sorted(selected)
        ],
        to_128k={
            str(n): summary([(n, bin) for bin in TO_128K])
            for n in counts
            if all((n, bin) in means for bin in TO_128K) and not searched
        },
        auc={str(n): areas(n) for n in counts},
        ordinals=_ordinals(in_means),
        published_questions=_published_questions(published.fields) if published else None,
        outcomes={outcome.value: outcomes[outcome] for outcome in Outcome},
        input_cut_rows=sorted(warned.get("input_cut", [])),
    )
    measures = {"ratio": in_means}
    if len(counts) > 1:
        measures |= {
            f"ratio, {n} needles": [r for r in in_means if r.metadata["needles"] == n] for n in counts
        }
    grading = f"mrcr {log.header.eval.task_version}"
    return MrcrReport(
        fields=fields,
        pool=f"{grading} {data_pool(log)}",
        measures=measures,
        samples=log.samples,
        published_pool=None if deal is None else f"{grading} {data_pool(log, undealt=True)}",
        unofficial=unofficial,
        effective=lengths,
        rows=rows,
        mean_bounds=means_by_cell(in_conclusions),
        sizes={place: sum(map(is_published, members & ids)) for place, members in logged_cells(log).items()},
        published=published,
    )


def _summary(rows: list[MrcrRow], without_refusals: bool) -> Summary:
    scores = scores_of(rows, "ratio", without_refusals)
    return Summary(
        **estimate(scores),
        lenient=mean_of(scores_of(rows, "lenient_ratio", without_refusals)),
        scored=len(values_of(scores)),
        selected=len(rows),
        standings=count_standings(rows),
    )


def _ordinals(rows: list[RowScore]) -> list[Ordinal]:
    """The score for each needle count and each needle that was asked for, over all bins."""
    asked = defaultdict(list)
    for row in rows:
        if row.metadata.get("ordinal"):
            asked[row.metadata["needles"], row.metadata["ordinal"]].append(row)
    return [
        Ordinal(needles=needles, ordinal=ordinal, **estimate(own), scored=len(values_of(own)))
        for (needles, ordinal), own in sorted(asked.items())
    ]


def _published_questions(run: MrcrRun) -> PublishedQuestions:
    return PublishedQuestions(
        official=run["official"],
        mean=run["mean"],
        low=run["low"],
        high=run["high"],
        lenient=run["lenient"],
        scored=run["scored"],
        selected=run["selected"],
        standings=run["standings"],
        cells=run["cells"],
        to_128k=run["to_128k"],
        auc=run["auc"],
    )
