"""The verdict of `compare`, by simulation."""

from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_tasks.data.bins import TO_128K
from inspect_tasks.report.regression import PairedRow, decide, further_rows


def paired(rng, drop=0.0, collapsed=None, rows=500):
    """A model that is right 70% of the time. Its candidate redraws a tenth of the rows, and loses some."""
    found = []
    for number in range(rows):
        bin = TO_128K[number % 5]
        before = float(rng.random() < 0.7)
        after = float(rng.random() < 0.7) if rng.random() < 0.1 else before
        is_lost = bin == collapsed or rng.random() < drop / 0.7
        found.append(PairedRow(str(number), bin, str(number), before, 0.0 if is_lost else after))
    return found


@pytest.mark.parametrize(
    ("damage", "verdict", "least", "most"),
    [
        ({}, "pass", 0.95, 1),
        ({"drop": 0.05}, "pass", 0, 0.05),
        ({"drop": 0.05}, "fail", 0, 0.05),
        ({"drop": 0.12}, "fail", 0.95, 1),
        ({"collapsed": TO_128K[4]}, "fail", 1, 1),
    ],
)
def test_how_often_each_verdict_is_given(damage, verdict, least, most):
    rng = Random(0)
    verdicts = [decide(paired(rng, **damage), margin=0.05, complete=True).verdict for _ in range(300)]
    assert least <= fmean(each == verdict for each in verdicts) <= most


def test_a_bins_interval_allows_for_the_number_of_bins():
    rows = paired(Random(0))
    among_five = decide(rows, 0.05, complete=True).bins[0]
    (alone,) = decide(among_five.rows, 0.05, complete=True).bins
    assert among_five.estimate.low < alone.estimate.low


@given(st.integers(0, 999), st.sampled_from([0, 0.02, 0.1]))
def test_the_further_rows_that_are_asked_for_do_decide(seed, drop):
    rows = paired(Random(seed), drop, rows=20)
    more = further_rows(rows, 0.05)
    if more is not None:
        copies = 2 + more // len(rows)
        grown = [row._replace(conversation=f"{copy} {row.id}") for copy in range(copies) for row in rows]
        assert decide(grown, 0.05, complete=True).verdict != "undecided"
