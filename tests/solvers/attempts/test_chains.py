"""Retry around each kind of solver chain."""

import re
from copy import deepcopy
from itertools import pairwise
from random import Random

import pytest
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelOutput, get_model
from inspect_ai.scorer import Score, accuracy, choice, includes, match, mean, model_graded_qa, scorer
from inspect_ai.solver import (
    basic_agent,
    chain,
    chain_of_thought,
    generate,
    multiple_choice,
    prompt_template,
    self_critique,
    solver,
    system_message,
    use_tools,
)
from inspect_ai.tool import tool

from inspect_tasks import with_retry
from support.evals import FEEDBACK, failure, learner, metrics, quiz, reward, run, scripted, texts, told_wrong


@tool
def add():
    async def execute(a: int, b: int):
        """Add two numbers.

        Args:
            a: The first.
            b: The second.
        """
        return a + b

    return execute


@scorer(metrics={"right": [mean()], "length": [mean()]})
def several_keys():
    async def score(state, target):
        return Score(value={"right": target.text in state.output.completion, "length": 7, "note": "fine"})

    return score


@scorer(metrics=[accuracy()])
def first_reply():
    async def score(state, target):
        return Score(value=target.text in next(m.text for m in state.messages if m.role == "assistant"))

    return score


@solver
def on_a_copy():
    async def solve(state, generate):
        return await generate(deepcopy(state))

    return solve


def wrong_then_right(messages, tools):
    answer, names = "4" if told_wrong(messages) else "5", [tool.name for tool in tools]
    if "add" in names and messages[-1].role != "tool":
        return ModelOutput.for_tool_call("m", "add", {"a": 2, "b": 2}, f"call{len(messages)}", "Adding.")
    if "submit" in names:
        return ModelOutput.for_tool_call("m", "submit", {"answer": answer}, f"call{len(messages)}", "Done.")
    if letter := re.search(rf"([A-D])\) {answer}", "\n".join(texts(messages))):
        return f"ANSWER: {letter[1]}"
    return f"ANSWER: {answer}"


def judge():
    return scripted(lambda messages, _: "GRADE: C" if "ANSWER: 4" in messages[-1].text else "GRADE: I")


def options(step):
    sample = Sample("What is 2+2?", choices=["3", "4", "5", "6"], target="B", id="q")
    return quiz(dataset=[sample], solver=[SYSTEM, step], scorer=choice())


SYSTEM = system_message("Be brief.")
BASES = {
    "plain": lambda: quiz(solver=[SYSTEM, generate()]),
    "template": lambda: quiz(solver=[SYSTEM, prompt_template("Q: {prompt}\nA:"), generate()]),
    "chain of thought": lambda: quiz(solver=chain(SYSTEM, chain(chain_of_thought(), generate()))),
    "multiple choice": lambda: options(multiple_choice()),
    "shuffled choice": lambda: options(multiple_choice(shuffle=Random(1))),
    "self-critique": lambda: quiz(solver=[SYSTEM, generate(), self_critique()]),
    "tools": lambda: quiz(solver=[SYSTEM, use_tools(add()), generate()]),
    "react": lambda: quiz(solver=react(tools=[add()])),
    "basic_agent": lambda: quiz(solver=basic_agent(tools=[add()])),
    "model-graded": lambda: quiz(solver=[SYSTEM, generate()], scorer=model_graded_qa(model=judge())),
    "dict score": lambda: quiz(solver=[SYSTEM, generate()], scorer=several_keys()),
    "several scorers": lambda: quiz(solver=[SYSTEM, generate()], scorer=[match(), includes(), match("any")]),
    "reads messages": lambda: quiz(solver=[SYSTEM, generate()], scorer=first_reply()),
    "own state": lambda: quiz(solver=[SYSTEM, on_a_copy()]),
    "task metrics": lambda: quiz(solver=[SYSTEM, generate()], metrics=[mean()]),
}


def wrapped(name, **settings):
    return with_retry(BASES[name](), score_key="right" if name == "dict score" else None, **settings)


def seen(model):
    return [[(m.role, m.text) for m in request] for request in model.api.requests], model.api.tools


@pytest.mark.parametrize("name", BASES)
def test_wrong_then_right_earns_the_penalised_reward(name):
    model = scripted(wrong_then_right)
    log = run(wrapped(name, retry_penalty=0.5), model)
    expected = {"reward": 0.5, "raw_final_score": 1, "attempts_used": 2, "first_score": 0, "stop": "accepted"}
    assert expected.items() <= reward(log).items()
    first, last = model.api.requests[0], model.api.requests[-1]
    assert texts(last[: len(first)]) == texts(first)
    for messages in (last, log.samples[0].messages):
        assert [message.role for message in messages].count("system") == 1
        assert [text.startswith(FEEDBACK) for text in texts(messages) if FEEDBACK in text] == [True]
    assert model.api.tools[-1] == model.api.tools[0]


@pytest.mark.parametrize("name", BASES)
def test_one_attempt_is_the_bare_task(name):
    bare_model, model = scripted(wrong_then_right), scripted(wrong_then_right)
    bare, log = run(BASES[name](), bare_model), run(wrapped(name, max_attempts=1), model)
    assert seen(model) == seen(bare_model)
    assert texts(log.samples[0].messages) == texts(bare.samples[0].messages)
    assert [(k, s.value, s.answer) for k, s in log.samples[0].scores.items()][:-1] == [
        (k, s.value, s.answer) for k, s in bare.samples[0].scores.items()
    ]
    assert list(metrics(log).items())[:-1] == list(metrics(bare).items())


@pytest.mark.parametrize("name", BASES)
def test_resampling_repeats_the_first_attempts_requests(name):
    model = scripted(wrong_then_right)
    log = run(wrapped(name, mode="resample"), model)
    requests, _ = seen(model)
    assert requests == requests[: len(requests) // 3] * 3
    assert reward(log)["attempts_used"] == 3
    assert reward(log)["stop"] == "exhausted"
    replies = [message for message in log.samples[0].messages if message.role == "assistant"]
    assert len(replies) >= 3
    assert len(replies) % 3 == 0


@pytest.mark.parametrize("name", ["plain", "shuffled choice", "tools", "react", "basic_agent"])
def test_each_request_extends_the_one_before(name):
    model = scripted(
        lambda messages, tools: wrong_then_right([m for m in messages if m.text != FEEDBACK], tools)
    )
    run(wrapped(name), model)
    requests, _ = seen(model)
    assert [request[: len(before)] for before, request in pairwise(requests)] == requests[:-1]
    assert requests[-1].count(("user", FEEDBACK)) == 2


def test_each_attempt_is_graded_once():
    grader = judge()
    log = run(with_retry(quiz(scorer=model_graded_qa(model=grader))), learner())
    assert len(grader.api.requests) == 2
    assert [attempt["tokens"] for attempt in reward(log)["attempts"]] == [10, 10]


def test_steps_before_the_model_run_once_and_the_store_carries_over():
    @solver
    def counting(key):
        async def solve(state, generate):
            state.store.set(key, state.store.get(key, 0) + 1)
            return state

        return solve

    cleaned = []

    async def cleanup(state):
        cleaned.append(state.sample_id)

    base = quiz(
        setup=counting("setup"), solver=[counting("before"), generate(), counting("after")], cleanup=cleanup
    )
    store = run(with_retry(base), learner()).samples[0].store
    assert store["setup"] == 1
    assert store["before"] == 1
    assert store["after"] == 2
    assert cleaned == ["q"]


def test_an_agent_with_attempts_of_its_own_still_works():
    log = run(with_retry(quiz(solver=react(attempts=2))), scripted(wrong_then_right))
    assert reward(log)["attempts_used"] == 2
    assert reward(log)["reward"] == 1


def test_a_tool_call_that_was_never_run_is_answered_before_the_feedback():
    model = scripted(ModelOutput.for_tool_call("m", "add", {"a": 1, "b": 1}), "4")
    run(with_retry(quiz(solver=[use_tools(add()), generate("none")])), model)
    assert [message.role for message in model.api.requests[1]] == ["user", "assistant", "tool", "user"]


def test_a_prompt_that_differs_in_a_retry_is_asked_anew():
    @solver
    def numbered():
        async def solve(state, generate):
            state.store.set("n", state.store.get("n", 0) + 1)
            state.user_prompt.text = f"Version {state.store.get('n')}"
            return await generate(state)

        return solve

    model = learner()
    run(with_retry(quiz(solver=numbered())), model)
    assert texts(model.api.requests[1]) == ["Version 1", "ANSWER: 5", f"{FEEDBACK}\n\nVersion 2"]


@solver
def calls_the_model(own_prompt):
    async def solve(state, generate):
        state.output = await get_model().generate(
            [ChatMessageUser(content="2+2?")] if own_prompt else state.messages
        )
        return state

    return solve


def test_a_solver_that_keeps_no_replies_still_shows_the_model_its_attempts():
    model = scripted("5", "6", "4")
    run(with_retry(quiz(solver=calls_the_model(False))), model)
    assert texts(model.api.requests[2]) == ["What is 2+2?", "5", FEEDBACK, "6", FEEDBACK]


def test_feedback_that_never_reaches_the_model_is_an_error():
    base = quiz(solver=calls_the_model(True))
    assert "feedback never reached the model" in failure(with_retry(base), scripted("5", "4"))
    assert reward(run(with_retry(base, mode="resample"), scripted("5", "4")))["attempts_used"] == 2


def test_resampling_with_the_cache_draws_each_attempt_once_and_reuses_them():
    for calls in (3, 0):
        model = scripted("5", "6", "4", name="cached")
        log = run(with_retry(quiz(), mode="resample"), model, cache=True)
        assert [attempt["answer"] for attempt in reward(log)["attempts"]] == ["5", "6", "4"]
        assert len(model.api.requests) == calls


def test_resampling_an_agent_with_the_cache_is_refused():
    task = with_retry(quiz(solver=react()), mode="resample")
    assert "cannot be used with --cache" in failure(task, scripted(wrong_then_right), cache=True)
