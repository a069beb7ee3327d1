"""Prompt caching where rows share a conversation."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inspect_tasks.mrcr import mrcr
from inspect_tasks.solvers.mrcr import set_up
from support.evals import run, synthetic
from support.rows import deepmind_record, openai_record, save

RECORDS = [deepmind_record(0, 1), deepmind_record(0, 2), deepmind_record(1, 1)]
GPTS = ["openai/gpt-5.6", "openai/azure/gpt-5.6", "openrouter/openai/gpt-5.6-sol"]
EXPLICIT = {"mode": "explicit"}


def marked(request):
    """The texts of the parts that end in a breakpoint."""
    sent = request.body.get("messages") or request.body["input"]
    parts = [part for message in sent if isinstance(message["content"], list) for part in message["content"]]
    return [part["text"] for part in parts if part.keys() & {"cache_control", "prompt_cache_breakpoint"}]


@pytest.mark.parametrize("by_reference", [False, True])
@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", *GPTS])
def test_a_breakpoint_follows_the_shared_part(served, chat, monkeypatch, model, by_reference):
    monkeypatch.setattr(set_up, "LOGGED_CHARS", 100 if by_reference else 10**6)
    served(mrcr(save(RECORDS[:2], Path("rows.csv"))), lambda _: "No.", model=model, max_tokens=999)
    sent = [request for request in chat.requests if request.chars > 500]
    assert [request.messages for request in sent] == [[("user", record["queries"])] for record in RECORDS[:2]]
    assert [marked(request) for request in sent] == [
        [RECORDS[0]["queries"].removesuffix(RECORDS[0]["view_ops"])]
    ] * 2


def test_in_openais_format_the_breakpoint_is_on_the_last_request(served, chat, byte_tokens):
    records = [openai_record(number, texts=["One", "Two"]) for number in (0, 1)]
    served(mrcr(save(records, Path("rows.jsonl"))), model="anthropic/claude-sonnet-4-5", max_tokens=999)
    assert [marked(request) for request in chat.requests] == [["write a ode about rain"]] * 2


@pytest.mark.parametrize("model", GPTS)
@pytest.mark.parametrize("responses_api", [True, False])
def test_gpt_caches_a_shared_conversation_at_its_last_request_under_one_key(
    served, chat, model, responses_api
):
    served(
        synthetic(per_bin=2, needles=2, every_needle=True),
        model=model,
        model_args={"responses_api": responses_api},
        max_connections=1,
    )
    sent = [request for request in chat.requests if request.chars > 500]
    assert [marked(request) for request in sent] == [[request.messages[-3][1]] for request in sent]
    assert [request.body["prompt_cache_options"] for request in sent] == [EXPLICIT] * 4
    if not model.startswith("openrouter"):
        keys = [request.body["prompt_cache_key"] for request in sent]
        assert keys[0] == keys[1] != keys[2] == keys[3]


def test_gpt_keeps_its_summaries_of_reasoning_on_a_shared_conversation(served, chat):
    served(synthetic(needles=2, every_needle=True), model="openai/gpt-5.6", reasoning_effort="low")
    probe, *sent = (request.body for request in chat.requests)
    assert probe.keys() == {"model", "input", "reasoning"}
    assert [body["reasoning"]["summary"] for body in sent] == ["auto"] * 2


@pytest.mark.parametrize(
    ("model", "options", "is_off"),
    [
        *((model, {}, True) for model in GPTS),
        ("openai/gpt-5.6", {"model_args": {"responses_api": False}}, True),
        ("openai/gpt-5.6", {"cache_prompt": True}, False),
        ("openai/gpt-5.6", {"model_args": {"explicit_prompt_cache": False}}, False),
        ("openai/gpt-5.4", {}, False),
    ],
)
def test_gpt_writes_no_cache_of_rows_that_share_nothing(served, chat, model, options, is_off):
    served(synthetic(), model=model, **options)
    request = chat.requests[-1]
    assert request.body.get("prompt_cache_options") == (EXPLICIT if is_off else None)
    assert (marked(request), "prompt_cache_key" in request.body) == ([], False)


@pytest.mark.parametrize("model", ["meta/muse-spark", "mistral/mistral-large-latest"])
def test_a_conversations_rows_share_one_routing_key(served, chat, model):
    assert (
        served(mrcr(save(RECORDS, Path("rows.csv"))), lambda _: "No.", model=model, max_connections=1).status
        == "success"
    )
    keys = [request.body["prompt_cache_key"] for request in chat.requests]
    assert keys[0] == keys[1] != keys[2]


def test_a_conversations_rows_reach_one_server_of_xai():
    import grpc
    from xai_sdk.proto import chat_pb2, chat_pb2_grpc

    keys = []

    class Grok(chat_pb2_grpc.ChatServicer):
        def GetCompletion(self, request, context):
            keys.append(dict(context.invocation_metadata())["x-grok-conv-id"])
            said = {"message": {"role": "ROLE_ASSISTANT", "content": "No."}, "finish_reason": "REASON_STOP"}
            return chat_pb2.GetChatCompletionResponse(outputs=[said])

    server = grpc.server(ThreadPoolExecutor(1))
    chat_pb2_grpc.add_ChatServicer_to_server(Grok(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    where = {
        "model_base_url": f"127.0.0.1:{port}",
        "model_args": {"api_key": "none", "use_insecure_channel": True},
    }
    run(mrcr(save(RECORDS, Path("rows.csv"))), "grok/grok-4.3", max_connections=1, max_retries=0, **where)
    server.stop(0).wait()
    assert keys[0] == keys[1] != keys[2]


GATEWAYS = {
    "openrouter/anthropic/claude-sonnet-4.5": {},
    "litellm-proxy/claude-sonnet-4-5": {"model_info": False},
    "bedrock/anthropic.claude-sonnet-4-5-20250929-v1:0": {},
}


def cached_prefixes(request):
    """The text from a request's start to each of its marks."""
    text, prefixes = "", []
    for message in request.body["messages"]:
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            text += part.get("text", "")
            if part.keys() & {"cache_control", "cachePoint"}:
                prefixes.append(text)
    return prefixes


@pytest.mark.parametrize("format", ["openai", "deepmind"])
@pytest.mark.parametrize("model", GATEWAYS)
def test_claude_behind_a_gateway_gets_a_mark_just_before_the_question(
    served, chat, warnings, byte_tokens, model, format
):
    record = openai_record() if format == "openai" else deepmind_record()
    task = mrcr(save([record], Path("rows.jsonl")), every_needle=True)
    served(task, lambda _: "No.", model=model, model_args=GATEWAYS[model], max_tokens=999)
    first, second = chat.requests
    if model.startswith("bedrock") and format == "deepmind":
        assert cached_prefixes(first) == []
        assert [f"Use anthropic/{model}" in warning for warning in warnings] == [True]
    else:
        (shared,) = set(cached_prefixes(first)) & set(cached_prefixes(second))
        whole = "".join(text for _, text in first.messages)
        assert whole.removeprefix(shared).startswith(("Prepend", "User: Prepend"))
        assert whole == record.get("queries", whole)


@pytest.mark.parametrize(
    ("model", "header"), [("openrouter/a/b", "x-session-id"), ("fireworks/m", "x-session-affinity")]
)
def test_a_conversations_rows_share_one_routing_header_unless_the_user_set_it(served, chat, model, header):
    sent = []
    chat.adjust = lambda reply, headers: sent.append(headers[header]) or reply
    task = mrcr(save(RECORDS, Path("rows.csv")))
    served(task, lambda _: "No.", model=model, max_connections=1)
    assert sent[0] == sent[1] != sent[2]
    served(task, model=model, extra_headers={header: "mine"})
    assert sent[3:] == ["mine"] * 3


@pytest.mark.parametrize("model", ["openai-api/stub/m", "openai/gpt-5.4", "google/gemini-2.5-flash"])
def test_other_providers_get_the_prompt_in_one_piece(served, chat, model):
    served(mrcr(save(RECORDS[:2], Path("rows.csv"))), lambda _: "No.", model=model)
    sent = [json.dumps(request.body) for request in chat.requests if request.chars > 500]
    assert [
        json.dumps(record["queries"]) in body for record, body in zip(RECORDS[:2], sent, strict=True)
    ] == [True] * 2


def test_a_conversations_first_question_ends_before_its_others_start(served):
    events, both_firsts = [], threading.Barrier(2)

    def answer(request):
        row = [record["queries"] for record in RECORDS].index(request.messages[0][1])
        events.append(f"start {row}")
        if row != 1:
            both_firsts.wait(30)
            threading.Event().wait(0.3)
        events.append(f"end {row}")
        return "No."

    assert served(mrcr(save(RECORDS, Path("rows.csv"))), answer, max_connections=3).status == "success"
    assert events.index("end 0") < events.index("start 1")
