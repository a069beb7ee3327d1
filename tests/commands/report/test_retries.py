"""What the report says of retries."""

from random import Random
from statistics import fmean

import pytest
from inspect_ai import Epochs
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, includes, match, model_graded_qa, scorer

from inspect_tasks import with_retry
from support.evals import command, metrics, quiz, report, run, scripted, tables


def run_on(answers, base=None, log_dir="logs", **options):
    """A retry with a row for each of these texts, whose characters are its attempts. 4 is right."""
    rows = [
        Sample(f"Question {n}", choices=list("wxyz"), target="4", id=n) for n in range(1, len(answers) + 1)
    ]
    task = with_retry(quiz(dataset=rows, **(base or {})), **options)
    return run(task, scripted(*"".join(answers)), max_samples=1, log_dir=log_dir)


def column(found, name):
    return [attempt[name] for attempt in found["attempts"]]


def test_the_gain_is_paired_by_row_and_stands_in_the_first_table():
    run_on(["454", "455", "554", "554"] * 2, stop_early=False)
    gain = report()["runs"][0]["gain"]
    assert gain["difference"] == 0.25
    assert gain["low"] < 0 < 0.25 < gain["high"]
    (line,) = tables()[0].lines
    assert line["gain"].startswith("+0.250 [")


def test_any_solved_and_the_majority_use_all_draws_and_a_tie_shares_the_credit():
    run_on(["445", "554", "456"], mode="resample", stop_early=False)
    (found,) = report()["runs"]
    assert column(found, "mean") == pytest.approx([2 / 3, 1 / 3, 1 / 3])
    assert column(found, "any_solved") == pytest.approx([4 / 9, 7 / 9, 1])
    assert column(found, "majority") == pytest.approx([4 / 9] * 3)
    assert column(found, "best_of") == [None] * 3


@scorer(metrics=[accuracy()])
def parity():
    async def score(state, target):
        answer = "odd" if int(state.output.completion) % 2 else "even"
        return Score(value=answer == "even", answer=answer)

    return score


def test_the_vote_is_on_the_deciding_scores_answer():
    run_on(
        ["524"], base={"scorer": [match(), parity()]}, score_key="parity", mode="resample", stop_early=False
    )
    assert column(report()["runs"][0], "majority") == pytest.approx([2 / 3, 2 / 3, 1])


def test_resamples_of_one_fair_coin_seldom_differ_at_equal_tokens():
    rng = Random(0)
    task = with_retry(quiz(dataset=[Sample(f"Toss {n}", target="4") for n in range(30)]), mode="resample")
    for _ in range(7):
        run(task, scripted(lambda *_: rng.choice("45")), max_samples=1)
    found = [each for each in report()["comparisons"] if "tokens" in each]
    assert len(found) > 40
    assert fmean(not each["low"] <= 0 <= each["high"] for each in found) <= 0.08


def test_the_majority_is_compared_at_equal_tokens():
    run_on(["555", "555"], stop_early=False, log_dir="a")
    run_on(["445", "544"], mode="resample", stop_early=False, log_dir="b")
    differences = {each["measure"]: each["difference"] for each in report("a", "b")["comparisons"]}
    assert differences["solved at 30 tokens"] == -0.5
    assert differences["majority at 30 tokens"] == -1
    assert differences["majority@2"] == pytest.approx(-2 / 3)


@pytest.mark.parametrize(
    ("options", "stopped_by", "chance"),
    [
        ({}, "ground truth", "0.750"),
        ({"mode": "resample"}, "ground truth", "0.578"),
        ({"verifier": "match"}, "ground truth", "0.750"),
        ({"verifier": "inspect_ai/match"}, "ground truth", "0.750"),
        ({"verifier": "includes"}, "ground truth", "0.750"),
        ({"verifier": "inspect_ai/includes"}, "ground truth", "0.750"),
        ({"verifier": model_graded_qa(model=scripted(lambda *_: "GRADE: I"))}, "ground truth", "0.750"),
        ({"verifier": model_graded_qa()}, "ground truth", "0.750"),
        ({"verifier": model_graded_qa("{question} {answer}")}, "verifier", None),
        ({"verifier": model_graded_qa("{answer}?", model=scripted(lambda *_: "GRADE: I"))}, "verifier", None),
        ({"stop_early": False}, "nothing", None),
    ],
)
def test_the_first_table_says_who_knew_the_answer_with_the_level_of_chance(options, stopped_by, chance):
    run_on(["554"], base={"scorer": [match(), includes()]}, **options)
    first = tables()[0]
    assert first.lines[0]["stopped by"] == stopped_by
    assert first.lines[0].get("by chance") == chance
    assert ("an oracle" in first.key) == (stopped_by == "ground truth")


def test_each_change_is_a_share_of_the_answers_that_could_have_made_it():
    run_on(["445", "554", "555"], stop_early=False)
    (changes,) = [table for table in tables() if "differ from the one before" in table.title]
    shares = {line["answer"]: (line["share"], line["of"]) for line in changes.lines}
    assert shares["right_to_wrong"] == ("0.500", "2 right answers that were revised")
    assert shares["wrong_to_right"] == ("0.250", "4 wrong answers that were revised")
    (found,) = report()["runs"]
    assert found["right_to_wrong"] == found["wrong_to_right"] == 1


def test_the_table_says_that_it_averages_epochs_under_another_reducer():
    log = run(with_retry(quiz(), max_attempts=1), scripted("4", "5"), epochs=Epochs(2, "pass_at_2"))
    assert metrics(log, "match")["accuracy"] == 1
    first = tables()[0]
    assert first.lines[0]["solved@1"].startswith("0.500")
    assert "averages a row's epochs, and does not apply pass_at_2" in first.key


@pytest.mark.parametrize("other", [{"accept_threshold": 0.5}, {"base": {"scorer": includes()}}])
def test_retries_that_are_graded_differently_stand_apart_with_no_note(other):
    run_on(["54"])
    run_on(["54"], **other)
    printed = command("report", "logs")
    assert (printed.stdout.count("Summary of retry"), printed.stderr) == (2, "")
    assert report()["comparisons"] == []


def test_the_columns_of_equal_tokens_are_in_order():
    for answers in (["555", "555"], ["555", "555"], ["4", "555"]):
        run_on(answers)
    printed = command("report", "logs")
    assert printed.stderr == ""
    (table,) = [table for table in tables("--baseline", "1") if "equal tokens" in table.title]
    assert list(table.lines[0]) == ["run", "15 tokens", "20 tokens", "30 tokens"]
