"""The paired differences of retries on the same data, at equal attempts, dollars and tokens."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

from inspect_tasks.commands.formats.tables import Line, Shown, dollars_text, signed
from inspect_tasks.commands.report.differences import Comparison, against_the_first, between, pairs_among
from inspect_tasks.commands.report.retry.alone import IN_THE_END
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.retry.first_table import most_solved_first, stopped_alike
from inspect_tasks.commands.report.retry.methods import NAMES, Method
from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.stats.equal_cost import arm_of, at_equal_cost
from inspect_tasks.stats.intervals import Estimate, cost_ratio, estimate, estimate_difference
from inspect_tasks.stats.scores import Curve, RowScore, row_differences, values_of

_LIKE = {"answer key": "any_solved", "verifier": "until_accepted", "nothing": "majority"}
"""The method on a run's draws that stops for the same reason as a loop."""
_UNLIKE_TOKENS = " (the tokens are of different models, and may differ in price)"


def of_all(reports: Sequence[RetryReport]) -> Iterator[Comparison]:
    """Every pair's differences. Against a method on draws, a run with none is taken by its last answer."""
    for a, b in combinations(reports, 2):
        if a.basis != b.basis:
            continue
        among = pairs_among(a, reports)
        yield from _in_reward(a, b, among)
        yield from _in_the_end(a, b, among)
        for name in ["solved", *(name for name in NAMES if name in a.methods | b.methods)]:
            of_a, of_b = _method(a, name), _method(b, name)
            if of_a and of_b:
                yield from _at_equal_attempts(a, b, name, of_a.solved, of_b.solved, among)
                yield from _at_equal_cost(a, b, name, of_a, of_b, among)


def _method(report: RetryReport, name: str) -> Method | None:
    if name == "solved" or report.draws is None:
        return report.loop
    return report.draws.until_right if name == "any_solved" else report.methods.get(name)


def to_show(
    reports: Sequence[RetryReport], comparisons: Sequence[Comparison], baseline: RunReport | None
) -> list[Comparison]:
    """Feedback minus resampling, and each run minus the best that was stopped alike, or a named baseline."""
    shown = feedback_against_resampling(reports, comparisons)
    done = {(frozenset((each.a, each.b)), each.of) for each in shown}
    with_draws = [report for report in reports if report.draws]
    for group in stopped_alike(most_solved_first(reports), baseline):
        for each in against_the_first(comparisons, group, baseline):
            # The last of some draws is no better than the first, so only their methods are shown.
            has_draws = each.a in with_draws or each.b in with_draws
            is_telling = each.of in NAMES if has_draws else each.measure != IN_THE_END
            if is_telling and (frozenset((each.a, each.b)), each.of) not in done:
                shown.append(each)
    return shown


def feedback_against_resampling(
    reports: Sequence[RetryReport], comparisons: Sequence[Comparison]
) -> list[Comparison]:
    """Each run with feedback minus each resampled one with the same models and the same reason to stop."""
    found = []
    for a, b in product(most_solved_first(reports), repeat=2):
        if a.is_resample or a.is_single or b.is_single or not b.is_resample or a.run.models != b.run.models:
            continue
        if a.stopped_by == "verifier" and a.settings.get("verifier") != b.settings.get("verifier"):
            continue
        if b.draws:
            found += [each for each in between(comparisons, a, b) if each.of == _LIKE[a.stopped_by]]
        elif a.stopped_by == b.stopped_by:
            found += [each for each in between(comparisons, a, b) if each.of in ("solved", "reward")]
    return found


def against_the_majority(report: RetryReport) -> list[Line]:
    """Each method that uses the verifier minus the majority vote: with all draws, and at equal cost."""
    majority = report.methods.get("majority")
    if majority is None:
        return []
    others = {name: each for name, each in report.methods.items() if name not in ("majority", "any_solved")}
    lines: list[Line] = []
    for name, method in others.items():
        rows = row_differences(method.solved[-1], minus=majority.solved[-1])
        by_cost = _at_equal_cost(report, report, name, method, majority, len(others))
        most = max(by_cost, key=lambda each: ("dollars" in each.scope, each.order), default=None)
        lines.append(
            {
                "method": NAMES[name],
                "with all draws": signed(estimate_difference(rows, len(others)), ""),
                "at equal cost": signed(most.estimate, "") if most else Shown(None),
                "that cost per sample": Shown(most.column if most else None),
            }
        )
    return lines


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
    (_, own), other = a.lead, b.loop
    if a.is_single:
        # The interval of a ratio is made for that of a loop to a single attempt.
        yield from (each.turned_round() for each in _in_the_end(b, a, among))
    elif rows := row_differences(own.solved[-1], minus=other.solved[-1]):
        share = None
        if all(each.costs(len(each.solved))["dollars"] is not None for each in (own, other)):
            scored = [row for row in rows if row.value is not None]
            costs, others = (
                arm_of(each.dollars, each.solved, scored).spent[:, -1].tolist() for each in (own, other)
            )
            share = cost_ratio(costs, others, [row.group for row in scored], among)
        found = _comparison(a, b, "solved", "", estimate_difference(rows, among), rows, order=0)
        yield replace(found, measure=IN_THE_END, cost_share=share)


def _at_equal_cost(
    a: RetryReport, b: RetryReport, name: str, of_a: Method, of_b: Method, among: int
) -> Iterator[Comparison]:
    """The differences at equal dollars, where both runs have prices, and then those at equal tokens."""
    curve_a, curve_b = of_a.solved, of_b.solved
    if not (curve_a and curve_b):
        return
    # In one order, so that the bootstrap's draws do not depend on the order of the logs.
    rows = sorted(row_differences(curve_a[0], minus=curve_b[0]), key=lambda row: row.id)
    if not rows:
        return

    def differences(costs_a: Curve, costs_b: Curve) -> dict[float, Estimate]:
        arm_a, arm_b = arm_of(costs_a, curve_a, rows), arm_of(costs_b, curve_b, rows)
        return at_equal_cost(arm_a, arm_b, [row.group for row in rows], among)

    by_dollars = differences(of_a.dollars, of_b.dollars) if of_a.dollars and of_b.dollars else {}
    for dollars, difference in by_dollars.items():
        amount = dollars_text(dollars, precise=True)
        found = _comparison(a, b, name, f" at {amount}", difference, rows, order=dollars)
        topic = f"{found.topic}, at equal dollars per sample"
        yield replace(found, topic=topic, column=amount, scope={"dollars": dollars})
    caution = "" if {*a.run.models} == {*b.run.models} == {a.run.model} else _UNLIKE_TOKENS
    by_tokens = {round(budget): each for budget, each in differences(of_a.spent, of_b.spent).items()}
    for tokens, difference in by_tokens.items():
        found = _comparison(a, b, name, f" at {tokens:,} tokens", difference, rows, order=tokens)
        topic = f"{found.topic}, at equal tokens per sample{caution}"
        yield replace(found, topic=topic, column=f"{tokens:,} tokens", scope={"tokens": tokens})


def _comparison(
    a: RetryReport, b: RetryReport, of: str, terms: str, found: Estimate, rows: list[RowScore], order: float
) -> Comparison:
    warnings = [warning.kind for warning in a.warnings + b.warnings]
    topic = f", with {NAMES[of]} for a run's draws" if of in NAMES else ""
    return Comparison(a, b, of + terms, found, len(values_of(rows)), warnings, topic, of + terms, order, of)
