"""Paired differences between runs on the same data."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from inspect_tasks.report.figures import Comparison
from inspect_tasks.report.runs import AnyReport, RowScore
from inspect_tasks.report.statistics import difference_interval

Key = tuple[str, str]


def compare(runs: Sequence[AnyReport]) -> list[Comparison]:
    pairs = [(a, b) for a, b in combinations(runs, 2) if a.pool == b.pool]
    return [found for kind in (_by_measure, _at_equal_tokens) for a, b in pairs for found in kind(a, b)]


def _by_measure(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    for measure, rows in a.measures.items():
        yield from _difference(a, b, measure, rows, b.measures.get(measure, []))


def _at_equal_tokens(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    """Two retries, at each cost of a number of attempts that lies within both their ranges."""
    shared = (
        {_key(row) for row in a.curve[0][0]} & {_key(row) for row in b.curve[0][0]}
        if a.curve and b.curve
        else set()
    )
    if not shared:
        return
    costs = [
        [fmean(row.value for row in spent if _key(row) in shared) for spent, _ in run.curve] for run in (a, b)
    ]
    low, high = max(costs[0][0], costs[1][0]), min(costs[0][-1], costs[1][-1])
    for budget in sorted({cost for own in costs for cost in own[1:] if low < cost <= high}):
        solved = _solved_for(budget, a, costs[0]), _solved_for(budget, b, costs[1])
        for found in _difference(a, b, f"solved at {budget:,.0f} tokens", *solved):
            found["tokens"] = round(budget)
            yield found


def _solved_for(budget: float, run: AnyReport, costs: list[float]) -> list[RowScore]:
    """Between the costs of k and k + 1 attempts, a random share of the samples gets the further one."""
    by_attempt = zip(*(solved for _, solved in run.curve), strict=True)
    return [
        rows[0]._replace(value=float(np.interp(budget, costs, [r.value for r in rows])))
        for rows in by_attempt
    ]


def _difference(
    a: AnyReport, b: AnyReport, measure: str, rows: Sequence[RowScore], others: Sequence[RowScore]
) -> Iterator[Comparison]:
    values = {_key(row): row.value for row in others}
    if shared := [row for row in rows if _key(row) in values]:
        differences = [row.value - values[_key(row)] for row in shared]
        mean, low, high = difference_interval(differences, [row.cluster for row in shared])
        labels = a.fields["label"], b.fields["label"]
        yield Comparison(
            a=labels[0], b=labels[1], measure=measure, difference=mean, low=low, high=high, rows=len(shared)
        )


def _key(row: RowScore) -> Key:
    return row.id, row.fingerprint
