"""Replies with `<think>` tags."""

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai.model import model_output_from_openai

from inspect_tasks.mrcr_models.bodies import split_thinking
from support.chat import Request
from support.evals import synthetic


@pytest.mark.parametrize("loop", ["<think>" * 500, "</think>" + "<think " * 500], ids=["open", "no bracket"])
def test_a_reply_that_repeats_the_tag_is_graded_as_written(served, loop):
    assert served(synthetic(), lambda _: loop).samples[0].output.completion == loop


def test_a_block_that_ends_is_still_split_off(served):
    log = served(synthetic(), lambda request: "<think>" * 500 + f"</think>{request.copy()}")
    assert log.samples[0].scores["ratio"].value == 1


@given(st.lists(st.sampled_from(["<think>", "<think a='1'>", "</think>", "Ode", " ", "\n"])).map("".join))
def test_a_recorded_text_is_split_as_a_live_one(text):
    body = Request({"model": "m", "messages": []}, "").reply(text).body
    live = anyio.run(model_output_from_openai, body).message
    found = (
        (None, text) if isinstance(live.content, str) else (live.content[0].reasoning, live.content[1].text)
    )
    assert split_thinking(text) == found
