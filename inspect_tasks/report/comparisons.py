"""Paired differences between runs on the same data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from statistics import fmean

import numpy as np

from inspect_tasks.report.figures import Comparison
from inspect_tasks.report.runs import AnyReport, RowScore, by_cell
from inspect_tasks.report.statistics import difference_interval

RowKey = tuple[str, str]
"""A row's id and fingerprint. The rows of two runs are paired where both are equal."""


def compare(runs: Sequence[AnyReport]) -> list[Comparison]:
    """The differences between each two runs on the same data, and between a run and a deal of its rows."""
    pairs = [(a, b) for a, b in combinations(runs, 2) if a.pool == b.pool]
    pairs += [(a, _undealt(b)) for a, b in permutations(runs, 2) if _is_deal_of(b, a)]
    comparisons: list[Comparison] = []
    for differences_between in (_by_measure, _by_bin, _at_equal_tokens):
        for a, b in pairs:
            comparisons += differences_between(a, b)
    return comparisons


def _is_deal_of(dealt: AnyReport, published: AnyReport) -> bool:
    return dealt.published_pool == published.pool and dealt.fields["model"] == published.fields["model"]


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
    """The difference in each measure that both runs have."""
    for measure, rows in a.measures.items():
        comparison = _difference(a, b, measure, rows, b.measures.get(measure, []))
        if comparison is None:
            continue
        if measure.startswith("ratio"):
            needle_counts = {row.metadata["needles"] for row in rows}
            if len(needle_counts) == 1:
                comparison["needles"] = needle_counts.pop()
        yield comparison


def _by_bin(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    """The difference in MRCR's score for each needle count and bin."""
    cells_a = by_cell(a.measures.get("ratio", []))
    cells_b = by_cell(b.measures.get("ratio", []))
    for (needles, bin), rows in sorted(cells_a.items()):
        comparison = _difference(a, b, f"ratio, {needles} needles, {bin.label}", rows, cells_b[needles, bin])
        if comparison is not None:
            comparison["needles"] = needles
            comparison["bin"] = bin.label
            yield comparison


def _at_equal_tokens(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    """The difference in the share that two retries solve for the same tokens.

    The budgets are what either run has spent after each attempt, where that is within the range of both.
    """
    shared = _curve_rows(a) & _curve_rows(b)
    if not shared:
        return
    costs_a, costs_b = _mean_costs(a, shared), _mean_costs(b, shared)
    low = max(costs_a[0], costs_b[0])
    high = min(costs_a[-1], costs_b[-1])
    budgets = {cost for cost in costs_a[1:] + costs_b[1:] if low < cost <= high}
    for budget in sorted(budgets):
        solved_a = _solved_for(budget, a, costs_a)
        solved_b = _solved_for(budget, b, costs_b)
        comparison = _difference(a, b, f"solved at {budget:,.0f} tokens", solved_a, solved_b)
        if comparison is not None:
            comparison["tokens"] = round(budget)
            yield comparison


def _curve_rows(run: AnyReport) -> set[RowKey]:
    """The rows on a retry's curve. An MRCR run has none."""
    if not run.curve:
        return set()
    spent, _ = run.curve[0]
    return {_key(row) for row in spent}


def _mean_costs(run: AnyReport, rows: set[RowKey]) -> list[float]:
    """The mean tokens that these rows have cost, after each attempt."""
    return [fmean(row.value for row in spent if _key(row) in rows) for spent, _ in run.curve]


def _solved_for(budget: float, run: AnyReport, costs: list[float]) -> list[RowScore]:
    """Each row's chance of being solved within a budget of tokens.

    Between the costs of k and k + 1 attempts, a random share of the samples gets the further one.
    """
    by_attempt = [solved for _, solved in run.curve]
    rows = []
    for attempts in zip(*by_attempt, strict=True):
        chance = np.interp(budget, costs, [attempt.value for attempt in attempts])
        rows.append(attempts[0]._replace(value=float(chance)))
    return rows


def _difference(
    a: AnyReport, b: AnyReport, measure: str, rows_a: Sequence[RowScore], rows_b: Sequence[RowScore]
) -> Comparison | None:
    """The mean of a minus b over the rows that both have; None if they share none."""
    values_b = {_key(row): row.value for row in rows_b}
    shared = [row for row in rows_a if _key(row) in values_b]
    if not shared:
        return None
    differences = [row.value - values_b[_key(row)] for row in shared]
    mean, low, high = difference_interval(differences, [row.cluster for row in shared])
    return Comparison(
        a=a.fields["label"],
        b=b.fields["label"],
        measure=measure,
        difference=mean,
        low=low,
        high=high,
        rows=len(shared),
    )


def _key(row: RowScore) -> RowKey:
    return row.id, row.fingerprint
