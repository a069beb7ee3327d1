"""Every method on a resampled run's draws, and the comparison of feedback with resampling."""

import csv
import io
from collections import defaultdict
from itertools import combinations, permutations
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.scorer import Score, accuracy, model_graded_qa, scorer

from inspect_tasks import with_retry
from inspect_tasks.commands.report.retry.differences import against_the_majority
from inspect_tasks.logs.retry_records import Attempt
from inspect_tasks.stats.draws import _subsets
from inspect_tasks.stats.intervals import estimate
from support.commands import cli
from support.evals import command, quiz, report, run, scripted, tables, told_wrong
from support.simulated import of_draws, rated_draws
from support.sizes import scaled

DRAW = st.builds(
    lambda answer, **rest: Attempt(float(answer == "right"), answer, has_answer=bool(answer), **rest),
    answer=st.sampled_from(["right", "a", "b", ""]),
    verified=st.sampled_from([0.0, 0.5, 1.0]),
    doubtful=st.sampled_from([False] * 5 + [True]),
    tokens=st.integers(1, 9),
    check_tokens=st.integers(0, 3),
)


def voted(some, weight):
    totals = defaultdict(float)
    for each in some:
        if each.answer:
            totals[each.answer] += weight(each)
    return fmean([answer == "right" for answer in totals if totals[answer] == max(totals.values())] or [0])


def first_accepted(order):
    """The draw that stands, and what it cost to get there."""
    made = next((at for at, each in enumerate(order, 1) if each.verified == 1), len(order))
    checks = order[: min(made, len(order) - 1)]
    return order[made - 1], sum(each.tokens for each in order[:made]) + sum(
        each.check_tokens for each in checks
    )


BY_BRUTE_FORCE = {
    "any_solved": lambda some: max(each.score for each in some),
    "majority": lambda some: voted(some, lambda _: 1),
    "best_of": lambda some: fmean(a.score for a in some if a.verified == max(b.verified for b in some)),
    "weighted_vote": lambda some: voted(some, lambda each: each.verified),
    "until_accepted": lambda some: fmean(first_accepted(order)[0].score for order in permutations(some)),
}


@given(st.lists(DRAW, min_size=2, max_size=5), st.integers(0, 1))
def test_each_method_is_its_mean_over_all_subsets(draws, failed):
    # The second sample shows that wrong attempts have answers too.
    other = [Attempt(0.0, "a", 1, verified=0.0)] * (len(draws) + failed)
    methods = of_draws([draws, other]).methods
    assert methods.keys() == BY_BRUTE_FORCE.keys()
    for name, choose in BY_BRUTE_FORCE.items():
        for k, (row, _) in enumerate(methods[name].solved, 1):
            ends = []
            for some in combinations([*draws, *[None] * failed], k):
                known = [each for each in some if each and not each.doubtful]
                is_settled = len(known) == k or (name == "any_solved" and any(each.score for each in known))
                ends.append([choose(known)] * 2 if is_settled else [0, 1])
            assert row.bounds == pytest.approx(tuple(map(fmean, zip(*ends, strict=True))))
    if not (failed or any(each.doubtful for each in draws)):
        for k, (row, _) in enumerate(methods["until_accepted"].spent, 1):
            assert row.value == pytest.approx(
                fmean(first_accepted(each)[1] for each in permutations(draws, k))
            )


def test_with_many_draws_the_seeded_subsets_are_close_to_all(monkeypatch):
    rng = Random(0)
    samples = [rated_draws(rng, rng.random(), 12) for _ in range(50)]
    exact = of_draws(samples).attempts
    monkeypatch.setattr("inspect_tasks.stats.draws._MOST_DRAWS_FOR_EVERY_SUBSET", 0)
    monkeypatch.setattr("inspect_tasks.stats.draws._subsets", _subsets.__wrapped__)
    for name in ("majority", "weighted_vote"):
        seeded = [each[name] for each in of_draws(samples).attempts]
        assert seeded == pytest.approx([each[name] for each in exact], abs=0.01)
        assert seeded[0] == pytest.approx(exact[0]["any_solved"])


@pytest.mark.parametrize("skill", [0, 0.5], ids=["a verifier that guesses", "one that knows something"])
def test_the_intervals_cover_the_truth_and_find_only_a_real_gain(skill, monkeypatch):
    monkeypatch.setattr("inspect_tasks.stats.equal_cost._RESAMPLES", 100)
    rng = Random(0)

    def simulated(rows):
        return of_draws([rated_draws(rng, rng.betavariate(1, 2), 4, skill, wrong=999) for _ in range(rows)])

    truth = simulated(scaled(8000)).attempts
    covered, better = defaultdict(list), []
    for _ in range(100):
        found = simulated(60)
        for name, method in found.methods.items():
            for k in (2, 4):
                figure = estimate(method.solved[k - 1])
                covered[name, k].append(figure.low <= truth[k - 1][name] <= figure.high)
        better.append(against_the_majority(found)[0]["with all draws"].low > 0)
    assert min(map(fmean, covered.values())) >= 0.92
    assert fmean(better) >= 0.3 if skill else fmean(better) <= 0.02


@scorer(metrics=[accuracy()])
def likes_even_numbers():
    async def score(state, target):
        await scripted(lambda *_: "Hm.", name="checker").generate("?")
        return Score(value=int(state.output.completion) % 2 == 0)

    return score


def study(*rows, **options):
    dataset = [Sample(f"Question {number}", target="4") for number in range(len(rows))]
    task = with_retry(quiz(dataset=dataset), len(rows[0]), verifier=likes_even_numbers(), **options)
    return run(task, scripted(*"".join(rows), name="m"), max_samples=1)


DRAWS = {"mode": "resample", "stop_early": False}


@pytest.mark.parametrize("is_older", [False, True])
def test_one_run_gives_every_method_with_the_checks_that_it_needs(is_older):
    log = read_eval_log(study("457", "245", **DRAWS).location)
    for sample in log.samples if is_older else []:
        for attempt in sample.scores["retry_reward"].metadata["attempts"]:
            del attempt["check_tokens"], attempt["check_usage"]
    write_eval_log(log)
    last = report()["runs"][0]["attempts"][-1]
    assert {name: (last[name], each["spent"]) for name, each in last["methods"].items()} == {
        "any_solved": (1, 30),
        "majority": (pytest.approx(1 / 3), 30),
        "best_of": (0.75, 60),
        "weighted_vote": (0.75, 60),
        "until_accepted": (0.75, pytest.approx((20 + 40 + 50 + 20 + 20 + 40) / 6)),
    }
    lines = tables("--plots", "plots")[0].lines
    names = ["one draw", "pass@k", "majority vote", "best of k", "weighted vote", "until accepted"]
    assert [line["run"].rpartition(": ")[2] for line in lines] == names
    assert (lines[0]["false accepts"], lines[0]["solved@3"]) == ("1 of 3", "-")
    assert all(name in Path("plots/solved-1.svg").read_text(encoding="utf-8") for name in names[1:])
    summary = " ".join(command("report", "logs").stdout.split())
    assert "solves a share of 0.750 [0.00, 1.00] with 3 draws (best of k), against 0.333" in summary


def test_a_loop_that_a_verifier_stops_has_no_pass_at_k():
    study("554", "554", mode="resample")
    assert [each["any_solved"] for each in report()["runs"][0]["attempts"]] == [None] * 3
    assert len(tables()[0].lines) == 1


@pytest.mark.parametrize(
    ("options", "of_the_resample", "title"),
    [
        ({}, {}, "resample"),
        ({}, {"stop_early": False}, "with pass@k for a run's draws"),
        ({"verifier": likes_even_numbers()}, {"stop_early": False}, "with until accepted for a run's draws"),
    ],
)
def test_feedback_is_compared_with_resampling_though_a_third_run_is_better(options, of_the_resample, title):
    base = quiz(dataset=[Sample(f"Question {number}", target="4") for number in range(12)])
    model = scripted(
        lambda messages, _: "4" if told_wrong(messages) and "1" in messages[0].text else "5", name="m"
    )
    run(with_retry(base, **options), model)
    run(with_retry(base, mode="resample", **options, **of_the_resample), model)
    run(with_retry(base, **options), scripted(lambda *_: "4", name="best"))
    found = [each for each in tables() if each.title.startswith("Each run minus scripted/m, resample")]
    at_equal_attempts, at_equal_cost = found
    assert title in at_equal_attempts.title
    assert "at equal tokens" in at_equal_cost.title
    assert at_equal_attempts.lines[0]["run"].startswith("scripted/m, feedback")
    assert "+0.250" in list(at_equal_attempts.lines[0].values())[2]
    assert 'the difference of "scripted/m, feedback' in " ".join(command("report", "logs").stdout.split())


def test_attempts_are_a_csv_with_a_line_for_each():
    study("45", "25", **DRAWS)
    lines = list(csv.DictReader(io.StringIO(command("report", "logs", "--format", "attempts").stdout)))
    fields = ("id", "epoch", "attempt", "answer", "solved", "accepted", "check_tokens", "stop")
    assert [" ".join(line[name] for name in fields) for line in lines] == [
        "1 1 1 4 1 1 10 ",
        "1 1 2 5 0 0 10 exhausted",
        "2 1 1 2 0 1 10 ",
        "2 1 2 5 0 0 10 exhausted",
    ]


@pytest.mark.parametrize("task", [["inspect_tasks/mrcr"], ["inspect_tasks/retry", "-Tbase=mrcr"]])
def test_outputs_from_the_cache_are_priced_by_this_runs_list(task):
    costs = []
    for number, price in enumerate([None, 1, 10]):
        fields = f"input: {price}, output: {price}, input_cache_write: 0, input_cache_read: 0"
        Path("prices.yaml").write_text(f"mrcr-baseline/reader: {{{fields}}}")
        prices = ["--model-cost-config", "prices.yaml"] if price else []
        rows = ["-Tsource=synthetic", "-Tneedles=2", "-Tbins=8k", f"-Tper_bin={1 if price is None else 2}"]
        cli("eval", *task, *rows, "--cache", "--model", "mrcr-baseline/reader", *prices, "--log-dir", number)
        (found,) = report(number)["runs"]
        costs.append([found["cost"], *(each["dollars"] for each in found.get("attempts", []))])
    assert set(costs[0]) == {None}
    assert costs[2] == pytest.approx([10 * cost for cost in costs[1]])


def test_a_verifier_that_gives_no_verdict_costs_only_the_methods_that_need_it():
    judge = model_graded_qa("{answer}?", model=scripted("GRADE: C", "Hm.", "GRADE: I"))
    run(with_retry(quiz(), verifier=judge, **DRAWS), scripted("4", "5", "6"))
    second = report()["runs"][0]["attempts"][1]
    assert (second["any_solved"], second["best_of"]) == (pytest.approx(2 / 3), None)
