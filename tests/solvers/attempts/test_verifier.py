"""A verifier, revision with no signal, and feedback that is made from something."""

import re
import shlex
from pathlib import Path

import pytest
from inspect_ai.scorer import Score, includes, match, mean, model_graded_qa, scorer

from inspect_tasks import with_retry
from inspect_tasks.retry import retry
from inspect_tasks.solvers import retry as retry_solver
from support.chat import in_turn
from support.commands import cli
from support.evals import (
    FEEDBACK,
    command,
    failure,
    learner,
    metrics,
    only_log,
    quiz,
    report,
    reward,
    run,
    scripted,
    texts,
)
from support.shared import ROOT

CHECKS = """
from inspect_ai.scorer import Score, mean, scorer

@scorer(metrics=[mean()])
def odd():
    async def score(state, target):
        return Score(value=int(state.output.completion[-1]) % 2, explanation="It must be {odd}.")
    return score

def hint(state, scores):
    return f"{[score.explanation for score in scores]}"

def broken(state, scores):
    return 1 / 0

def lonely(state):
    return "No."
"""


@pytest.fixture(autouse=True)
def checks_file():
    Path("checks.py").write_text(CHECKS)


@scorer(metrics=[mean()])
def is_five():
    async def score(state, target):
        return Score(value=state.output.completion == "5", explanation="Not five.")

    return score


@pytest.mark.parametrize(
    "verifier", ["is_five", "checks.py@odd", is_five()], ids=["base's", "file", "object"]
)
def test_a_verifier_decides_when_to_stop_and_never_the_score(verifier):
    base = quiz(scorer=[match(), is_five()] if verifier == "is_five" else match())
    log = run(retry(base, verifier=verifier), scripted("4", "5"))
    found = metrics(log, "retry_reward")
    assert [found[name] for name in ("solved@1", "solved@2", "solved@3", "reward", "first_score")] == [
        1,
        0,
        0,
        0,
        1,
    ]
    assert [attempt["verified"] for attempt in reward(log)["attempts"]] == [0, 1]
    assert reward(log)["stop"] == "accepted"
    (own,) = report()["runs"]
    counts = [own[name] for name in ("right_to_wrong", "wrong_to_right", "false_accepts", "false_rejects")]
    assert counts == [1, 0, 1, 1]
    assert [attempt["mean"] for attempt in own["attempts"]] == [1, 0, 0]
    assert own["settings"]["verifier"] == (verifier if isinstance(verifier, str) else "is_five")


def test_a_verifier_may_be_an_installed_scorer_and_works_in_the_solver_alone():
    model = scripted("5", "4 or 5", "4")
    run(quiz(), model, solver=retry_solver(verifier="inspect_ai/includes"))
    assert len(model.api.requests) == 2


@pytest.mark.parametrize(
    ("given", "told"),
    [({}, "Check your answer, and give your final answer."), ({"feedback": FEEDBACK}, FEEDBACK)],
)
def test_without_stopping_early_every_attempt_is_made(given, told):
    model = scripted("4", "5", "4")
    log = run(retry(quiz(), stop_early=False, retry_penalty=0.5, **given), model)
    assert texts(model.api.requests[2]) == ["What is 2+2?", "4", told, "5", told]
    assert [
        metrics(log, "retry_reward")[name] for name in ("solved@1", "solved@2", "solved@3", "reward")
    ] == [1, 0, 1, 0.25]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"feedback_from": "explanation", "verifier": "checks.py@odd"}, f"{FEEDBACK}\n\nIt must be {{odd}}."),
        ({"feedback_from": "explanation", "verifier": "is_five", "feedback": "{No}"}, "{No}\n\nNot five."),
        ({"feedback_from": "explanation", "verifier": "inspect_ai/exact"}, FEEDBACK),
        ({"feedback_from": "checks.py@hint", "verifier": "is_five"}, "['Not five.']"),
        ({"feedback_from": "checks.py@hint"}, "['6', 'Not five.']"),
    ],
)
def test_feedback_is_made_from_the_verifier_alone_where_there_is_one(arguments, told):
    model = scripted("6", "4")
    run(retry(quiz(scorer=[match(), is_five()]), max_attempts=2, **arguments), model)
    assert model.api.requests[1][-1].text == told
    assert report()["runs"][0]["settings"]["feedback_from"] == arguments["feedback_from"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"verifier": "mtach"}, "verifier='mtach'.*scores are: match"),
        ({"verifier": "nowhere/nothing"}, "verifier=nowhere/nothing"),
        ({"verifier": "checks.py@even"}, "verifier must.*It has: odd, hint"),
        ({"verifier": "checks.py@hint"}, "verifier=checks.py@hint"),
        ({"verifier": "gone.py@odd"}, "verifier names the file"),
        ({"feedback_from": "explanations"}, "feedback_from='explanations'"),
        ({"feedback_from": "checks.py"}, "feedback_from must"),
        ({"feedback_from": "checks.py@lonely"}, "feedback_from function must take the state and the scores"),
        ({"feedback_from": "checks.py@hint", "feedback": "No."}, "Leave out feedback"),
        ({"feedback_from": "explanation", "mode": "resample"}, "feedback_from cannot.*resample"),
        ({"stop_early": "sometimes"}, "stop_early='sometimes'"),
    ],
)
def test_a_bad_argument_is_refused_by_name_when_the_task_is_built(arguments, said):
    with pytest.raises(ValueError, match=said):
        retry(quiz(), **arguments)


def test_a_function_that_raises_is_named():
    assert re.search(
        "feedback_from.*broken.*ZeroDivision",
        failure(retry(quiz(), feedback_from="checks.py@broken"), learner()),
    )
    assert "verifier checks.py@odd raised" in failure(
        retry(quiz(), verifier="checks.py@odd"), scripted("No.")
    )


@pytest.mark.parametrize("of_the_base", [False, True])
def test_the_tokens_of_verifiers_and_feedback_are_counted_and_limited(of_the_base):
    helper = scripted(lambda *_: "GRADE: I")

    async def advise(state, scores):
        return (await helper.generate("Advise.")).completion

    judge = model_graded_qa(model=helper)
    base = quiz(scorer=[match(), judge] if of_the_base else match())
    task = with_retry(base, verifier="model_graded_qa" if of_the_base else judge, feedback=advise)
    log = run(task, scripted("5", "6", "4"))
    assert [attempt["feedback_tokens"] for attempt in reward(log)["attempts"]] == [20, 20, 10]
    (own,) = report()["runs"]
    assert own["tokens"] == sum(usage.total_tokens for usage in log.stats.model_usage.values()) == 80
    assert [attempt["spent"] for attempt in own["attempts"]] == [10, 40, 70]
    assert own["settings"]["feedback_from"] == "advise"
    log = run(task, scripted("5", "5", "4"), token_limit=25)
    assert reward(log)["stop"] == "limit"
    assert reward(log)["attempts_used"] == 1


@pytest.mark.parametrize(
    ("told", "answer", "leaks"),
    [("Say 4.", "5", True), ("Not 14, nor 4.5.", "5", False), ("You said 4 or 5.", "4 or 5", False)],
)
def test_feedback_that_gives_away_the_target_is_warned_of(warnings, told, answer, leaks):
    run(with_retry(quiz(scorer=[match(), includes()]), feedback=lambda *_: told), scripted(*[answer] * 3))
    assert ["holds the target" in warning for warning in warnings] == [True] * leaks
    assert [warning["kind"] for warning in report()["runs"][0]["warnings"]] == ["leak"] * leaks


def test_the_docs_coding_example_stops_on_public_tests_and_is_scored_by_hidden_ones(served, chat):
    Path("examples").symlink_to(ROOT / "examples")
    docs = (ROOT / "docs/retry.md").read_text(encoding="utf-8")
    (typed,) = re.findall(r"inspect (eval [^`]*examples/coding[^`]*) --model", docs)
    code = "def leap(year):\n    return year % 4 == 0"
    chat.behaviour = in_turn(code, f"{code} and year % 100 != 0")
    cli(
        *shlex.split(typed.replace("\\\n", "").replace("_tasks/retry.py", "_tasks/retry")),
        "--model",
        "openai-api/stub/m",
    )
    attempts = reward(only_log())["attempts"]
    assert [(attempt["verified"], attempt["score"]) for attempt in attempts] == [(0, 0), (1, 0)]
    failed_test = "AssertionError: leap(2024) is True and leap(1900) is False"
    assert attempts[0]["feedback"] == f"Incorrect response. Try again!\n\n{failed_test}"
    assert "leap(2000)" not in str(chat.requests[1].body)
    assert "false_accepts 1 0.500" in " ".join(command("report", "logs").stdout.split())
