"""Ollama cuts a prompt in silence unless it is asked. These run against a stand-in that does the same."""

import pytest
from inspect_ai import eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, ChatMessageUser, ContentImage, ContentText
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolCall, think

from inspect_tasks import with_retry
from support.evals import NO_LIVE_VIEW, quiz, report, synthetic, values
from support.ollama import Ollama
from support.serving import Reply

PROVIDERS = ["ollama/m", "openai-api/local/m"]
ASKING, GENERATING = "/api/chat", "/v1/chat/completions"


def run_on(server, task, model="ollama/m", **options):
    where = {"model_base_url": f"{server.url}/v1", "model_args": {"api_key": "none"}}
    (log,) = eval(task, model, **where, **NO_LIVE_VIEW, **options)
    assert log.status == "success"
    return log


def paths(server):
    return [request.path for request in server.requests]


def warned_kinds():
    (run,) = report()["runs"]
    return [warning["kind"] for warning in run["warnings"]]


@pytest.mark.parametrize("model", PROVIDERS)
def test_a_row_one_token_too_long_overflows_and_one_that_just_fits_is_graded(model):
    task = synthetic(per_bin=6)
    with Ollama(10**6) as server:
        run_on(server, task, log_dir="roomy")
    for window, fitting in ((sorted(server.sizes.values())[3] - 1, 3), (sorted(server.sizes.values())[3], 4)):
        with Ollama(window) as limited:
            limited.written = 0
            log = run_on(limited, task, model, log_dir=str(window))
        fits = {sample.id: server.sizes[sample.target] <= window for sample in log.samples}
        assert values(log, "outcome") == {id: "exact" if fits[id] else "overflow" for id in fits}
        assert all(sample.scores["outcome"].metadata["ollama_was_asked"] for sample in log.samples)
        (run,) = report(str(window))["runs"]
        assert run["standings"] == {"graded": fitting, "refused": 6 - fitting, "doubtful": 0, "missing": 0}
        assert run["warnings"][0]["message"].count("the input length exceeds the context length") == 1


def test_each_prompt_follows_its_own_question_so_that_it_is_read_once_and_a_refused_one_is_not_sent():
    with Ollama(9000) as server:
        run_on(server, synthetic("8k,32k", per_bin=4))
    assert paths(server).count(ASKING) == 8
    generated = [at for at, path in enumerate(paths(server)) if path == GENERATING]
    assert len(generated) == 4
    for at in generated:
        assert server.requests[at - 1].path == ASKING
        assert server.requests[at - 1].messages == server.requests[at].messages


@pytest.mark.parametrize("model", PROVIDERS)
def test_a_retry_around_any_task_stops_at_the_attempt_that_does_not_fit(model):
    rows = [Sample("tea " * words, target="4", id=words) for words in (5, 80, 200)]
    with Ollama(100) as server:
        log = run_on(server, with_retry(quiz(dataset=rows)), model)
    records = {sample.id: sample.scores["retry_reward"].metadata for sample in log.samples}
    ends = {id: (record["stop"], len(record["attempts"])) for id, record in records.items()}
    assert ends == {5: ("exhausted", 3), 80: ("overflow", 1), 200: ("overflow", 1)}
    assert [records[id]["warnings"] for id in (80, 200)] == [[], ["overflow"]]


def test_ollama_is_asked_about_the_tools_and_images_too():
    messages = [
        ChatMessageUser(
            content=[ContentText(text="Look."), ContentImage(image="data:image/png;base64,AAAA")]
        ),
        ChatMessageAssistant(content="", tool_calls=[ToolCall("1", "think", {"thought": "Hm."})]),
        ChatMessageTool(content="Done.", tool_call_id="1", function="think"),
    ]
    task = quiz(dataset=[Sample(messages, target="OK")], solver=[use_tools(think()), generate()])
    with Ollama(1000) as server:
        run_on(server, with_retry(task))
    asked, sent = (request.body for request in server.requests)
    assert [tool["function"]["description"] for tool in asked["tools"]] == [
        tool["function"]["description"] for tool in sent["tools"]
    ]
    assert [message["role"] for message in asked["messages"]] == ["user", "user", "assistant", "tool"]
    assert asked["messages"][1]["images"] == ["AAAA"]
    assert asked["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"thought": "Hm."}


def test_a_row_that_fits_is_not_flagged_whatever_ollama_counts(warnings):
    with Ollama(32_768) as server:
        server.omits_cached_tokens = True
        server.own_api["/api/ps"] = Reply({"models": []})
        run_on(server, synthetic("8k,16k", per_bin=3))
    assert warnings == []
    assert warned_kinds() == []


@pytest.mark.parametrize(
    "own_api",
    [
        {"/api/version": Reply({"version": "0.12.5"})},
        {"/api/version": Reply(status=404)},
        {"/api/version": Reply(b"<html>")},
        {"/api/chat": Reply({"error": "not found"}, 404)},
        {"/api/chat": Reply(b"<html>", headers={"Content-Type": "text/html"})},
    ],
)
def test_an_ollama_that_cannot_be_asked_falls_under_the_rule_for_other_servers(own_api):
    with Ollama(9000) as server:
        server.own_api |= own_api
        log = run_on(server, synthetic("8k,32k"))
    assert not any(sample.scores["outcome"].metadata["ollama_was_asked"] for sample in log.samples)
    assert report()["runs"][0]["standings"] == {"graded": 1, "refused": 0, "doubtful": 1, "missing": 0}


def test_a_model_in_ollamas_cloud_is_not_paid_twice():
    with Ollama(32_768) as server:
        run_on(server, synthetic(), "ollama/m:120b-cloud")
    assert paths(server) == [GENERATING]


@pytest.mark.parametrize(("beyond", "expected"), [(0, []), (1, ["window_full"])])
def test_a_prompt_and_output_beyond_the_window_fill_it_and_are_graded(warnings, beyond, expected):
    with Ollama(16_384) as server:
        first = run_on(server, synthetic(), log_dir="first")
        server.written = server.window - first.samples[0].output.usage.input_tokens + beyond
        log = run_on(server, synthetic())
    assert list(values(log, "outcome").values()) == ["exact"]
    assert warned_kinds() == expected
    assert report()["runs"][0]["standings"]["graded"] == 1
    assert ["window is 16,384 tokens" in warning for warning in warnings] == [True] * len(expected)


def test_no_other_server_is_asked_anything(served, chat):
    served(synthetic())
    assert paths(chat) == [GENERATING]


def test_a_provider_with_another_client_than_openais_does_not_ask():
    with Ollama(32_768) as server:
        log = run_on(server, synthetic(), "groq/m")
    assert list(values(log, "outcome").values()) == ["exact"]
    assert ASKING not in paths(server)
