import anyio
import pytest
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, mean, model_graded_qa, scorer
from inspect_ai.solver import basic_agent

from inspect_tasks import with_retry
from support.evals import failure, learner, quiz, reward, run, scripted, texts, told_wrong


@scorer(metrics=[mean()])
def the_number():
    async def score(state, target):
        return Score(value=float(state.output.completion or 0))

    return score


def graded(**limits):
    return with_retry(quiz(scorer=the_number(), **limits), retry_penalty=0.5)


async def slow_second_time(messages, tools):
    await anyio.sleep(60 if told_wrong(messages) else 0)
    return "0.8"


@pytest.mark.parametrize(
    ("script", "base_limits", "options", "stop"),
    [
        (("0.8", "1"), {}, {"token_limit": 15}, "limit"),
        (("0.8", "1"), {}, {"message_limit": 3}, "limit"),
        (("0.8", "1"), {"message_limit": 9}, {"message_limit": 3}, "limit"),
        (("0.8", "1"), {}, {"turn_limit": 1}, "limit"),
        ((slow_second_time,), {}, {"time_limit": 3}, "limit"),
        ((slow_second_time,), {"time_limit": 3}, {}, "limit"),
        (("0.8", ModelOutput.from_content("m", "Too long", stop_reason="model_length")), {}, {}, "overflow"),
    ],
)
def test_a_second_attempt_cut_short_leaves_the_first_unpenalised(script, base_limits, options, stop):
    log = run(graded(**base_limits), scripted(*script), **options)
    assert reward(log)["reward"] == 0.8
    assert reward(log)["attempts_used"] == 1
    assert reward(log)["stop"] == stop
    sample = log.samples[0]
    assert sample.scores["the_number"].value == 0.8
    assert sample.output.completion == "0.8"
    assert texts(sample.messages) == ["What is 2+2?", "0.8"]
    assert (sample.limit is not None) == (stop == "limit")


@pytest.mark.parametrize("limits", [{"token_limit": 5}, {"message_limit": 1}, {"token_limit": "output:0"}])
def test_a_first_attempt_cut_short_is_scored_as_in_the_bare_task(limits):
    bare = run(quiz(scorer=the_number(), **limits), scripted("1")).samples[0]
    log = run(graded(**limits), scripted("1"))
    assert reward(log)["stop"] == "limit"
    assert reward(log)["attempts_used"] == 1
    assert reward(log)["reward"] == reward(log)["first_score"] == bare.scores["the_number"].value
    assert log.samples[0].limit.type == bare.limit.type


def test_the_bases_limits_apply_to_each_attempt():
    log = run(graded(token_limit=10, message_limit=2, turn_limit=1), scripted("0", "0", "1"))
    assert reward(log)["reward"] == 0.25
    assert log.samples[0].limit is None


def test_an_agents_own_message_limit_applies_to_each_attempt():
    calls = [ModelOutput.for_tool_call("m", "submit", {"answer": answer}) for answer in "554"]
    log = run(with_retry(quiz(solver=basic_agent(message_limit=4))), scripted(*calls))
    assert reward(log)["attempts_used"] == 3
    assert reward(log)["stop"] == "accepted"


def test_grading_uses_none_of_the_limits():
    task = with_retry(quiz(scorer=model_graded_qa(model=scripted("GRADE: I", "GRADE: C"))))
    assert reward(run(task, learner(), token_limit=20, turn_limit=2))["stop"] == "accepted"


def test_any_other_model_error_is_an_error_of_the_sample():
    assert "Broken" in failure(graded(), scripted("0.8", RuntimeError("Broken")))
