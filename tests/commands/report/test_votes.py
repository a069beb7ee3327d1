"""The majority vote, and which retries are set against each other."""

from random import Random
from statistics import fmean

import pytest
from inspect_ai import eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, choice, includes, match, pattern, scorer
from inspect_ai.solver import multiple_choice

from inspect_tasks import with_retry
from inspect_tasks.commands.report.retry.votes import spelling
from support.evals import command, quiz, report, run, scripted, tables


@scorer(metrics=[accuracy()])
def marked():
    """Takes the text after `=` as the answer, as it stands. It is right if the response starts with `+`."""

    async def score(state, target):
        text = state.output.completion
        return Score(value=text.startswith("+"), answer=text.partition("=")[2] if "=" in text else None)

    return score


def voted(rows, log_dir="logs", **base):
    """The report on a vote with a row for each list of responses."""
    dataset = [Sample(f"Question {n}", target=base.get("target", "42"), choices=["x", "y"]) for n in rows]
    base = {"scorer": marked()} | {name: value for name, value in base.items() if name != "target"}
    task = with_retry(quiz(dataset=dataset, **base), len(rows[0]), mode="resample", stop_early=False)
    run(task, scripted(*(response for row in rows for response in row)), max_samples=1, log_dir=log_dir)
    return report(log_dir)["runs"][0]


def majority(found):
    return found["attempts"][-1]["majority"]


@pytest.mark.parametrize(
    "alike",
    [
        ["42", "42.0", "42.", " +42 ", "4.2e1", "042", "84/2", "42.00!"],
        ["New York", "new  york", "NEW YORK.", "NewYork"],
        ["1,000,000", "1000000", "1 000 000", "1e6"],
        ["-0.5", "\N{MINUS SIGN}.50", "- 1/2"],
        ["x = 2.0 km", "X=2km"],
    ],
)
def test_spellings_of_one_answer_are_one_vote(alike):
    assert len(set(map(spelling, alike))) == 1


def test_different_answers_stay_apart():
    answers = [
        "42",
        "4.2",
        "-42",
        "420",
        "4 2",
        "4,2",
        "42%",
        "42.01",
        "1/0",
        "1e999999999",
        "1.0.2",
        "1.2",
        "C",
        "C#",
    ]
    assert len(set(map(spelling, answers))) == len(answers)


@pytest.mark.parametrize("right", [["42", "42.0", "42."], ["Paris", "paris", " PARIS "]])
def test_right_answers_in_three_spellings_outvote_a_wrong_one_that_comes_twice(right):
    assert majority(voted([["-=7", "-=7", *(f"+={each}" for each in right)]])) == 1


@pytest.mark.parametrize(
    ("responses", "base"),
    [
        (["", "", "42"], {"scorer": match()}),
        (["No idea.", "No idea.", "+=42", "-=7"], {}),
        (["No idea.", "No idea.", "It is 42", "It is 7"], {"scorer": pattern(r"is (\d+)")}),
        (
            ["Hm.", "Hm.", "ANSWER: A", "ANSWER: B"],
            {"scorer": choice(), "solver": multiple_choice(), "target": "A"},
        ),
    ],
    ids=["empty", "a user's scorer", "pattern", "choice"],
)
def test_attempts_with_no_answer_abstain(responses, base):
    assert majority(voted([responses], **base)) == (1 if len(responses) == 3 else 0.5)


@scorer(metrics=[accuracy()])
def names_only_right_answers():
    async def score(state, target):
        is_right = state.output.completion == target.text
        return Score(value=is_right, answer=target.text if is_right else None)

    return score


@pytest.mark.parametrize(
    "grader", [names_only_right_answers(), pattern("(yes)|(no)")], ids=["own", "pattern"]
)
def test_there_is_no_majority_where_only_right_attempts_would_vote(grader):
    found = voted([["no", "no", "yes"], ["no"] * 3], scorer=grader, target="yes")
    assert majority(found) is None
    assert "only right ones would vote" in found["why_no_majority"]


def test_the_answer_key_joins_no_votes_but_widens_the_interval():
    sure, in_doubt = ["-=7", "-=7", "+=42"], ["-=7", "+=42", "+=forty-two"]
    found = voted([sure] * 19 + [in_doubt])
    assert (majority(found), found["why_no_majority"]) == (pytest.approx(2 / 3 / 20), None)
    as_if_sure = voted([sure] * 19 + [["-=7", "+=42", "-=8"]], log_dir="sure")
    highs = [each["attempts"][-1]["methods"]["majority"]["high"] for each in (found, as_if_sure)]
    assert highs[0] > highs[1] + 0.03


def test_where_many_votes_are_in_doubt_there_is_no_majority_and_the_report_says_why():
    in_doubt = ["It is 7.", "I think 42.", "Surely 42, then."]
    found = voted([["7"] * 3] * 4 + [in_doubt], scorer=includes())
    assert [attempt["majority"] for attempt in found["attempts"]] == [None] * 3
    assert found["why_no_majority"].startswith("In 1 of 5 samples")
    for format in ("table", "markdown", "latex"):
        assert "resample. In 1 of 5" in " ".join(command("report", "logs", "--format", format).stdout.split())


def test_default_differences_are_between_runs_that_were_stopped_alike():
    rng = Random(0)
    dataset = [Sample(f"Question {n}", target="4") for n in range(4)]
    for mode in ("feedback", "resample"):
        for stop_early in (True, False):
            task = with_retry(quiz(dataset=dataset), mode=mode, stop_early=stop_early)
            run(task, scripted(lambda *_: rng.choice("45"), name="m"), max_samples=1)

    def pairs(*options):
        names = [f"--label={number}=run {number}" for number in "1234"]
        found = [table for table in tables(*names, *options) if table.title.startswith("Each run minus run")]
        return {"".join(sorted(table.title[19] + line["run"][4])) for table in found for line in table.lines}

    assert [each["stopped_by"] for each in report()["runs"]] == ["answer key", "nothing"] * 2
    # Run 4 holds draws, from which a loop that stops on the ground truth follows too.
    assert pairs() == {"13", "14", "24"}
    assert "runs that stop in the same way" in command("report", "logs").stdout
    assert pairs("--baseline", "1") == {"12", "13", "14", "24"}


@pytest.mark.parametrize("fault", ["error", "never ran", "an epoch"])
def test_samples_with_no_first_grade_are_anything_from_0_to_1_in_every_interval(fault):
    dataset = [Sample(f"Question {n}", target="4", id=n) for n in range(40)]
    calls = []

    def half_fail(messages, _):
        calls.append(messages)
        fails = len(calls) > 40 if fault == "an epoch" else int(messages[0].text.split()[1]) >= 20
        if fails:
            raise RuntimeError("Down")
        return "4"

    options = {
        "epochs": 2 if fault == "an epoch" else 1,
        "fail_on_error": fault == "never ran",
        "max_samples": 1,
    }
    eval(with_retry(quiz(dataset=dataset)), scripted(half_fail), log_realtime=False, **options)
    run(with_retry(quiz(dataset=dataset)), scripted(lambda *_: "4"))
    found = report()
    half = found["runs"][0]
    for figure in (half, *half["attempts"]):
        assert [figure[name] for name in ("mean", "at_least", "at_most", "high")] == [None, 0.5, 1, 1]
        assert figure["low"] < 0.4
    assert half["gain"]["low"] < -0.5 < 0.5 < half["gain"]["high"]
    assert fmean(each["low"] < -0.5 and each["mean_of_scored"] == 0 for each in found["comparisons"]) == 1
    assert f"2: {tables()[0].lines[0]['run']}" == found["runs"][1]["label"]
