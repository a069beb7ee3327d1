"""Every kind of interval in a retry's report, on simulated runs with and without an effect."""

import re
from collections import defaultdict, deque
from random import Random
from statistics import fmean

import numpy as np
import pytest
from inspect_ai.scorer import Score

from inspect_tasks.commands.report.retry import differences
from inspect_tasks.commands.report.retry.figures import RetryReport, gain
from inspect_tasks.logs.retry_records import Attempt, History, ModelUse
from inspect_tasks.results.retry import RetryRun
from inspect_tasks.stats import equal_cost
from inspect_tasks.stats.intervals import estimate
from support.simulated import log, sample
from support.sizes import scaled

ATTEMPTS = 3
KINDS = ["solved@", "reward", "solved at", "majority@", "majority at", "any_solved@", "any_solved at", "gain"]


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(equal_cost, "_RESAMPLES", 400)


def attempt(rng, chance):
    """An attempt whose cost varies, and is higher where it is wrong."""
    right = rng.random() < chance
    tokens = round(rng.lognormvariate(5 if right else 5.5, 0.5))
    return Attempt(score=float(right), answer="right" if right else rng.choice("ab"), tokens=tokens)


def simulated(rng, chances, stop_early, firsts=None, effect=0, conversation_size=1, failing=()):
    """A resample's report, with a row for each chance. `effect` is added to the chance after attempt 1."""
    samples = []
    for id, chance in enumerate(chances):
        history = History(ATTEMPTS, 1.0, score_key=None, mode="resample", stop_early=stop_early)
        history.attempts.append(firsts[id] if firsts else attempt(rng, chance))
        while len(history.attempts) < ATTEMPTS and not (stop_early and history.attempts[-1].score):
            history.attempts.append(attempt(rng, chance + effect))
        history.retry_penalty = 0.5
        fields = vars(history) | {"attempts": list(map(vars, history.attempts))}
        scores = {} if id in failing else {"retry_reward": Score(value=0, metadata=fields)}
        samples.append(sample(id, scores, group=str(id // conversation_size)))
    return RetryReport(RetryRun([log(samples)]))


def compare(runs):
    return [each.as_json() for each in differences.of_all(runs)]


def shares_of_findings(trials, draw_pair):
    """For each kind of interval, the shares that lie above 0 and below it."""
    rng = Random(0)
    ends = defaultdict(list)
    for _ in range(scaled(trials)):
        a, b = draw_pair(rng)
        for each in compare([a, b]):
            ends[re.match(r"[^\d,]+", each["measure"])[0].strip()].append(each)
        # With a stop at the right answer, the true gain is never 0.
        if "majority" in a.methods:
            curves = [curve for run in (a, b) for curve in (run.solved, run.methods["majority"].solved)]
            ends["gain"] += [gain(curve)._asdict() for curve in curves]
    return {
        kind: (fmean(each["low"] > 0 for each in found), fmean(each["high"] < 0 for each in found))
        for kind, found in ends.items()
    }


def coins(rows, stop_early, chance=0.5):
    """Each pair is a new run and the one before it, as making a run takes most of a trial's time."""
    runs = deque(maxlen=2)

    def draw(rng):
        runs.extend(simulated(rng, [chance] * rows, stop_early) for _ in range(1 if runs else 2))
        return list(runs)

    return draw


def sharing_a_first_attempt(rows, stop_early):
    def draw(rng):
        chances = [rng.betavariate(2, 1) for _ in range(rows)]
        firsts = [attempt(rng, chance) for chance in chances]
        return [simulated(rng, chances, stop_early, firsts) for _ in "ab"]

    return draw


def sharing_conversations(rows, stop_early):
    """Each run has its own luck with each conversation of five rows."""

    def one(rng):
        chances = [chance for _ in range(rows // 5) for chance in [rng.random()] * 5]
        return simulated(rng, chances, stop_early, conversation_size=5)

    return lambda rng: [one(rng), one(rng)]


@pytest.mark.parametrize(
    ("design", "rows", "trials"),
    [
        (coins, 40, 200),
        (coins, 200, 100),
        (sharing_a_first_attempt, 40, 200),
        (sharing_conversations, 40, 200),
    ],
)
def test_loops_that_stop_early_seldom_differ_where_they_are_alike(design, rows, trials):
    found = shares_of_findings(trials, design(rows, stop_early=True))
    assert set(found) == {"solved@", "reward", "solved at"}
    assert {kind: shares for kind, shares in found.items() if sum(shares) > 0.08} == {}


@pytest.mark.parametrize(("rows", "trials"), [(40, 200), (200, 100)])
def test_loops_that_make_every_attempt_seldom_differ_or_gain_where_there_is_nothing_to_find(rows, trials):
    # A vote gains nothing where each answer is as likely as the next.
    found = shares_of_findings(trials, coins(rows, stop_early=False, chance=1 / 3))
    assert set(found) == set(KINDS)
    # With 700 trials of 200 rows the highest share is 0.066. So few trials can pass that by chance.
    assert {kind: shares for kind, shares in found.items() if sum(shares) > 0.09} == {}


@pytest.mark.parametrize("stop_early", [True, False])
def test_a_real_effect_is_found_with_its_sign(stop_early):
    def draw(rng):
        firsts = [attempt(rng, 0.3) for _ in range(200)]
        return [simulated(rng, [0.3] * 200, stop_early, firsts, effect) for effect in (0.4, 0)]

    found = shares_of_findings(15, draw)
    # The first attempts are the same, and the gains of only some curves are real.
    least = {"gain": 0.45, "solved@": 0.6}
    assert {kind: above for kind, (above, _) in found.items() if above < least.get(kind, 0.9)} == {}
    assert not any(below for _, below in found.values())


def test_the_shares_of_one_run_are_covered():
    rng = Random(0)
    covered = []
    for _ in range(scaled(300)):
        run = simulated(rng, [1 / 3] * 40, stop_early=False)
        majority, any_solved = (run.methods[name].solved for name in ("majority", "any_solved"))
        truths = [(run.solved, 1 / 3), (majority, 1 / 3), (any_solved, 1 - (2 / 3) ** 3)]
        intervals = [(estimate(curve[-1]), truth) for curve, truth in truths]
        covered.append([each.low <= truth <= each.high for each, truth in intervals])
    assert min(map(fmean, zip(*covered, strict=True))) >= 0.92


def test_equal_tokens_give_one_result_each_time_and_the_opposite_the_other_way_round():
    a, b = coins(40, stop_early=True)(Random(0))
    forth = [each for each in compare([a, b]) if "tokens" in each]
    back = [each for each in compare([b, a]) if "tokens" in each]
    assert forth
    assert [each["low"] for each in forth] == pytest.approx([-each["high"] for each in back])


def test_rows_that_fail_where_they_are_hard_give_no_finding_in_any_interval():
    def draw(rng):
        chances = [0.1, 0.9] * 50
        return [
            simulated(rng, chances, stop_early=False, failing=failing) for failing in (range(0, 60, 2), ())
        ]

    found = shares_of_findings(30, draw)
    assert set(found) == set(KINDS)
    assert {kind: shares for kind, shares in found.items() if sum(shares) > 0.08} == {}


def test_missing_rows_widen_the_interval_at_equal_tokens_by_their_share():
    whole, half = (simulated(Random(0), [0.5] * 100, True, failing=failing) for failing in ((), range(50)))
    at_tokens = [each for each in compare([whole, half]) if "tokens" in each]
    assert at_tokens
    assert all(each["high"] - each["low"] > 0.5 and each["rows"] == 50 for each in at_tokens)


def priced(rng, chance, dollars):
    """An attempt whose tokens cost this much on average."""
    made = attempt(rng, chance)
    made.usage = [
        ModelUse(model="m", requests=1, usage={"total_cost": dollars * rng.lognormvariate(-0.125, 0.5)})
    ]
    return made


def cascade(rng, steps, rows):
    """The report of a run whose attempts each have a chance and a mean price, and stop at a right answer."""
    samples = []
    for id in range(rows):
        history = History(len(steps), 1.0, score_key=None, mode="resample")
        for step in steps:
            if not (history.attempts and history.attempts[-1].score):
                history.attempts.append(priced(rng, *step))
        fields = vars(history) | {"attempts": list(map(vars, history.attempts))}
        samples.append(sample(id, {"retry_reward": Score(value=0, metadata=fields)}))
    return RetryReport(RetryRun([log(samples)]))


# A cheap model solves half for $1. A strong one then solves 0.8 of the rest for $10: in all, 0.9 for $6.
MIXED = [(0.5, 1), (0.8, 10)]


def arm(rng, steps, rows):
    """The curves of such a run, without the log and the report that take most of a trial's time."""
    chances, prices = np.transpose(steps)
    solved = np.maximum.accumulate(rng.random((rows, len(steps))) < chances, axis=1).astype(float)
    is_made = 1 - np.hstack([np.zeros((rows, 1)), solved[:, :-1]])
    spent = np.cumsum(is_made * prices * rng.lognormal(-0.125, 0.5, solved.shape), axis=1)
    return equal_cost.Arm(spent, solved, solved, solved)


@pytest.mark.parametrize("rows", [40, 200])
@pytest.mark.parametrize(
    "rival",
    # Each lies on the mixed run's line, which gains 0.08 for a dollar.
    [[(0.58, 2), (0.24 / 0.42, 3 / 0.42)], [(0.7, 3.5)]],
    ids=["another loop", "a single attempt"],
)
def test_runs_that_solve_alike_for_their_dollars_seldom_differ(rival, rows):
    rng, clusters, trials = np.random.default_rng(0), list(map(str, range(rows))), 300
    found = []
    for _ in range(trials):
        found += equal_cost.at_equal_cost(arm(rng, MIXED, rows), arm(rng, rival, rows), clusters).values()
    assert len(found) > 0.9 * trials
    assert fmean(each.low > 0 or each.high < 0 for each in found) <= 0.08


@pytest.mark.parametrize("rival", [[(0.35, 2), (0.3, 4)], [(0.45, 3.5)]])
def test_a_real_difference_at_equal_dollars_is_found(rival):
    rng = Random(0)
    found = [
        each for _ in range(scaled(15)) for each in compare([cascade(rng, x, 200) for x in (MIXED, rival)])
    ]
    assert fmean(each["low"] > 0 for each in found if "dollars" in each) >= 0.9


@pytest.mark.parametrize(("first", "rows"), [(0.5, 40), (0.95, 40)])
def test_the_share_of_the_strong_models_cost_and_the_difference_in_the_end_are_covered(first, rows):
    rng = Random(0)
    share, difference = (1 + 10 * (1 - first)) / 10, first + 0.8 * (1 - first) - 0.8
    covered = []
    for _ in range(scaled(150)):
        runs = [cascade(rng, steps, rows) for steps in ([(first, 1), (0.8, 10)], [(0.8, 10)])]
        (end,) = [each for each in compare(runs) if "cost_share" in each]
        covered.append(
            (end["cost_low"] <= share <= end["cost_high"], end["low"] <= difference <= end["high"])
        )
    assert min(map(fmean, zip(*covered, strict=True))) >= 0.92
