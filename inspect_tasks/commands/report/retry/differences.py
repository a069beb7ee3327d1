"""The paired differences of retries on the same data, at equal attempts, dollars and tokens."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from inspect_tasks.commands.formats.tables import dollars_text
from inspect_tasks.commands.report.differences import Comparison, against_the_first, pairs_among
from inspect_tasks.commands.report.retry.alone import IN_THE_END
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.retry.first_table import most_solved_first, stopped_alike
from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.stats.equal_cost import arm_of, at_equal_cost
from inspect_tasks.stats.intervals import Estimate, cost_ratio, estimate, estimate_difference
from inspect_tasks.stats.scores import Curve, RowScore, row_differences, values_of

_BY_MAJORITY = ", by majority vote in each run that has one"
_UNLIKE_TOKENS = " (the tokens are of different models, and may differ in price)"


def of_all(reports: Sequence[RetryReport]) -> Iterator[Comparison]:
    """Every pair's differences. Against a majority vote, a run that has none is taken by its last answer."""
    for a, b in combinations(reports, 2):
        if a.basis != b.basis:
            continue
        among = pairs_among(a, reports)
        yield from _at_equal_attempts(a, b, "solved", a.solved, b.solved, among)
        yield from _in_reward(a, b, among)
        yield from _in_the_end(a, b, among)
        yield from _at_equal_cost(a, b, "solved", a.solved, b.solved, among)
        if (a.majority or b.majority) and not (a.why_no_majority or b.why_no_majority):
            curve_a, curve_b = a.majority or a.solved, b.majority or b.solved
            yield from _at_equal_attempts(a, b, "majority", curve_a, curve_b, among)
            yield from _at_equal_cost(a, b, "majority", curve_a, curve_b, among)


def to_show(
    reports: Sequence[RetryReport], comparisons: Sequence[Comparison], baseline: RunReport | None
) -> list[Comparison]:
    """Each of these runs minus the best that was stopped alike, or minus the user's baseline."""
    groups = stopped_alike(most_solved_first(reports), baseline)
    shown = [each for group in groups for each in against_the_first(comparisons, group, baseline)]
    return [each for each in shown if each.measure != IN_THE_END]


def _at_equal_attempts(
    a: RetryReport, b: RetryReport, name: str, curve_a: Curve, curve_b: Curve, among: int
) -> Iterator[Comparison]:
    for k, (rows_a, rows_b) in enumerate(zip(curve_a, curve_b, strict=False), 1):
        if rows := row_differences(rows_a, minus=rows_b):
            yield _comparison(a, b, name, f"@{k}", estimate_difference(rows, among), rows, order=k)


def _in_reward(a: RetryReport, b: RetryReport, among: int) -> Iterator[Comparison]:
    """The difference in reward, where both define it alike and it lies within 0 to 1."""
    are_alike = a.penalty == b.penalty and a.numbers == b.numbers
    have_intervals = all(estimate(each.rewards).low is not None for each in (a, b))
    if are_alike and have_intervals and (rows := row_differences(a.rewards, minus=b.rewards)):
        terms = f", penalty {a.penalty:g}, {len(a.numbers)} attempts"
        yield replace(
            _comparison(a, b, "reward", terms, estimate_difference(rows, among), rows, order=math.inf),
            column="reward",
        )


def _in_the_end(a: RetryReport, b: RetryReport, among: int) -> Iterator[Comparison]:
    """Where just one run makes a single attempt: the difference in the end, and the ratio of their costs."""
    if a.is_single == b.is_single or not (a.solved and b.solved):
        return
    if a.is_single:
        # The interval of a ratio is made for that of a loop to a single attempt.
        yield from (each.turned_round() for each in _in_the_end(b, a, among))
    elif rows := row_differences(a.solved[-1], minus=b.solved[-1]):
        share = None
        if all(each.attempts[-1]["dollars"] is not None for each in (a, b)):
            scored = [row for row in rows if row.value is not None]
            own, others = (arm_of(each.dollars, each.solved, scored).spent[:, -1].tolist() for each in (a, b))
            share = cost_ratio(own, others, [row.group for row in scored], among)
        found = _comparison(a, b, "solved", "", estimate_difference(rows, among), rows, order=0)
        yield replace(found, measure=IN_THE_END, cost_share=share)


def _at_equal_cost(
    a: RetryReport, b: RetryReport, name: str, curve_a: Curve, curve_b: Curve, among: int
) -> Iterator[Comparison]:
    """The differences at equal dollars, where both runs have prices, and then those at equal tokens."""
    if not (curve_a and curve_b):
        return
    # In one order, so that the bootstrap's draws do not depend on the order of the logs.
    rows = sorted(row_differences(curve_a[0], minus=curve_b[0]), key=lambda row: row.id)
    if not rows:
        return

    def differences(costs_a: Curve, costs_b: Curve) -> dict[float, Estimate]:
        arm_a, arm_b = arm_of(costs_a, curve_a, rows), arm_of(costs_b, curve_b, rows)
        return at_equal_cost(arm_a, arm_b, [row.group for row in rows], among)

    for dollars, difference in differences(a.dollars, b.dollars).items() if a.dollars and b.dollars else ():
        amount = dollars_text(dollars, precise=True)
        found = _comparison(a, b, name, f" at {amount}", difference, rows, order=dollars)
        topic = f"{found.topic}, at equal dollars per sample"
        yield replace(found, topic=topic, column=amount, scope={"dollars": dollars})
    caution = "" if {*a.run.models} == {*b.run.models} == {a.run.model} else _UNLIKE_TOKENS
    by_tokens = {round(budget): each for budget, each in differences(a.spent, b.spent).items()}
    for tokens, difference in by_tokens.items():
        found = _comparison(a, b, name, f" at {tokens:,} tokens", difference, rows, order=tokens)
        topic = f"{found.topic}, at equal tokens per sample{caution}"
        yield replace(found, topic=topic, column=f"{tokens:,} tokens", scope={"tokens": tokens})


def _comparison(
    a: RetryReport,
    b: RetryReport,
    of: str,
    terms: str,
    found: Estimate,
    rows: Sequence[RowScore],
    order: float,
) -> Comparison:
    warnings = [warning.kind for warning in a.warnings + b.warnings]
    topic = _BY_MAJORITY if of == "majority" else ""
    return Comparison(a, b, of + terms, found, len(values_of(rows)), warnings, topic, of + terms, order, of)
