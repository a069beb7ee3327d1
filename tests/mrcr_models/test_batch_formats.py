"""The lines of other batch APIs than the four that test_recorded.py takes through every verdict."""

import json
from pathlib import Path

import pytest
from google.genai.types import FinishReason, GenerateContentResponse
from inspect_ai import eval
from inspect_ai.model import get_model
from openai.types.responses import Response

from support.chat import Request
from support.evals import failure, report, run, synthetic, values
from support.rows import save

TOO_LONG = "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576)."
READ = 6000


def recorded(lines):
    return get_model("mrcr-recorded/mine", file=str(save(lines, Path("out.jsonl"))), memoize=False)


def body(path, text, finish="stop"):
    return Request({"model": "m", "messages": []}, path).reply(text, finish, prompt_tokens=READ).body


def wrapped(id, reply):
    return {"custom_id": id, "response": {"status_code": 200, "body": reply}, "error": None}


def responses_api(id, text, cut):
    details = {"input_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 0}}
    counts = {"input_tokens": READ, "output_tokens": 50, "total_tokens": READ + 50}
    reply = body("/responses", text) | {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    reply["usage"] = counts | details | {"output_tokens_details": {"reasoning_tokens": 9}}
    reply["output"].insert(0, {"type": "reasoning", "id": "r", "summary": []})
    if cut:
        reply |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return wrapped(id, Response.model_validate(reply).model_dump(mode="json"))


def mistral(id, text, cut):
    reply = body("", text, "length" if cut else "stop")
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    reply["choices"][0]["message"]["content"] = [thinking, {"type": "text", "text": text}]
    return wrapped(id, reply)


def gemini_as_openai(id, text, cut):
    usage = {"promptTokens": READ, "completionTokens": 50, "totalTokens": READ + 50}
    return wrapped(id, body("", text, "length" if cut else "stop") | {"usage": usage})


def geminis_sdk(id, text, cut):
    reply = GenerateContentResponse.model_validate(
        body("generateContent", text, "max_tokens" if cut else "stop")
    )
    return {"key": id, "response": reply.model_dump(mode="json")}


def vertex(id, text, cut):
    reply = body("generateContent", text, "max_tokens" if cut else "stop")
    return {"key": id, "status": "", "processed_time": "2026-01-01", "request": {}, "response": reply}


def bedrock(path):
    def line(id, text, cut):
        reply = body(path, text, "max_tokens" if cut else "stop")
        return {"recordId": id, "modelInput": {}, "modelOutput": reply}

    return line


def bedrock_llama(id, text, cut):
    counts = {"prompt_token_count": READ, "generation_token_count": 50}
    reply = {"generation": text, "stop_reason": "length" if cut else "stop"} | counts
    return {"recordId": id, "modelInput": {}, "modelOutput": reply}


@pytest.mark.parametrize(
    "line",
    [
        *(responses_api, mistral, gemini_as_openai, geminis_sdk, vertex),
        *(bedrock("/messages"), bedrock("/converse"), bedrock_llama),
    ],
)
def test_a_whole_reply_and_a_cut_one_are_read_with_their_usage(line):
    task = synthetic(per_bin=2)
    first, second = task.dataset
    log = run(
        task, recorded([line(first.id, first.target, False), line(second.id, second.target[:30], True)])
    )
    assert list(values(log, "outcome").values()) == ["exact", "output_cut"]
    assert values(log, "ratio")[first.id] == 1
    assert report()["runs"][0]["usage"]["input_tokens"] == 2 * READ


def vertex_failed(code, words):
    error = json.dumps({"error": {"code": code, "message": words}})
    return {"status": f"Bad Request: {error}", "request": {}, "response": {}}


@pytest.mark.parametrize(
    "failed",
    [
        vertex_failed,
        lambda code, words: {"status": json.dumps({"code": code // 125, "message": words}), "request": {}},
        lambda code, words: {"status": words, "response": {}},
        lambda code, words: {"modelInput": {}, "error": {"errorCode": code, "errorMessage": words}},
    ],
)
def test_a_failed_line_of_vertex_or_bedrock_gets_its_verdict(failed):
    lines = [failed(400, TOO_LONG) | {"key": "4n-0000"}, failed(500, "Oops.") | {"recordId": "4n-0001"}]
    (log,) = eval(synthetic(per_bin=2), recorded(lines), fail_on_error=False)
    assert values(log, "outcome") == {"4n-0000": "overflow"}
    assert "Oops." in log.samples[1].error.message


def test_a_line_with_no_id_is_found_by_the_request_that_it_repeats():
    (sample,) = synthetic().dataset
    request = {"contents": [{"role": "user", "parts": [{"text": sample.input}]}]}
    line = vertex(None, sample.target, cut=False) | {"request": request}
    assert values(run(synthetic(), recorded([line])), "ratio") == {sample.id: 1}


@pytest.mark.parametrize(("path", "name"), [("", "choices"), ("generateContent", "candidates")])
def test_each_choice_is_an_epoch_and_the_usage_counts_once(path, name):
    (sample,) = synthetic().dataset
    reply = body(path, sample.target)
    cut = body(path, "No.", "length" if name == "choices" else "max_tokens")
    reply[name].insert(0, cut[name][0] | {"index": 1})
    model = recorded([wrapped(sample.id, reply)])
    log = run(synthetic(), model, epochs=2)
    assert [each.scores["outcome"].value for each in log.samples] == ["exact", "output_cut"]
    assert [each.scores["outcome"].metadata["tokens_seen"] for each in log.samples] == [READ, READ]
    usage = report()["runs"][0]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (READ, len(sample.target) // 5 + 1)
    assert "Pass --epochs 2" in failure(synthetic(), model)


def test_every_finish_reason_of_gemini_is_read_as_in_a_live_run(served):
    # After a malformed call of a tool, Inspect asks again and adds words of its own.
    left_out = ("FINISH_REASON_UNSPECIFIED", "MALFORMED_FUNCTION_CALL")
    reasons = [each for each in FinishReason.__members__ if each not in left_out]
    task = synthetic(per_bin=len(reasons))
    by_prefix = {sample.target[:10]: reason for sample, reason in zip(task.dataset, reasons, strict=True)}
    lines = []

    def answer(request):
        prefix = request.copy()[:10]
        reply = request.reply(request.copy()[:100], by_prefix[prefix])
        lines.append({"prefix": prefix, "response": reply.body})
        return reply

    live = served(task, answer, model="google/gemini-2.5-flash", max_retries=0, fail_on_error=False)
    (again,) = eval(task, recorded(lines), fail_on_error=False)
    assert values(again, "outcome") == values(live, "outcome")
    assert values(again, "ratio") == values(live, "ratio")
    assert {"blocked", "output_cut", "inexact"} <= set(values(live, "outcome").values())


@pytest.mark.parametrize("odd", [{"body": {"text": "The prompt is too long."}}, ["x"], 42, {"choices": [{}]}])
def test_one_odd_line_is_its_rows_error_and_one_that_names_no_row_is_left_out(odd, warnings):
    task = synthetic(per_bin=2)
    first, second = task.dataset
    lines = [{"id": first.id, "response": first.target}, {"id": second.id, "response": odd}, {"note": 1}]
    (log,) = eval(task, recorded(lines))
    assert values(log, "ratio") == {first.id: 1}
    assert "out.jsonl, row 2" in log.samples[1].error.message
    assert "out.jsonl, row 3" in warnings[0]


@pytest.mark.parametrize(("count", "seen"), [("6000", READ), (6000.0, READ), ("n/a", None), (None, None)])
def test_an_odd_count_or_status_does_not_cost_the_response(count, seen):
    (sample,) = synthetic().dataset
    reply = body("", sample.target) | {"usage": {"prompt_tokens": count}}
    log = run(synthetic(), recorded([{"id": sample.id, "response": {"status_code": "200", "body": reply}}]))
    outcome = log.samples[0].scores["outcome"]
    assert (outcome.value, outcome.metadata["tokens_seen"]) == ("exact", seen)
