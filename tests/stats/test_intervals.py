from collections import defaultdict
from itertools import combinations
from random import Random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, multinomial, ttest_1samp

from inspect_tasks.commands.report.mrcr.figures import area_weights
from inspect_tasks.mrcr_data.bins import TO_1M, TO_128K
from inspect_tasks.mrcr_data.sources import openai
from inspect_tasks.stats.intervals import interval
from inspect_tasks.stats.scores import exactly
from support.shared import shared_records, shared_table


def mean_interval(values, clusters):
    return fmean(values), *interval(list(map(exactly, values)), clusters)


def difference_interval(differences, clusters):
    return fmean(differences), *interval(list(map(exactly, differences)), clusters, lowest=-1)


def coverage(method, draw, truth, trials=1500):
    rng = Random(0)
    return fmean(low <= truth <= high for _, low, high in (method(*draw(rng)) for _ in range(trials)))


def independent(population, rows):
    return lambda rng: (rng.choices(population, k=rows), range(rows))


def test_auc_matches_a_hand_calculation():
    # In units of 8k the edges are 1, 2, 4, 8 and 16: (0.9 + 2 * 0.7 + 4 * 0.5 + 8 * 0.3) / 15.
    assert fmean([1.0, 0.8, 0.6, 0.4, 0.2], area_weights(TO_128K)) == pytest.approx(6.7 / 15)


def test_the_interval_is_the_t_interval_with_a_row_added_at_each_extreme():
    scores, differences = [1, 0.3, 0.9, 0, 1, 1, 0.5], [1, 1, 1, 1, -1, 0, 0, 0]
    assert mean_interval(scores, range(7))[1:] == pytest.approx(
        ttest_1samp([*scores, 0, 1], 0).confidence_interval()
    )
    expected = ttest_1samp([*differences, -1, 1], 0).confidence_interval()
    assert difference_interval(differences, range(8))[1:] == pytest.approx(expected)


@pytest.mark.parametrize("rows", [10, 20, 50, 100])
def test_the_interval_of_right_or_wrong_rows_covers_every_true_share(rows):
    counts, shares = np.arange(rows + 1), np.linspace(0.001, 0.999, 999)[:, None]
    _, low, high = np.transpose([mean_interval([1] * k + [0] * (rows - k), range(rows)) for k in counts])
    assert (binom.pmf(counts, rows, shares) * ((low <= shares) & (shares <= high))).sum(axis=1).min() >= 0.93


@pytest.mark.parametrize("rows", [10, 40, 150])
def test_a_paired_interval_covers_a_difference_in_few_rows(rows):
    """Each row is won, lost or the same, so the coverage can be summed exactly."""
    counts = [(won, lost, rows - won - lost) for won in range(25) for lost in range(35) if won + lost <= rows]
    found = [
        difference_interval([1] * won + [-1] * lost + [0] * same, range(rows)) for won, lost, same in counts
    ]
    _, low, high = np.transpose(found)
    for differing in np.linspace(0.2, 9.8, 49) / rows:
        for won in differing * np.array([1e-9, 0.1, 0.3, 0.5]):
            truth = 2 * won - differing
            chances = multinomial.pmf(counts, rows, [won, differing - won, 1 - differing])
            assert chances @ ((low <= truth) & (truth <= high)) >= 0.93


def test_further_epochs_narrow_the_interval():
    rng = Random(0)
    one, four = ([fmean(rng.random() < 0.5 for _ in range(n)) for _ in range(400)] for n in (1, 4))
    widths = [high - low for _, low, high in (mean_interval(each, range(400)) for each in (one, four))]
    assert widths[1] == pytest.approx(widths[0] / 2, rel=0.1)


@pytest.mark.parametrize("sizes", [[2, 4, 8] * 10, [1] * 60 + [30]], ids=["every needle", "one large"])
@pytest.mark.parametrize("truth", [0.5, 0.95])
def test_the_interval_covers_groups_of_unequal_size_whose_rows_agree(sizes, truth):
    groups = [group for group, size in enumerate(sizes) for _ in range(size)]

    def draw(rng):
        are_right = [float(rng.random() < truth) for _ in sizes]
        return [are_right[group] for group in groups], groups

    assert coverage(mean_interval, draw, truth, trials=500) >= 0.93


def test_a_paired_interval_over_many_rows_is_the_t_interval():
    rng = Random(0)
    differences = [rng.uniform(-0.8, 1) for _ in range(5000)]
    expected = ttest_1samp(differences, 0).confidence_interval()
    assert difference_interval(differences, range(5000))[1:] == pytest.approx(expected, abs=2e-4)


@given(st.lists(st.tuples(st.floats(0, 1) | st.sampled_from([0, 1]), st.integers(0, 9)), min_size=1))
def test_intervals_mirror_with_their_scores_and_never_narrow_by_clustering(rows):
    values, clusters = zip(*rows, strict=True)
    _, low, high = mean_interval(values, clusters)
    _, free_low, free_high = mean_interval(values, range(len(values)))
    assert high - low >= free_high - free_low - 1e-9 > 0
    differences = [2 * value - 1 for value in values]
    mean, low, high = difference_interval(differences, clusters)
    assert difference_interval([-each for each in differences], clusters) == pytest.approx(
        (-mean, -high, -low)
    )
    doubled = difference_interval(differences * 2, clusters * 2)
    assert doubled == pytest.approx((mean, low, high), abs=1e-9)


@pytest.mark.parametrize("rows", [10, 100])
def test_intervals_cover_the_mean_of_real_scores(rows):
    records = shared_records("graded_responses.jsonl")
    bins = {(entry.needles, entry.row): entry.bin for entry in openai.pinned_entries()}
    eight = [r for r in records if r["needles"] == 8]
    groups = [records, eight, [r for r in records if r["needles"] == 2]]
    groups += [[r for r in eight if bins[8, r["row"]] == bin] for bin in TO_1M]
    populations = [[record["official_score"] for record in group] for group in groups]
    assert min(coverage(mean_interval, independent(p, rows), fmean(p)) for p in populations) >= 0.93


@pytest.mark.parametrize("rows", [10, 100])
@pytest.mark.parametrize("population", [[0] * 9 + [1], [-1, 0, 0, 1, 1], [0.1, -0.05, 0.9, 0]])
def test_paired_intervals_cover_the_difference(population, rows):
    assert coverage(difference_interval, independent(population, rows), fmean(population)) >= 0.93


def test_rows_of_one_conversation_are_not_counted_as_independent():
    def draw(rng):
        rates = [rng.betavariate(1, 1) for _ in range(6)]
        return [float(rng.random() < rate) for rate in rates for _ in range(14)], [n // 14 for n in range(84)]

    assert coverage(mean_interval, draw, 0.5) >= 0.93
    assert coverage(lambda values, _: mean_interval(values, range(84)), draw, 0.5) < 0.8


@pytest.mark.parametrize(
    ("rate", "truth"),
    [
        (lambda rng: rng.betavariate(0.9, 0.1), 0.9),
        (lambda rng: rng.betavariate(0.45, 0.05), 0.9),
        (lambda rng: 0.3 if rng.random() < 0.15 else 0.98, 0.878),
        (lambda rng: 0 if rng.random() < 0.2 else 0.95, 0.76),
    ],
)
def test_the_interval_covers_six_skewed_conversations(rate, truth):
    def draw(rng):
        rates = [rate(rng) for _ in range(6)]
        return [float(rng.random() < own) for own in rates for _ in range(14)], [n // 14 for n in range(84)]

    assert coverage(mean_interval, draw, truth) >= 0.93


@pytest.mark.parametrize("alike", [False, True])
@pytest.mark.parametrize("truth", [0.5, 0.9])
@pytest.mark.parametrize("conversations", [10, 100])
def test_the_interval_covers_every_needle_whether_its_questions_are_independent_or_alike(
    conversations, truth, alike
):
    def draw(rng):
        draws = [float(rng.random() < truth) for _ in range(8 * conversations)]
        values = [draws[n // 8 * 8] for n in range(len(draws))] if alike else draws
        return values, [n // 8 for n in range(len(draws))]

    assert coverage(mean_interval, draw, truth, trials=1000) >= 0.93


def test_independent_questions_narrow_the_interval():
    rng = Random(0)
    values = [float(rng.random() < 0.5) for _ in range(800)]
    _, low, high = mean_interval(values, [n // 8 for n in range(800)])
    _, one_low, one_high = mean_interval(values[::8], range(100))
    assert high - low < (one_high - one_low) / 2


@given(st.lists(st.sampled_from([0, 0.5, 1]), min_size=6, max_size=6))
def test_a_tiny_change_of_one_score_barely_moves_a_clustered_interval(means):
    values, clusters = [mean for mean in means for _ in range(14)], [n // 14 for n in range(84)]
    changed = [abs(values[0] - 0.001), *values[1:]]
    assert mean_interval(changed, clusters) == pytest.approx(mean_interval(values, clusters), abs=0.001)


@pytest.mark.parametrize("rows", [10, 100])
def test_paired_intervals_cover_the_real_differences_of_ten_models(rows):
    models = defaultdict(dict)
    for record in shared_table("model_scores.csv"):
        models[record["model"]][record["row"]] = float(record["score"])
    pairs = [[a[row] - b[row] for row in a if row in b] for a, b in combinations(models.values(), 2)]
    covered = [coverage(difference_interval, independent(p, rows), fmean(p), trials=200) for p in pairs]
    # One pair's 200 trials have a standard error of 1.5 points.
    assert fmean(covered) >= 0.93
    assert min(covered) >= 0.9
