"""What servers do, over HTTP, and the outcome that each must get."""

import json
import math
from difflib import SequenceMatcher
from pathlib import Path

import pytest
from inspect_ai import score
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import solver

from inspect_tasks.mrcr import mrcr
from inspect_tasks.scorers import lenient_ratio, outcome, ratio
from support.evals import failure, metrics, quiz, report, run, scripted, synthetic, values
from support.rows import deepmind_record, openai_record, piece, save


def distractor(request):
    wanted = request.copy()[10:]
    asked = next(request.messages[i - 1] for i, (_, text) in enumerate(request.messages) if text == wanted)
    other = next(i for i in range(1, len(request.messages), 2) if request.messages[i] != asked)
    return request.copy()[:10] + request.messages[other + 1][1]


BEHAVIOURS = {
    "perfect": (lambda r: r.copy(), "exact", None),
    "blank line": (lambda r: "\n\n" + r.copy(), "bad_prefix", "reasoning parser"),
    "reasoning": (lambda r: "Four of them.\n\n" + r.copy(), "bad_prefix", "reasoning parser"),
    "think tags": (lambda r: "<think>Four of them.</think>" + r.copy(), "exact", None),
    "typo": (lambda r: r.copy()[:99] + "#" + r.copy()[99:], "inexact", None),
    "next needle": (lambda r: r.copy(1), "wrong_nth", None),
    "distractor": (distractor, "distractor", None),
    "refusal": (lambda r: "I cannot help with that.", "other", None),
    "cut off": (
        lambda r: r.reply(r.copy()[:200], "length", completion_tokens=99),
        "output_cut",
        "--max-tokens",
    ),
    "full window": (lambda r: r.reply(r.copy()[:200], "model_length"), "output_cut", "larger window"),
    "in reasoning": (
        lambda r: r.reply("", message={"reasoning_content": r.copy()}),
        "other",
        "reasoning field",
    ),
    "right though cut": (lambda r: r.reply(r.copy(), prompt_tokens=2050), "exact", "context window"),
    "truncating": (lambda r: r.reply("Not found.", prompt_tokens=2050), "input_cut", "context window"),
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
    log = served(synthetic("8k,64k"), behaviour, max_tokens=99)
    assert list(values(log, "outcome").values()) == [expected] * 2
    assert metrics(log, "outcome")[expected] == 1
    assert [remedy in warning for warning in warnings] == ([True] if remedy else [])
    if expected == "bad_prefix":
        assert metrics(log, "ratio")["mean"] == 0
        assert metrics(log, "lenient_ratio")["mean"] == 1


def test_a_solver_that_shortens_the_conversation_is_warned_of_and_is_no_input_cut(served, chat, warnings):
    @solver
    def keep_the_end():
        async def solve(state, generate):
            state.messages = state.messages[-5:]
            return await generate(state)

        return solve

    log = served(synthetic("64k"), lambda _: "Not found.", solver=keep_the_end())
    assert len(chat.requests[0].messages) == 5
    assert list(values(log, "outcome").values()) == ["other"]
    share = chat.requests[0].chars / log.samples[0].store["mrcr:haystack"]["chars"]
    assert log.samples[0].scores["outcome"].metadata["sent_share"] == share
    assert [f"It sent {share:.1%}" in warning for warning in warnings] == [True]


@pytest.mark.parametrize("model", [None, "openai-api/stub/other"])
def test_a_solver_that_sends_the_input_is_warned_of(served, warnings, model):
    @solver
    def send_input():
        async def solve(state, generate):
            state.output = await get_model(model, memoize=False).generate(state.input)
            return state

        return solve

    served(synthetic("64k"), lambda _: "Which?", solver=send_input())
    assert ["state.input holds only the question" in warning for warning in warnings] == [True]


def test_one_response_to_different_rows_is_warned_of(served, warnings):
    served(synthetic(per_bin=4), lambda _: "Upstream error: no channel")
    assert ["'Upstream error: no channel'" in warning for warning in warnings] == [True]
    served(synthetic(per_bin=3), lambda request: request.reply("Busy", prompt_tokens=1), log_dir="counted")
    assert [each["kind"] for each in report("counted")["runs"][0]["warnings"]] == [
        "input_cut",
        "same_response",
    ]


def test_a_copy_of_another_reply_is_a_distractor_though_it_opens_like_the_needle(served, byte_tokens):
    needle = piece("needle")
    twin = needle[: len(needle) * 3 // 4] + piece("other")[-100:]
    record = openai_record(texts=[needle, piece("second")])
    record["prompt"] = record["prompt"].replace('"Wet <|endoftext|>"', json.dumps(twin), 1)
    task = mrcr(save([record], Path("rows.jsonl")))
    for response, expected in ((twin, "distractor"), (needle[:-30], "inexact")):
        log = served(task, lambda _, text=record["random_string_to_prepend"] + response: text)
        assert list(values(log, "outcome").values()) == [expected]


def test_text_before_the_prefix_costs_nothing_on_deepminds_rows():
    log = run(
        mrcr(save([deepmind_record()], Path("rows.csv"))), scripted(f"Here: {deepmind_record()['answer']}")
    )
    assert list(values(log, "ratio").values()) == [1]
    assert metrics(log, "outcome")["exact"] == 1
    assert log.eval.task_version == 2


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
    again = score(read_eval_log(log.location), [ratio(), lenient_ratio(), outcome()], action="overwrite")
    assert again.samples[0].scores == log.samples[0].scores
    assert str(metrics(again)) == str(metrics(log))


def test_the_scorers_refuse_samples_of_another_task():
    assert "has no MRCR conversation" in failure(quiz(scorer=[match(), ratio()]), scripted("4"))
