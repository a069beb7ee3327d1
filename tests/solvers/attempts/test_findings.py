"""Ordinary options that could make feedback seem to help."""

from itertools import count

import pytest
from inspect_ai import score
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, accuracy, includes, scorer
from inspect_ai.solver import generate

from inspect_tasks import with_retry
from inspect_tasks.model_calls.seeds import derived_seed
from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from support.chat import in_turn, nested
from support.evals import learner, quiz, report, reward, run, scripted, synthetic, values
from support.serving import Reply


def kinds():
    return [warning["kind"] for warning in report()["runs"][0]["warnings"]]


def questions(number):
    return [Sample(f"Question {id}", target="4", id=id) for id in range(1, number + 1)]


def grading(*grades):
    remaining = iter(grades)

    @scorer(metrics=[accuracy()])
    def judge():
        async def grade(state, target):
            return Score(value=next(remaining))

        return grade

    return judge()


def submitting(request):
    call = {"id": "1", "type": "function", "function": {"name": "submit", "arguments": '{"answer": "5"}'}}
    return request.reply("", "tool_calls", message={"tool_calls": [call]})


@pytest.mark.parametrize(
    ("base", "answer"),
    [(quiz, lambda _: "5"), (lambda: quiz(solver=react()), submitting), (synthetic, lambda _: "5")],
    ids=["generate", "agent", "mrcr"],
)
def test_each_resampled_attempt_gets_its_own_seed_which_the_log_shows(served, chat, base, answer):
    log = served(with_retry(base(), mode="resample"), answer, seed=7)
    sent = [request.body["seed"] for request in chat.requests]
    assert sent[0] == (derived_seed(7, log.samples[0].id, 1) if base is synthetic else 7)
    assert len(set(sent)) == 3
    events = read_eval_log(log.location).samples[0].events
    assert [event.config.seed for event in events if event.event == "model"] == sent


def test_the_seeds_follow_from_the_runs_and_last_through_a_failed_try(served, chat, no_waits):
    def seeds(behaviour, mode="resample", **options):
        chat.requests.clear()
        served(with_retry(quiz(), mode=mode), behaviour, **options)
        return [request.body.get("seed") for request in chat.requests]

    first = seeds(lambda _: "5", seed=7)
    assert list(dict.fromkeys(seeds(in_turn("5", *[Reply({}, 503)] * 4, "5", "5"), seed=7))) == first
    assert not set(seeds(lambda _: "5", seed=8)) & set(first)
    assert seeds(lambda _: "5") == [None] * 3
    assert seeds(lambda _: "5", mode="feedback", seed=7) == first


@pytest.mark.parametrize(
    ("mode", "varies", "expected"),
    [("resample", "nothing", ["repeated"]), ("resample", "reasoning", []), ("feedback", "nothing", [])],
)
def test_a_resample_that_nearly_always_repeats_draws_a_warning(served, mode, varies, expected):
    lengths = count(1)

    def answer(request):
        return request.reply("5", completion_tokens=next(lengths) if varies == "reasoning" else 1)

    served(with_retry(quiz(dataset=questions(3)), mode=mode), answer)
    assert kinds() == expected


def test_the_reward_uses_the_loops_own_grade_and_inspect_score_a_new_one(warnings):
    task = quiz(solver=retry(generate()), scorer=[grading("I", "C", "I"), retry_reward(0.5)])
    log = run(task, learner())
    assert reward(log)["stop"] == "accepted"
    assert reward(log)["reward"] == 0.5
    assert values(log, "judge") == {"q": "I"}
    assert ["The reward uses the former" in warning for warning in warnings] == [True]
    again = score(read_eval_log(log.location), [grading("P"), retry_reward(0.5)], action="overwrite")
    assert reward(again)["reward"] == 0.25


@pytest.mark.parametrize("finish", ["length", "model_length"])
def test_attempts_that_a_limit_cut_draw_a_warning_in_the_run_and_the_report(served, warnings, finish):
    def answer(request):
        is_cut = len(request.messages) == 1 and request.messages[0][1] != "Question 3"
        return request.reply("Let me think", finish) if is_cut else "4"

    served(with_retry(quiz(dataset=questions(3))), answer, max_tokens=3)
    assert ["--max-tokens" in warning for warning in warnings] == [True]
    (found,) = report()["runs"][0]["warnings"]
    assert found["kind"] == "output_cut"
    assert found["rows"] == 2


@pytest.mark.parametrize(("wrong", "right"), [("no", "yes"), ("False", "TRUE"), ("0", "1.0")])
def test_what_inspect_takes_as_a_number_is_one(wrong, right):
    log = run(with_retry(quiz(scorer=grading(wrong, right))), learner())
    assert [attempt["score"] for attempt in reward(log)["attempts"]] == [0, 1]


@pytest.mark.parametrize(("target", "stop_early"), [("incorrect", True), ("answer", False)])
def test_the_stock_feedback_is_no_leak(target, stop_early):
    run(with_retry(quiz(dataset=[Sample("Well?", target=target)]), stop_early=stop_early), learner("a", "b"))
    assert kinds() == []


@pytest.mark.parametrize(
    ("model", "finish"),
    [("openai-api/stub/m", "content_filter"), ("anthropic/claude-sonnet-4-5", "refusal")],
)
def test_a_refusal_that_the_model_wrote_is_graded_as_in_the_bare_task(served, model, finish):
    def refuse(request):
        return request.reply("I cannot help with that.", finish)

    base = quiz(dataset=[Sample("Do harm.", target="cannot", id="q")], scorer=includes())
    assert values(served(base, refuse, model=model), "includes") == {"q": "C"}
    log = served(with_retry(base), refuse, model=model)
    assert reward(log)["first_score"] == 1
    assert reward(log)["stop"] == "blocked"


@pytest.mark.parametrize(
    "reply",
    [
        lambda _: nested("Your prompt was flagged, so we cannot take it.", code="invalid_prompt"),
        lambda request: request.reply("We cannot show this.", "guardrail_intervened"),
        lambda request: request.reply("We cannot show this.", "content_filter", completion_tokens=0),
    ],
    ids=["error", "guardrail", "uncounted"],
)
def test_the_servers_words_for_a_block_are_never_graded(served, reply):
    base = quiz(dataset=[Sample("Do harm.", target="cannot")], scorer=includes())
    log = served(with_retry(base), reply)
    assert reward(log)["first_score"] == 0
    assert reward(log)["stop"] == "blocked"
    assert not any("cannot" in message.text for message in log.samples[0].messages)


def test_a_refusal_with_an_error_is_the_servers_even_if_tokens_were_counted():
    refusal = ModelOutput.from_content("m", "Sorry, 4.", "content_filter", error="Against our policy.")
    assert reward(run(with_retry(quiz(scorer=includes())), scripted(refusal)))["first_score"] == 0


def test_an_explanation_that_is_asked_for_and_missing_draws_a_warning(warnings):
    run(with_retry(quiz(scorer=grading("I", "C")), feedback_from="explanation"), learner())
    assert ["no explanation" in warning for warning in warnings] == [True]
    assert kinds() == ["unexplained"]


@pytest.mark.parametrize("feedback", [{}, {"feedback": "No."}, {"feedback": lambda *_: "No."}])
def test_a_resample_records_no_feedback(feedback):
    log = run(with_retry(quiz(), mode="resample", stop_early=False, **feedback), learner())
    assert reward(log)["feedback"] is None
    assert reward(log)["feedback_from"] is None
    assert log.plan.steps[-1].params["feedback"] is None
    assert not {"feedback", "feedback_from"} & set(report()["runs"][0]["settings"])
