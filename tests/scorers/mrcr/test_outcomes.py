"""What servers do, over HTTP, and the outcome that each must get."""

import math
from difflib import SequenceMatcher

import pytest
from inspect_ai import score
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver

from inspect_tasks.scorers import lenient_ratio, outcome, ratio
from inspect_tasks.state.mrcr import running_rows
from support.evals import failure, metrics, quiz, run, scripted, synthetic, values


def distractor(request):
    wanted = request.copy()[10:]
    asked = next(request.messages[i - 1] for i, (_, text) in enumerate(request.messages) if text == wanted)
    other = next(i for i in range(1, len(request.messages), 2) if request.messages[i] != asked)
    return request.copy()[:10] + request.messages[other + 1][1]


BEHAVIOURS = {
    "perfect": (lambda r: r.copy(), "exact", None),
    "blank line": (lambda r: "\n\n" + r.copy(), "bad_prefix", "reasoning parser"),
    "lone think tag": (lambda r: "Four of them.</think>\n\n" + r.copy(), "bad_prefix", "reasoning parser"),
    "think tags": (lambda r: "<think>Four of them.</think>" + r.copy(), "exact", None),
    "typo": (lambda r: r.copy()[:99] + "#" + r.copy()[99:], "inexact", None),
    "next needle": (lambda r: r.copy(1), "wrong_nth", None),
    "distractor": (distractor, "distractor", None),
    "refusal": (lambda r: "I cannot help with that.", "other", None),
    "cut off": (lambda r: r.reply(r.copy()[:200], "length"), "output_cut", "--max-tokens"),
    "truncating": (lambda r: r.reply("Not found.", prompt_tokens=2050), "input_cut", "context size"),
    "no usage": (lambda r: r.reply(r.copy(1), prompt_tokens=None), "wrong_nth", None),
    "cached prompt": (
        lambda r: r.reply(r.copy(1), prompt_tokens_details={"cached_tokens": r.chars // 5}),
        "wrong_nth",
        None,
    ),
}


@pytest.mark.parametrize("name", BEHAVIOURS)
def test_each_behaviour_gets_its_outcome_and_one_warning(served, warnings, name):
    behaviour, expected, remedy = BEHAVIOURS[name]
    log = served(synthetic("8k,64k"), behaviour)
    assert list(values(log, "outcome").values()) == [expected] * 2
    assert metrics(log, "outcome")[expected] == 1
    assert [remedy in warning for warning in warnings] == ([True] if remedy else [])
    if expected == "bad_prefix":
        assert (metrics(log, "ratio")["mean"], metrics(log, "lenient_ratio")["mean"]) == (0, 1)


def test_a_solver_that_shortens_the_conversation_is_no_input_cut(served, chat):
    @solver
    def keep_the_end():
        async def solve(state, generate):
            state.messages = state.messages[-5:]
            return await generate(state)

        return solve

    log = served(synthetic("64k"), lambda _: "Not found.", solver=keep_the_end())
    assert len(chat.requests[0].messages) == 5
    assert list(values(log, "outcome").values()) == ["other"]


def test_a_limit_reached_with_no_stop_reason_is_an_output_cut():

    model = scripted(lambda *_: ModelOutput.from_content("m", "Let me", stop_reason="unknown"))
    assert list(values(run(synthetic(), model, max_tokens=1), "outcome").values()) == ["output_cut"]


def test_a_sample_that_got_no_response_is_unscored(served, warnings):
    log = served(synthetic(), token_limit=10)
    assert math.isnan(log.samples[0].scores["ratio"].value)
    assert "--token-limit" in warnings[0]


def test_a_looping_response_is_graded_exactly(served):
    log = served(synthetic(), lambda request: request.copy() + " on and on" * 50_000)
    response, answer = log.samples[0].output.completion[10:], log.samples[0].target[10:]
    assert len(response) > 500_000
    assert log.samples[0].scores["ratio"].value == SequenceMatcher(None, response, answer).ratio()
    assert log.samples[0].scores["outcome"].value == "inexact"


@pytest.mark.parametrize("name", ["distractor", "truncating", "next needle"])
@pytest.mark.parametrize("options", [{}, {"log_model_api": True}])
def test_a_log_is_scored_again_without_the_data(served, name, options):
    log = served(synthetic("64k"), BEHAVIOURS[name][0], **options)
    running_rows.clear()
    again = score(read_eval_log(log.location), [ratio(), lenient_ratio(), outcome()], action="overwrite")
    assert again.samples[0].scores == log.samples[0].scores
    assert metrics(again) == metrics(log)


def test_the_scorers_refuse_samples_of_another_task():
    assert "has no MRCR conversation" in failure(quiz(scorer=[match(), ratio()]), scripted("4"))
