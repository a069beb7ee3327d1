"""Paired differences between runs on the same data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations

from inspect_tasks.core.arguments import listing
from inspect_tasks.core.settings import differing
from inspect_tasks.report.curves import Curve
from inspect_tasks.report.equal_tokens import arm_of, at_equal_tokens
from inspect_tasks.report.figures import Comparison
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import (
    AnyReport,
    RowScore,
    by_cell,
    estimate_difference,
    is_deal_of,
    row_differences,
    values_of,
)
from inspect_tasks.report.statistics import Estimate


def compare(runs: Sequence[AnyReport]) -> list[Comparison]:
    """The differences between each two runs on the same data, and between a run and a deal of its rows."""
    pairs = [(a, b) for a, b in combinations(runs, 2) if a.pool == b.pool]
    pairs += [(a, _undealt(b)) for a, b in permutations(runs, 2) if is_deal_of(b, a)]
    comparisons: list[Comparison] = []
    for differences_between in (_by_measure, _by_bin, _of_retries):
        for a, b in pairs:
            comparisons += differences_between(a, b)
    return comparisons


def why_not_compared(runs: Sequence[AnyReport], comparisons: Sequence[Comparison]) -> list[str]:
    """A line for each two retries that lack a comparison. The first of a pool stands for the others."""
    retries = [run for run in runs if isinstance(run, RetryReport)]
    first_of_pool: dict[str, RetryReport] = {}
    for run in retries:
        first_of_pool.setdefault(run.pool, run)
    paired = {(each["a"], each["b"]) for each in comparisons}
    paired_by_tokens = {(each["a"], each["b"]) for each in comparisons if "tokens" in each}

    lines = []
    for a, b in combinations(first_of_pool.values(), 2):
        lines.append(f"Not compared: {_both(a, b)} differ in {listing(differing(a.basis, b.basis))}.")
    for a, b in combinations(retries, 2):
        labels = a.fields["label"], b.fields["label"]
        if a.pool != b.pool or labels in paired_by_tokens:
            continue
        if labels in paired:
            cause = "have no range of tokens in common beyond their first attempts"
            lines.append(f"Not compared at equal tokens: {_both(a, b)} {cause}.")
        else:
            lines.append(f"Not compared: {_both(a, b)} have no graded row with the same id and input.")
    return lines


def _both(a: AnyReport, b: AnyReport) -> str:
    return f'the runs "{a.fields["label"]}" and "{b.fields["label"]}"'


def _undealt(run: AnyReport) -> AnyReport:
    """A copy of a dealt run whose rows pair with those that they were dealt from."""
    return replace(
        run,
        measures={
            name: [row._replace(fingerprint=row.dealt_from) for row in rows]
            for name, rows in run.measures.items()
        },
    )


def _by_measure(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    """The difference in each measure that both runs have. A search has no mean over its bins."""
    if any(run.fields.get("search") for run in (a, b)):
        return
    for measure, rows in a.measures.items():
        differences = row_differences(rows, minus=b.measures.get(measure, []))
        if not differences:
            continue
        comparison = _mean_difference(a, b, measure, differences)
        if measure.startswith("ratio"):
            needle_counts = {row.metadata["needles"] for row in differences}
            if len(needle_counts) == 1:
                comparison["needles"] = needle_counts.pop()
        yield comparison


def _by_bin(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    """The difference in MRCR's score for each needle count and bin."""
    cells_a = by_cell(a.measures.get("ratio", []))
    cells_b = by_cell(b.measures.get("ratio", []))
    for (needles, bin), rows in sorted(cells_a.items()):
        if differences := row_differences(rows, minus=cells_b[needles, bin]):
            comparison = _mean_difference(a, b, f"ratio, {needles} needles, {bin.label}", differences)
            comparison["needles"] = needles
            comparison["bin"] = bin.label
            yield comparison


def _of_retries(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    """Two retries' differences at equal tokens, and those of a majority vote at equal attempts too.

    Against a majority vote, a run that has none is taken by the answer that stands.
    """
    if not (isinstance(a, RetryReport) and isinstance(b, RetryReport)):
        return
    yield from _at_equal_tokens(a, b, "solved", a.curves.solved, b.curves.solved)
    if not (a.curves.majority or b.curves.majority) or a.curves.why_no_majority or b.curves.why_no_majority:
        return
    curve_a = a.curves.majority or a.curves.solved
    curve_b = b.curves.majority or b.curves.solved
    for k, (rows_a, rows_b) in enumerate(zip(curve_a, curve_b, strict=False), 1):
        if differences := row_differences(rows_a, minus=rows_b):
            yield _mean_difference(a, b, f"majority@{k}", differences)
    yield from _at_equal_tokens(a, b, "majority", curve_a, curve_b)


def _at_equal_tokens(
    a: RetryReport, b: RetryReport, name: str, curve_a: Curve, curve_b: Curve
) -> Iterator[Comparison]:
    if not (curve_a and curve_b):
        return
    # In one order, so that the bootstrap's draws do not depend on the order of the logs.
    shared = sorted(row_differences(curve_a[0], minus=curve_b[0]), key=lambda row: row.id)
    if not shared:
        return
    arm_a = arm_of(a.curves.spent, curve_a, shared)
    arm_b = arm_of(b.curves.spent, curve_b, shared)
    for tokens, estimate in at_equal_tokens(arm_a, arm_b, [row.cluster for row in shared]).items():
        comparison = _comparison(a, b, f"{name} at {tokens:,} tokens", estimate, rows=len(values_of(shared)))
        comparison["tokens"] = tokens
        yield comparison


def _mean_difference(a: AnyReport, b: AnyReport, measure: str, differences: Sequence[RowScore]) -> Comparison:
    """The mean of one or more rows' differences, each of a minus b."""
    return _comparison(a, b, measure, estimate_difference(differences), rows=len(values_of(differences)))


def _comparison(a: AnyReport, b: AnyReport, measure: str, estimate: Estimate, rows: int) -> Comparison:
    return Comparison(
        a=a.fields["label"],
        b=b.fields["label"],
        measure=measure,
        difference=estimate.mean,
        low=estimate.low,
        high=estimate.high,
        rows=rows,
    )
