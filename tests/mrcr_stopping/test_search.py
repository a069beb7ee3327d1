"""The search's rule, apart from Inspect."""

from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_tasks.mrcr_data.bins import TO_128K
from inspect_tasks.mrcr_stopping.search import length_by_means, length_of, search
from inspect_tasks.stats.scores import ANY_SCORE, exactly, mean_of_bounds
from support.sizes import scaled


def curve(rng, means, size=40):
    """Bins of right and wrong rows with exactly these means, under new ids, and so in a new order."""
    cells = {bin: [str(rng.random()) for _ in range(size)] for bin in TO_128K[: len(means)]}
    rights = [round(mean * size) for mean in means]
    return cells, {
        id: exactly(float(n < k))
        for ids, k in zip(cells.values(), rights, strict=True)
        for n, id in enumerate(ids)
    }


def full_runs_length(cells, scores):
    return length_by_means({bin: mean_of_bounds(map(scores.get, ids)) for bin, ids in cells.items()}, 0.8)


@pytest.mark.parametrize(
    "means",
    [[0.8] * 5, [0.775] * 5, [0.8, 0.8, 0.8, 0.8, 0.775], [0.775, 0.8, 0.9, 1, 1], [1, 0.7, 0.95, 0.9, 0.2]],
    ids=["at the threshold", "just below", "both edges", "rising", "a dip"],
)
def test_the_answer_is_the_full_runs_in_at_least_95_of_100_trials(means):
    rng = Random(0)
    trials = [curve(rng, means) for _ in range(scaled(300))]
    assert fmean(length_of(search(*each, 0.8)) == full_runs_length(*each) for each in trials) >= 0.95


@given(st.lists(st.floats(0, 1), min_size=1, max_size=3), st.floats(0.05, 1), st.integers(), st.integers())
def test_the_rows_and_the_answer_do_not_depend_on_the_order_of_replies(means, threshold, seed, order):
    cells, scores = curve(Random(seed), means, 15)
    scores |= dict.fromkeys(list(scores)[:: 5 + seed % 30], ANY_SCORE)
    rng, results, sent = Random(order), {}, set()
    while waiting := sorted(
        (sent := sent | {id for p in search(cells, results, threshold) for id in p.rows}) - set(results)
    ):
        results |= {id: scores[id] for id in rng.sample(waiting, rng.randint(1, len(waiting)))}
    whole = search(cells, scores, threshold)
    assert search(cells, results, threshold) == whole
    assert sent == {id for placed in whole for id in placed.rows}


def test_clear_bins_take_few_rows_and_later_ones_none():
    placed = search(*curve(Random(0), [1, 0, 1], 100), 0.5)
    assert [(each.side, len(each.rows)) for each in placed] == [("above", 8), ("below", 8)]
    assert length_of(placed) == (8192, TO_128K[1], True, True)


def test_a_bin_that_its_missing_rows_could_put_on_either_side_is_undecided():
    cells, scores = curve(Random(0), [1, 1], 10)
    placed = search(cells, scores | dict.fromkeys(cells[TO_128K[1]][:5], ANY_SCORE), 0.8)
    assert placed[-1].side == "undecided"
    assert length_of(placed) == (8192, TO_128K[1], False, False)


@pytest.mark.parametrize(("mean", "hidden", "wrong_side"), [(0.7, 0, "above"), (0.85, 1, "below")])
def test_rows_that_fail_because_of_their_score_do_not_move_a_bin_to_the_wrong_side(mean, hidden, wrong_side):
    rng = Random(0)
    sides = []
    for _ in range(200):
        cells, scores = curve(rng, [mean], 100)
        failed = [id for id, score in scores.items() if score.low == hidden and rng.random() < 0.9]
        sides.append(search(cells, scores | dict.fromkeys(failed, ANY_SCORE), 0.8)[0].side)
    assert sides.count(wrong_side) <= 5
