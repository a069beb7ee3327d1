"""A perfect model behind a faulty server, over HTTP. The fault is never graded as the model's."""

import json
from pathlib import Path

import pytest
from inspect_ai import score
from inspect_ai.log import write_eval_log
from inspect_ai.model import ModelUsage, get_model

from inspect_tasks import with_retry
from inspect_tasks.model_calls.tokens import prompt_tokens, with_the_cached_tokens
from inspect_tasks.mrcr import mrcr
from inspect_tasks.scorers import lenient_ratio, openai_ratio, outcome, ratio
from support.evals import command, metrics, quiz, report, reward, run, synthetic, values
from support.rows import deepmind_record, openai_record, save
from support.serving import Reply

THOUGHTS = "There are four of them, and I must count from the start."
UNFINISHED = {
    "in the reasoning field": lambda r: ("", {"reasoning_content": THOUGHTS}),
    "behind an open tag": lambda r: (f"<think>{THOUGHTS}", None),
    "with no tag": lambda r: (THOUGHTS, None),
    "in the answer": lambda r: (r.copy()[:200], {"reasoning_content": THOUGHTS}),
}


def ending(where, finish, tokens):
    def answer(request):
        text, message = UNFINISHED[where](request)
        return request.reply(text, finish, message, completion_tokens=tokens)

    return answer


def findings(folder):
    (found,) = report(folder)["runs"]
    return found["standings"], found["warnings"], found["mean"]


@pytest.mark.parametrize(("limit", "tokens"), [(None, 4096), (3210, 3210)], ids=["server's", "user's"])
@pytest.mark.parametrize("where", UNFINISHED)
def test_a_reply_that_ends_at_the_limit_is_the_same_with_stop_as_with_length(served, where, limit, tokens):
    task = synthetic(per_bin=3)
    logs = [
        served(task, ending(where, finish, tokens), max_tokens=limit, log_dir=finish)
        for finish in ("stop", "length")
    ]
    assert findings("stop") == findings("length")
    assert findings("stop")[0]["graded" if limit else "doubtful"] == 3
    first, second = ([sample.scores["outcome"].explanation for sample in log.samples] for log in logs)
    assert first == second


@pytest.mark.parametrize(
    ("answer", "tokens"), [(lambda r: r.copy(1), 4096), (lambda r: r.copy(), 4096), (lambda r: "", 4011)]
)
def test_a_whole_reply_of_a_round_length_and_an_empty_one_of_another_are_the_models(served, answer, tokens):
    served(synthetic(), lambda r: r.reply(answer(r), completion_tokens=tokens))
    assert findings("logs")[1] == []


@pytest.mark.parametrize(("text", "kinds"), [("", ["output_cut"]), ("5", [])])
def test_a_retry_around_any_task_warns_of_such_a_limit(served, text, kinds):
    log = served(with_retry(quiz()), lambda r: r.reply(text, completion_tokens=4096))
    assert reward(log)["warnings"] == kinds


LEFT_IN = {
    "<|im_end|>": "{0}<|im_end|>",
    "</think>": "{0}</think>{0}",
    "<|eot_id|>": "{0}<|eot_id|>",
    "<end_of_turn>": "{0}<end_of_turn>\n",
    "</s>": "{0}</s>",
    "<\uff5cend\u2581of\u2581sentence\uff5c>": "{0}<\uff5cend\u2581of\u2581sentence\uff5c>",
    "</mm:think>": "Four of them.</mm:think>\n\n{0}",
    "<|channel|>": "<|channel|>final<|message|>{0}",
}


@pytest.mark.parametrize("token", LEFT_IN, ids=ascii)
def test_a_control_token_keeps_the_official_score_and_makes_the_row_doubtful(served, warnings, token):
    log = served(synthetic(per_bin=2), lambda request: LEFT_IN[token].format(request.copy()))
    for each in log.samples:
        official = openai_ratio(each.output.completion, each.target, each.target[:10])
        assert each.scores["ratio"].value == official < 1
    standings, (warning,), mean = findings("logs")
    assert (standings["doubtful"], warning["kind"], mean) == (2, "control_token", None)
    assert [token in text for text in (*warnings, warning["message"])] == [True, True]


def test_a_control_token_that_a_needle_holds_is_text(served, byte_tokens):
    rows = [openai_record(texts=["Old templates end with <|im_end|> or </s>.", "Others use </think> too."])]
    for shift in (0, 1):
        served(mrcr(save(rows, Path("rows.jsonl"))), lambda r, shift=shift: r.copy(shift), log_dir=str(shift))
        assert findings(str(shift))[0]["graded"] == 1


@pytest.mark.parametrize(("text", "standing"), [("Hm.</think>{}", "graded"), ("{}<|im_end|>", "doubtful")])
def test_on_deepminds_rows_only_a_token_that_the_grader_reads_counts(served, text, standing):
    row = deepmind_record()
    served(mrcr(save([row], Path("rows.csv"))), lambda _: text.format(row["answer"]))
    assert findings("logs")[0][standing] == 1


@pytest.mark.parametrize(
    ("arguments", "roles", "requests"),
    [
        ({}, False, 1),
        ({"mode": "resample"}, False, 1),
        ({"mode": "resample", "stop_early": False}, False, 3),
        ({}, True, 2),
    ],
    ids=["feedback", "resample", "every draw", "a second model"],
)
def test_a_retry_pays_for_no_attempt_that_would_meet_the_same_fault(served, chat, arguments, roles, requests):
    second = {"model_roles": {"retry": get_model("openai-api/stub/other", memoize=False)}} if roles else {}
    served(with_retry(synthetic(), **arguments), lambda request: f"{request.copy()}<|im_end|>", **second)
    assert len(chat.requests) == requests
    (found,) = report()["runs"]
    assert (found["mean"], found["at_least"], found["at_most"]) == (None, 0, 1)
    assert "control_token" in [warning["kind"] for warning in found["warnings"]]


def without_the_cached(share, in_the_total=False):
    def answer(request):
        tokens = round(request.chars / 4.9)
        cached = round(share * tokens)
        details = {"prompt_tokens_details": {"cached_tokens": cached}}
        reply = request.reply(request.copy(), prompt_tokens=tokens - cached, **details)
        reply.body["usage"]["total_tokens"] += cached if in_the_total else 0
        return reply

    return answer


@pytest.mark.parametrize(("share", "in_the_total"), [(0.99, False), (0.99, True), (0.4, True)])
@pytest.mark.parametrize("wrap", [lambda task: task, with_retry], ids=["mrcr", "retry"])
def test_cached_tokens_that_stand_beside_the_prompts_are_added(served, wrap, share, in_the_total):
    def among_them(request):
        cached = round(share * round(request.chars / 4.9))
        return request.reply(request.copy(), prompt_tokens_details={"cached_tokens": cached})

    task, model = wrap(synthetic(per_bin=2)), "openai-api/openai/gpt-4o"
    served(task, without_the_cached(share, in_the_total), model)
    served(task, among_them, model, log_dir="honest")
    (found,), (honest,) = report()["runs"], report("honest")["runs"]
    assert (found["mean"], found["warnings"]) == (1, [])
    assert (found["usage"], found["cost"]) == (honest["usage"], honest["cost"])


def test_a_log_that_holds_such_counts_has_a_right_cost_and_is_scored_again_rightly(served, monkeypatch):
    with monkeypatch.context() as as_before:
        as_before.setattr("inspect_tasks.model_calls.guard.with_the_cached_tokens", lambda usage: usage)
        log = served(synthetic(), without_the_cached(0.99), "openai-api/openai/gpt-4o")
    assert log.samples[0].output.usage.input_tokens < 0
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    write_eval_log(score(log, [ratio(), lenient_ratio(), outcome()], action="overwrite"))
    served(synthetic(), without_the_cached(0.99), "openai-api/openai/gpt-4o", log_dir="now")
    (found,) = report()["runs"]
    assert (found["mean"], found["cost"]) == (1, report("now")["runs"][0]["cost"])


def test_a_recorded_reply_gets_its_cached_tokens_too():
    task = synthetic()
    usage = {"prompt_tokens": 50, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 5500}}
    target = task.dataset[0].target
    file = save([{"prefix": target[:10], "response": target, "usage": usage}], Path("responses.jsonl"))
    log = run(task, get_model("mrcr-recorded/m", file=str(file), memoize=False))
    assert prompt_tokens(log.samples[0].output.usage) == 5550
    assert metrics(log, "ratio")["mean"] == 1


def test_reasoning_that_only_the_total_counts_is_not_taken_for_cached_tokens():
    usage = ModelUsage(
        input_tokens=9, input_tokens_cache_read=64, output_tokens=1, reasoning_tokens=64, total_tokens=138
    )
    assert with_the_cached_tokens(usage) == usage


@pytest.mark.parametrize("filler", ["keepalive", "keep-alive", "heartbeat"])
def test_a_filler_chunk_names_no_model(served, filler):
    def answer(request):
        delta = {"index": 0, "delta": {"role": "assistant", "content": ""}}
        chunk = {
            "id": "0",
            "object": "chat.completion.chunk",
            "created": 0,
            "model": filler,
            "choices": [delta],
        }
        stream = request.streamed(request.reply(request.copy()))
        return Reply(f"data: {json.dumps(chunk)}\n\n".encode() + stream.body, headers=stream.headers)

    log = served(synthetic(), answer, model_args={"stream": True})
    assert list(values(log, "outcome").values()) == ["exact"]
    assert report()["runs"][0]["answered_by"] == []
    assert filler not in command("report", "logs").stdout
