"""Paired differences between runs on the same data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from statistics import fmean

import numpy as np

from inspect_tasks.report.figures import Comparison
from inspect_tasks.report.runs import AnyReport, RowScore, by_cell
from inspect_tasks.report.statistics import difference_interval

Key = tuple[str, str]


def compare(runs: Sequence[AnyReport]) -> list[Comparison]:
    pairs = [(a, b) for a, b in combinations(runs, 2) if a.pool == b.pool]
    pairs += [(a, _undealt(b)) for a, b in permutations(runs, 2) if _is_deal_of(b, a)]
    return [
        found for kind in (_by_measure, _by_bin, _at_equal_tokens) for a, b in pairs for found in kind(a, b)
    ]


def _is_deal_of(dealt: AnyReport, published: AnyReport) -> bool:
    return dealt.published_pool == published.pool and dealt.fields["model"] == published.fields["model"]


def _undealt(run: AnyReport) -> AnyReport:
    """A dealt run whose rows pair with those that they were dealt from."""
    return replace(
        run,
        measures={
            name: [row._replace(fingerprint=row.dealt_from) for row in rows]
            for name, rows in run.measures.items()
        },
    )


def _by_measure(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    for measure, rows in a.measures.items():
        for found in _difference(a, b, measure, rows, b.measures.get(measure, [])):
            if measure.startswith("ratio") and len(counts := {row.metadata["needles"] for row in rows}) == 1:
                found["needles"] = counts.pop()
            yield found


def _by_bin(a: AnyReport, b: AnyReport) -> Iterator[Comparison]:
    others = by_cell(b.measures.get("ratio", []))
    for (needles, bin), rows in sorted(by_cell(a.measures.get("ratio", [])).items()):
        for found in _difference(a, b, f"ratio, {needles} needles, {bin.label}", rows, others[needles, bin]):
            found["needles"], found["bin"] = needles, bin.label
            yield found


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
