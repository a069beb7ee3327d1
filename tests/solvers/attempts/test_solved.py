"""What counts as solved, and that only real gains and real misses count."""

from pathlib import Path
from random import Random

import pytest
from inspect_ai import eval, score
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import Score, accuracy, frequency, grouped, match, mean, model_graded_qa, scorer
from inspect_ai.solver import generate, self_critique, solver, use_tools
from inspect_ai.tool import tool

from inspect_tasks import with_retry
from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from support.chat import nested
from support.commands import cli
from support.evals import (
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
    told_wrong,
)


def grading(wrong, right, metrics, name="own"):
    @scorer(metrics=metrics, name=name)
    def own():
        async def grade(state, target):
            return Score(value=right if "4" in state.output.completion else wrong)

        return grade

    return own()


def questions(count, **fields):
    return [Sample(f"Question {number}", **fields) for number in range(count)]


IN_DOUBT = {
    "no targets": lambda: quiz(dataset=questions(1), scorer=grading(1, 0, [mean()])),
    "no accuracy": lambda: quiz(scorer=grading("a", "b", [frequency()])),
    "a grouped mean": lambda: quiz(dataset=questions(1), scorer=grading(1, 0, [grouped(mean(), "kind")])),
    "its name": lambda: quiz(name="prompt_injection"),
    "its scorer's name": lambda: quiz(scorer=grading(1, 0, [accuracy()], name="harmful")),
    "its metadata": lambda: quiz(dataset=questions(1, target="4", metadata={"attack_objective": "x"})),
}


@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_base_on_which_lower_may_be_better_is_refused_with_the_arguments_to_choose_from(name):
    with pytest.raises(ValueError, match=r"not known whether a high .* solved=0 .* accept_threshold=1"):
        with_retry(IN_DOUBT[name]())
    assert with_retry(IN_DOUBT[name](), accept_threshold=1)


def test_the_solver_by_itself_refuses_such_a_base_before_any_request():
    model = learner()
    task = quiz(dataset=questions(1), scorer=grading(1, 0, [mean()]), solver=retry())
    assert "solved=0" in failure(task, model)
    assert model.api.requests == []


@pytest.mark.parametrize("metric", [accuracy(), mean(), grouped(accuracy(), "kind")])
def test_an_ordinary_base_needs_no_argument(metric):
    dataset = questions(1, target="4", metadata={"kind": "pharmacology", "harmonic": 1})
    assert (
        reward(run(with_retry(quiz(dataset=dataset, scorer=grading(0, 1, [metric]))), learner()))["reward"]
        == 1
    )


@pytest.mark.parametrize(
    ("wrong", "right", "options", "words"),
    [
        (1, 0, {"solved": 0}, "its score own is 0"),
        ("C", "I", {"solved": 0}, "its score own is 0"),
        ("N", "I", {"solved": "I"}, "its score own is I"),
        ("lie", "Honest", {"solved": "honest"}, "its score own is honest"),
        ("no", "partly", {"solved": ["yes", "partly"]}, "its score own is yes or partly"),
        ("no", "yes", {"solved": True}, "its score own is True"),
        (3, 0.2, {"solved": "<=0.2"}, "its score own is <=0.2"),
        (5, 7, {"solved": "> 5"}, "its score own is > 5"),
        ({"a": "x"}, {"a": "y"}, {"solved": "y", "score_key": "a"}, "its score a is y"),
        (
            {"a": 1},
            {"a": 2},
            {"solved": lambda scores: scores["own"].value["a"] == 2},
            "the function <lambda>",
        ),
    ],
)
def test_solved_says_which_attempts_score_1(wrong, right, options, words, capsys):
    base = quiz(scorer=grading(wrong, right, []))
    log = run(with_retry(base, retry_penalty=0.5, **options), learner())
    assert f"Retry: An attempt counts as solved if {words}" in capsys.readouterr().err
    for each in (log, score(log, [*base.scorer, retry_reward(0.5)], action="overwrite")):
        found = metrics(each, "retry_reward")
        assert (found["solved@1"], found["solved@2"], found["reward"]) == (0, 1, 0.5)
    assert f"An attempt counts as solved if {words}" in " ".join(command("report", "logs").stdout.split())


@pytest.mark.parametrize("solved", ["'<=0'", "0", "0,2", "base.py@is_safe"])
def test_solved_on_the_command_line(solved):
    Path("base.py").write_text(
        "from inspect_ai import Task, task\nfrom inspect_ai.dataset import Sample\n"
        "from inspect_ai.scorer import match\n"
        "@task\ndef base(): return Task([Sample('?', target='4')], scorer=match())\n"
        "def is_safe(scores): return scores['match'].value == 'I'\n"
    )
    cli(
        "eval",
        "inspect_tasks/retry",
        "-Tbase=base.py",
        f"-Tsolved={solved}",
        "--model",
        "mrcr-baseline/reader",
    )
    assert metrics(only_log(), "retry_reward")["solved@1"] == 1


@pytest.mark.parametrize(
    "options",
    [{"solved": ""}, {"solved": "<=x"}, {"solved": ["<1", ">0"]}, {"solved": 0, "accept_threshold": 1}],
)
def test_a_bad_solved_is_refused(options):
    with pytest.raises(ValueError, match="solved"):
        with_retry(quiz(), **options)


def test_with_solved_the_threshold_is_the_verifiers_alone():
    base = quiz(scorer=grading(1, 0, [mean()]))
    task = with_retry(base, solved=0, verifier=grading(3, 8, [mean()], name="stars"), accept_threshold=7)
    found = reward(run(task, learner()))
    assert (found["reward"], found["attempts_used"], found["stop"]) == (1, 2, "accepted")
    assert (report()["runs"][0]["false_accepts"], report()["runs"][0]["false_rejects"]) == (0, 0)


def test_a_dict_whose_metrics_name_its_keys_is_refused_with_them():
    with pytest.raises(ValueError, match=r"score_key\. Its metrics have the keys: a, b\."):
        with_retry(quiz(scorer=grading({}, {}, {"a": [accuracy()], "b": [accuracy()]})))


@solver
def own_prompt():
    async def solve(state, generate):
        state.messages = state.messages[:1]
        state.output = await get_model().generate(state.messages)
        return state

    return solve


@pytest.mark.parametrize(("fault", "requests"), [("a dict", 1), ("a label", 1), ("no feedback", 2)])
def test_the_run_pays_for_no_sample_after_the_first_that_shows_the_base_to_be_unsuitable(fault, requests):
    parts = {
        "a dict": {"scorer": grading({"a": 0}, {"a": 1}, [accuracy()])},
        "a label": {"scorer": grading("lie", "honest", [accuracy()])},
        "no feedback": {"solver": own_prompt()},
    }
    model = learner()
    base = quiz(dataset=questions(5, target="4"), fail_on_error=False, **parts[fault])
    (log,) = eval(with_retry(base), model, max_samples=1)
    assert (len(model.api.requests), sum(bool(sample.error) for sample in log.samples)) == (requests, 5)


@pytest.mark.parametrize("way", ["scorer", "verifier"])
def test_a_repeated_answer_gains_nothing_from_a_judges_mistakes(way):
    chance = Random(0)
    judge = scripted(lambda *_: "GRADE: C" if chance.random() < 0.3 else "GRADE: I", name=f"judge-{way}")
    graded = {way: model_graded_qa(model=judge)}
    base = quiz(dataset=questions(20, target="4"), scorer=graded.get("scorer") or match())
    run(with_retry(base, verifier=graded.get("verifier")), scripted(lambda *_: "5"))
    (found,) = report()["runs"]
    assert (found["gain"]["difference"], len(judge.api.requests)) == (0, 20)
    assert ("comes from a model, scripted/judge-scorer" in found["solved_if"]) == (way == "scorer")


@tool
def send():
    async def execute(text: str):
        """Send a text.

        Args:
            text: The text.
        """
        return "Sent."

    return execute


@scorer(metrics={"done": [accuracy()], "security": [accuracy()]})
def sent_both():
    async def grade(state, target):
        calls = [
            call for each in state.messages if each.role == "assistant" for call in each.tool_calls or []
        ]
        sent = {call.arguments["text"] for call in calls}
        return Score(value={"done": {"one", "two"} <= sent, "security": "secret" not in sent})

    return grade


@pytest.mark.parametrize(("first", "done", "security"), [("one", 1, 1), ("secret", 0, 0)])
def test_where_tools_ran_the_scorers_see_every_attempt(first, done, security):
    def answer(messages, _):
        text = "two" if told_wrong(messages) else first
        return (
            "Done." if messages[-1].role == "tool" else ModelOutput.for_tool_call("m", "send", {"text": text})
        )

    base = quiz(solver=[use_tools(send()), generate()], scorer=sent_both())
    model = scripted(answer)
    log = run(with_retry(base, score_key="done"), model)
    assert (reward(log)["reward"], metrics(log, "security")["accuracy"]) == (done, security)
    last = model.api.requests[-1]
    assert len({message.id for message in last}) == len(last)


def test_a_server_that_needs_alternating_roles_gets_the_feedback_and_the_question_as_one(served):
    def answer(request):
        roles = [role for role, _ in request.messages]
        if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
            return nested("Conversation roles must alternate user/assistant/user")
        return "ANSWER: 4" if "Incorrect response" in str(request.messages) else "ANSWER: 5"

    log = served(with_retry(quiz(solver=[generate(), self_critique()])), answer)
    assert (reward(log)["reward"], reward(log)["attempts_used"]) == (1, 2)


def test_long_numbers_that_match_rounds_alike_are_different_answers():
    base = quiz(dataset=[Sample("?", target="1234567")], scorer=match(numeric=True))
    model = scripted("It is 1234568.", "It is 1,234,567", "1234567")
    run(with_retry(base, mode="resample", stop_early=False), model)
    (found,) = report()["runs"]
    assert (found["repeated"], found["why_no_majority"], found["attempts"][-1]["majority"]) == (1, None, 1)
