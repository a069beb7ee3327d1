"""The gate's rule, apart from Inspect."""

from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspect_tasks.mrcr_data.bins import TO_128K
from inspect_tasks.mrcr_stopping.gate import GateRule
from inspect_tasks.mrcr_stopping.pass_rate import pass_rate
from inspect_tasks.regression.findings import Margins, decide
from inspect_tasks.stats.scores import ANY_SCORE, exactly
from support.simulated import paired
from support.sizes import scaled

MARGINS = Margins(overall=0.05, in_a_bin=0.1)
LONGEST = TO_128K[4:]


def decide_early(rows, margins, floor=None):
    return GateRule(rows, margins).findings(floor)


def rows_needed(rows, ended, margins):
    rule = GateRule(as_run(rows, ended=()), margins)
    for row in rows:
        if row.id in ended:
            rule.record(row.id, row.candidate, row.candidate_refused)
    return rule.rows_needed()


def needed(rows, margins=MARGINS):
    return rows_needed(rows, {row.id for row in rows}, margins)


def as_run(rows, ended):
    """The rows as a log has them, where only some have ended."""
    unknown = {"candidate": ANY_SCORE, "candidate_refused": False}
    return [row if row.id in ended else row._replace(**unknown) for row in rows]


@pytest.mark.parametrize(
    ("damage", "shares", "most_rows"),
    [
        ({"redrawn": 0}, {"pass": (1, 1)}, 200),
        ({}, {"pass": (0.75, 1), "fail": (0, 0)}, 350),
        ({"drop": 0.05}, {"pass": (0, 0.05), "fail": (0, 0.05)}, 500),
        ({"drop": 0.1, "among": LONGEST, "redrawn": 0}, {"pass": (0, 0.06), "fail": (0, 0.05)}, 500),
        ({"drop": 0.2}, {"fail": (0.99, 1)}, 125),
        ({"drop": 0.7}, {"fail": (1, 1)}, 20),
    ],
)
def test_how_often_each_verdict_is_given_and_after_how_many_rows(damage, shares, most_rows):
    rng = Random(0)
    trials = [paired(rng, **damage) for _ in range(scaled(120))]
    verdicts = [decide_early(rows, MARGINS).verdict for rows in trials]
    for verdict, (least, most) in shares.items():
        assert least <= fmean(each == verdict for each in verdicts) <= most
    assert fmean(len(needed(rows)) for rows in trials[:20]) <= most_rows


def test_rows_that_share_their_needles_count_as_one():
    """A loss of just the margin strikes whole groups. Taken row by row, many of these would pass."""
    rng = Random(0)
    margins = Margins(0.1, 0.2)
    verdicts = {"groups": [], "rows": []}
    for _ in range(150):
        groups = paired(rng, drop=0.1, rows=60, redrawn=0)
        rows = [row._replace(id=f"{row.id} {n}", bin=LONGEST[0]) for row in groups for n in range(8)]
        verdicts["groups"].append(decide_early(rows, margins).verdict)
        verdicts["rows"].append(decide_early([row._replace(group=row.id) for row in rows], margins).verdict)
    assert verdicts["groups"].count("pass") <= 7 < 20 <= verdicts["rows"].count("pass")


def test_rows_that_fail_where_the_candidate_is_wrong_do_not_pass_it():
    rng = Random(0)
    for _ in range(30):
        rows = paired(rng, drop=0.15)
        hidden = as_run(rows, ended={row.id for row in rows if row.candidate.low >= row.baseline.low})
        assert decide_early(hidden, MARGINS).verdict == "undecided"


@given(st.integers(), st.integers(), st.sampled_from([0, 0.1, 0.3, 0.7]), st.sampled_from([1, 3]))
@settings(max_examples=40)
def test_the_rows_and_the_findings_do_not_depend_on_the_order_of_replies(seed, order, drop, group_size):
    rng, margins = Random(seed), Margins(0.2, 0.4)
    rows = paired(rng, drop, rows=90)
    for number, row in enumerate(rows):
        change = rng.choice(
            [
                *[{}] * 20,
                {"candidate": ANY_SCORE},
                {"baseline": exactly(0), "baseline_refused": True},
                {
                    "baseline": exactly(0),
                    "candidate": exactly(0),
                    "baseline_refused": True,
                    "candidate_refused": True,
                },
            ]
        )
        rows[number] = row._replace(group=rows[number - number % group_size].group, **change)
    rng, ended, sent = Random(order), set(), set()
    while waiting := sorted((sent := sent | set(rows_needed(as_run(rows, ended), ended, margins))) - ended):
        ended |= set(rng.sample(waiting, rng.randint(1, len(waiting))))
    assert sent == set(needed(rows, margins))
    logged, whole = decide_early(as_run(rows, ended), margins), decide_early(rows, margins)
    assert (logged.verdict, logged.overall) == (whole.verdict, whole.overall)


@given(st.integers(), st.sampled_from([0, 0.05, 0.2]))
@settings(max_examples=25)
def test_each_interval_agrees_with_its_tests_decision(seed, drop):
    findings = decide_early(paired(Random(seed), drop), MARGINS)
    for margin, each in [(0.05, findings.overall), *((0.1, each) for each in findings.bins.values())]:
        assert (each.interval.low >= -margin - 1e-9) == (each.verdict == "pass")
        assert (each.interval.high <= -margin + 1e-9) == (each.verdict == "fail")


def test_a_settled_bin_is_left_while_another_runs_to_its_end():
    rows = [row._replace(baseline=exactly(1), candidate=exactly(1)) for row in paired(Random(0))]
    rows[4::50] = [row._replace(candidate=exactly(0)) for row in rows[4::50]]
    findings = decide_early(rows, Margins(0.1, 0.1))
    assert [len(each.rows) for each in findings.bins.values()] == [39, 39, 39, 39, 100]
    last, plain = (each.bins[LONGEST[0]].interval for each in (findings, decide(rows, Margins(0.1, 0.1))))
    assert last == plain
    assert len(needed(rows, Margins(0.1, 0.1))) < 300


@pytest.mark.parametrize(
    ("floor", "shares"),
    [(0.7, {"pass": (0, 0.05), "fail": (0, 0.05)}), (0.45, {"pass": (0.95, 1)}), (0.95, {"fail": (0.95, 1)})],
)
@pytest.mark.parametrize("early", [False, True])
def test_how_often_a_floor_gives_each_verdict(floor, shares, early):
    rng = Random(0)
    verdicts = []
    for _ in range(scaled(60)):
        rows = paired(rng, redrawn=0)
        found = (
            decide_early(as_run(rows, set(needed(rows))), MARGINS, floor)
            if early
            else decide(rows, MARGINS, floor)
        )
        verdicts.append(found.verdict)
    for verdict, (least, most) in shares.items():
        assert least <= fmean(each == verdict for each in verdicts) <= most


def test_the_forecast_of_a_pass_is_near_the_share_that_passes(monkeypatch):
    monkeypatch.setattr("inspect_tasks.mrcr_stopping.pass_rate._TRIALS", 40)
    rng = Random(0)
    for varying, least, most in ((0.1, 0.7, 1), (0.3, 0.1, 0.6), (1, 0, 0.1)):
        trials = [paired(rng, redrawn=varying) for _ in range(40)]
        passed = fmean(decide_early(rows, MARGINS).verdict == "pass" for rows in trials)
        assert least <= passed <= most
        assert pass_rate(trials[0], MARGINS, varying) == pytest.approx(passed, abs=0.2)
