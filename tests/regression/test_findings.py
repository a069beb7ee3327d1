"""The verdict of `compare`, by simulation."""

from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from inspect_tasks.mrcr_data.bins import TO_128K
from inspect_tasks.regression.findings import Margins, PairedRow, decide, further_rows
from inspect_tasks.stats.scores import exactly
from support.simulated import paired
from support.sizes import scaled

MARGINS = Margins(overall=0.05, in_a_bin=0.1)
LONGEST = TO_128K[4:]


@pytest.mark.parametrize(
    ("damage", "shares"),
    [
        ({}, {"pass": (0.7, 1), "fail": (0, 0)}),
        ({"drop": 0.05}, {"pass": (0, 0.05), "fail": (0, 0.05)}),
        ({"drop": 0.1, "among": LONGEST}, {"pass": (0, 0.06), "fail": (0, 0.05)}),
        ({"drop": 0.12}, {"fail": (0.95, 1)}),
        ({"drop": 0.7, "among": LONGEST}, {"fail": (1, 1)}),
    ],
)
def test_how_often_each_verdict_is_given(damage, shares):
    rng = Random(0)
    verdicts = [decide(paired(rng, **damage), MARGINS).verdict for _ in range(scaled(200))]
    for verdict, (least, most) in shares.items():
        assert least <= fmean(each == verdict for each in verdicts) <= most


def test_a_bins_interval_allows_for_the_number_of_bins_only_at_the_end_that_can_fail_it():
    among_five = decide(paired(Random(0)), MARGINS).bins[TO_128K[0]]
    alone = decide(among_five.rows, MARGINS).bins[TO_128K[0]]
    assert among_five.interval.high > alone.interval.high
    assert among_five.interval.low == alone.interval.low


def test_a_clear_loss_in_the_longest_bin_does_not_pass_though_the_overall_loss_is_small():
    rows = [row._replace(baseline=exactly(1), candidate=exactly(1)) for row in paired(Random(0))]
    rows[4:64:5] = [row._replace(candidate=exactly(0)) for row in rows[4:64:5]]
    verdict = decide(rows, MARGINS)
    assert verdict.overall.verdict == "pass"
    assert verdict.bins[LONGEST[0]].interval == pytest.approx((-0.19, -0.03), abs=0.01)
    assert verdict.verdict == "worse"


@given(st.integers(0, 999), st.sampled_from([0, 0.02, 0.1]))
@settings(max_examples=25)
def test_the_further_rows_that_are_asked_for_do_decide(seed, drop):
    rows = paired(Random(seed), drop, rows=20)
    more = further_rows(rows, MARGINS)
    if more is not None:
        copies = 2 + more // len(rows)
        grown = [row._replace(group=f"{copy} {row.id}") for copy in range(copies) for row in rows]
        assert decide(grown, MARGINS).verdict != "undecided"


@pytest.mark.parametrize("margin", [0.02, 0.05, 0.1])
def test_a_loss_of_the_margin_that_strikes_few_rows_passes_at_most_1_time_in_20(margin):
    """Each row is lost entirely or is untouched, so the chance of a pass can be summed exactly."""

    def passes(size, lost):
        rows = [PairedRow(str(n), TO_128K[0], str(n), exactly(1), exactly(n >= lost)) for n in range(size)]
        return decide(rows, Margins(margin, margin)).verdict == "pass"

    chances = {}
    for size in Random(0).sample(range(10, 400, 3), scaled(130)):
        fewest_that_do_not_pass = next(lost for lost in range(size) if not passes(size, lost))
        chances[size] = binom.cdf(fewest_that_do_not_pass - 1, size, margin)
    assert 0.005 < max(chances.values()) <= 0.05


@pytest.mark.parametrize("sizes", [[2, 4, 8] * 40, [2] * 100 + [8] * 20, [1] * 300 + [16] * 3])
def test_a_loss_that_strikes_only_the_largest_groups_passes_at_most_1_time_in_20(sizes):
    """Each of them is lost entirely or is untouched, with the chance that makes the loss just the margin."""
    largest = [group for group, size in enumerate(sizes) if size == max(sizes)]

    def passes(lost):
        rows = [
            PairedRow(
                f"{group} {n}", TO_128K[0], str(group), exactly(1), exactly(group not in largest[:lost])
            )
            for group, size in enumerate(sizes)
            for n in range(size)
        ]
        return decide(rows, Margins(0.05, 0.05)).verdict == "pass"

    chance = 0.05 * sum(sizes) / (max(sizes) * len(largest))
    assert (
        sum(binom.pmf(lost, len(largest), chance) * passes(lost) for lost in range(len(largest) + 1)) <= 0.05
    )
