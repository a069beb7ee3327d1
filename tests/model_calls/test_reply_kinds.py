"""What servers send in place of an answer, over HTTP and through the providers' real clients."""

import json
import re

import pytest
from google.genai.types import FinishReason
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai import eval
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    BatchConfig,
    ModelCost,
    ModelInfo,
    ModelOutput,
    ModelUsage,
    get_model,
    set_model_info,
)
from inspect_ai.scorer import includes
from inspect_ai.solver import chain_of_thought, generate, solver

from inspect_tasks import with_retry
from inspect_tasks.model_calls.reply_kinds import as_output, classify
from inspect_tasks.solvers.mrcr import set_up
from support.chat import GeminiBatches, in_turn, nested
from support.evals import metrics, quiz, reward, synthetic, values
from support.serving import Reply
from support.shared import shared


def flat(message):
    return Reply({"object": "error", "message": message, "code": 400}, 400)


REFUSALS = {
    "openai": nested("Too much input.", code="context_length_exceeded"),
    "vllm": nested("This model's maximum context length is 9 tokens."),
    "openrouter": nested("Provider returned error", metadata={"raw": '{"m": "maximum context length is 9"}'}),
    "vllm 2": nested("However, the model's context length is only 9 tokens."),
    "vllm 3": nested("The prompt is longer than the maximum model length of 9."),
    "sglang": flat("The input (99 tokens) is longer than the model's context length (9 tokens)."),
    "sglang 2": flat("Requested token count exceeds the limit of 9 tokens."),
    "sglang 3": flat("Input length (99 tokens) exceeds the maximum allowed length (9 tokens)."),
    "llama.cpp": nested("No room.", type="exceed_context_size_error"),
    "llama.cpp 2": nested("the request exceeds the available context size"),
    "tgi": Reply({"error": "`inputs` must have less than 9 tokens.", "error_type": "validation"}, 422),
    "together": nested("`inputs` tokens + `max_new_tokens` must be <= 9."),
    "lm studio": Reply({"error": "The number of tokens to keep is greater than the context length"}, 400),
    "lm studio 2": Reply({"error": "Trying to keep the first 99 tokens when context overflows"}, 400),
    "anthropic": nested("prompt is too long: 99 tokens > 9 maximum"),
    "anthropic 2": nested("input length and `max_tokens` exceed context limit: 99 + 1 > 9"),
    "gemini": nested("The count (99) exceeds the maximum number of tokens allowed (9).", status=400),
    "groq": nested("Please reduce the length of the messages or completion."),
}
PROVIDERS = [
    "openai-api/stub/m",
    "openai/gpt-4o",
    "openai/gpt-5",
    "openrouter/a/b",
    "ollama/m",
    "together/a/b",
    "anthropic/claude-sonnet-4-5",
    "google/gemini-2.5-flash",
    "groq/m",
]
STUB = PROVIDERS[0]


def refusing_long(reply):
    return lambda request: reply if request.chars > 100_000 else request.copy()


@pytest.mark.parametrize("model", PROVIDERS)
def test_every_refusal_is_an_overflow_through_every_provider(served, model, monkeypatch):
    # Short rows go by reference here, as long ones do.
    monkeypatch.setattr(set_up, "LOGGED_CHARS", 100)
    task = synthetic(per_bin=len(REFUSALS))
    replies = {
        sample.target[:10]: reply for sample, reply in zip(task.dataset, REFUSALS.values(), strict=True)
    }

    def refuse(request):
        # Inspect first tries out some models with a prompt of its own.
        body = str(request.body)
        return next((reply for prefix, reply in replies.items() if prefix in body), nested("No."))

    log = served(task, refuse, model=model)
    found = [
        sample.error.message[-300:] if sample.error else sample.scores["outcome"].value
        for sample in log.samples
    ]
    assert dict(zip(REFUSALS, found, strict=True)) == dict.fromkeys(REFUSALS, "overflow")
    assert set(values(log, "ratio").values()) == {0}


@pytest.mark.parametrize(
    "options", [{}, {"solver": [chain_of_thought(), generate()]}], ids=["own", "--solver"]
)
def test_under_unscored_an_overflowed_bin_has_no_number_and_the_run_goes_on(served, warnings, options):
    def answer(request):
        return REFUSALS["tgi"] if request.chars > 100_000 else "No."

    log = served(synthetic("8k,64k", per_bin=2, on_overflow="unscored"), answer, **options)
    assert metrics(log, "ratio") == {"mean": 0, "stderr": 0, "4k-8k": 0, "scored": 2}
    assert metrics(log, "outcome")["overflow"] == 0.5
    assert ["max_context" in warning for warning in warnings] == [True]


def test_overflows_count_as_zero(served):
    log = served(synthetic("8k,64k"), refusing_long(REFUSALS["vllm"]))
    assert metrics(log, "ratio") == {"mean": 0.5, "stderr": 0.5, "4k-8k": 1, "32k-64k": 0, "scored": 2}
    assert metrics(log, "lenient_ratio")["mean"] == 0.5


def test_a_bin_with_rows_missing_says_so(served):
    log = served(synthetic("32k", per_bin=6, on_overflow="unscored"), refusing_long(REFUSALS["vllm"]))
    lost = list(values(log, "outcome").values()).count("overflow")
    assert 0 < lost < 6
    assert metrics(log, "ratio") == {
        "mean": 1,
        "stderr": 0,
        "16k-32k": 1,
        "scored": 6 - lost,
        "lacks@32k": lost,
    }


def test_a_phrase_in_the_echoed_prompt_is_no_overflow(served):
    reply = Reply({"error": {"message": "Unknown field.", "input": "the prompt is too long"}}, 400)
    assert served(synthetic(), lambda _: reply).samples[0].error


@pytest.mark.parametrize("name", ["openai", "vllm", "tgi"])
def test_retry_knows_an_overflow_around_any_base(served, name):
    log = served(with_retry(quiz()), lambda r: REFUSALS[name] if len(r.messages) > 1 else "5")
    assert reward(log)["stop"] == "overflow"
    assert reward(log)["attempts_used"] == 1
    assert log.samples[0].output.completion == "5"
    log = served(with_retry(quiz()), lambda _: REFUSALS[name])
    assert reward(log)["stop"] == "overflow"
    assert reward(log)["reward"] == 0


def test_inspect_alone_still_misses_these_refusals(served):
    """When this fails, Inspect has learnt them, and `verdicts.py` may shrink."""
    assert served(quiz(), lambda _: REFUSALS["tgi"]).status == "error"


def ended(finish, share=0.5):
    return lambda r: r.reply(r.copy()[: int(len(r.copy()) * share)], finish)


def outcomes_of_both_tasks(served, model, cases, stream):
    """For each case, a reply that comes first, what MRCR and retry make of it: a verdict, or `again`."""
    tasks = synthetic(per_bin=len(cases)), with_retry(quiz(dataset=questions(len(cases)), scorer=includes()))
    found = []
    for task in tasks:
        keys = [sample.target[:10] if task is tasks[0] else sample.input for sample in task.dataset]
        # An SDK makes up to three requests for each of Inspect's tries.
        replies = {
            key: in_turn(*[reply] * (4 if model.startswith(("openai", "anthr")) else 1))
            for key, reply in zip(keys, cases, strict=True)
        }

        def answer(request, replies=replies):
            body = json.dumps(request.body)
            return next((own for key, own in replies.items() if key in body), lambda _: nested("No."))(
                request
            )

        named = (
            "streaming"
            if model.startswith(("openai/", "anthropic", "google", "bedrock", "groq"))
            else "stream"
        )
        log = served(
            task, answer, model=model, model_args={named: stream}, fail_on_error=False, max_tokens=999
        )
        found.append([result(sample) for sample in log.samples])
    assert found[0] == found[1]
    return found[0]


def questions(count):
    return [
        Sample(f"Question {n:03}.", target=["OK", "4096", "too", "prompt", "O"], id=n) for n in range(count)
    ]


def result(sample):
    if sample.error:
        print(sample.error.traceback[-700:])
        return "failure"
    text = sample.output.completion
    if "retry_reward" in sample.scores:
        score = sample.scores["retry_reward"]
        assert score.value["attempts_used"] == 1
        assert score.value["reward"] == bool(text)
        found = score.metadata["stop"]
        models_answer = "OK"
    else:
        found = sample.scores["outcome"].value
        assert sample.scores["ratio"].value == (found == "exact")
        models_answer = sample.target
    # A block keeps what the model had written, and never the server's words.
    assert models_answer.startswith(text)
    assert sample.messages[-1].text == text
    assert found != "overflow" or text == ""
    return "again" if found in ("exact", "accepted") else found


SGLANG = (
    "Requested token count exceeds the model's maximum context length of 4096 tokens. You requested "
    "{prompt} tokens from the input messages and {completion} tokens for the completion."
)
KINDS = {
    STUB: [
        (
            nested("This model's maximum context length is 4096 tokens.", code="context_length_exceeded"),
            "overflow",
        ),
        (Reply(b"<html>413 Request Entity Too Large</html>", 413), "failure"),
        (Reply(b"http: request body too large", 400), "failure"),
        (nested("Failed to buffer the request body: length limit exceeded"), "failure"),
        (
            nested("CUDA out of memory. Tried to allocate 2 GiB, which is too large for this input."),
            "failure",
        ),
        (nested("Not enough memory: the prompt is too long to fit on the GPU."), "failure"),
        (flat(SGLANG.format(prompt=9, completion=5000)), "failure"),
        (flat(SGLANG.format(prompt=4000, completion=999)), "overflow"),
        (Reply({"error": "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)"}, 400), "overflow"),
        (Reply({"error": "n_keep: 5000>= n_ctx: 4096"}, 400), "overflow"),
        (Reply({"error": {"code": 400, "message": "The prompt is too long."}}), "overflow"),
        (ended("model_context_window_exceeded", 0), "overflow"),
        (ended("content_filter"), "blocked"),
        (nested('m requires moderation. Your input was flagged for "harassment".', 403), "blocked"),
        (ended("sensitive"), "blocked"),
        (nested("Your prompt was flagged.", code="invalid_prompt"), "blocked"),
        (nested("Input data may contain inappropriate content.", code="data_inspection_failed"), "blocked"),
        (ended("abort"), "again"),
        (ended("error", 0), "again"),
        (ended("insufficient_system_resource"), "again"),
        (Reply({"error": {"code": 429, "message": "Too many tokens."}}), "again"),
        (nested("Context size has been exceeded.", 500), "again"),
        (nested("No credit.", 429, code="insufficient_quota"), "failure"),
        (nested("Request too large for m on tokens per min (TPM).", 429), "failure"),
        (nested("max_tokens is too large: 99. This model supports at most 9 completion tokens."), "failure"),
        (nested("Conversation roles must alternate user/assistant/user"), "failure"),
    ],
    "openrouter/a/b": [
        (Reply({"error": {"code": code, "message": "Upstream."}}), "again") for code in (429, 503)
    ],
    "together/a/b": [(nested("`max_new_tokens` must be strictly positive"), "failure")],
    "openai/gpt-5": [(ended("cancelled"), "again"), (ended("incomplete"), "again")],
    "anthropic/claude-sonnet-4-5": [
        (ended("refusal"), "blocked"),
        (ended("model_context_window_exceeded", 0), "overflow"),
        (nested("Overloaded", 529, type="overloaded_error"), "again"),
    ],
    "google/gemini-2.5-flash": [
        (ended("recitation"), "blocked"),
        (Reply({"promptFeedback": {"blockReason": "OTHER"}}), "blocked"),
        (ended("other"), "again"),
        (ended("model_armor"), "blocked"),
        (ended("escalation"), "blocked"),
        (ended("malformed_response"), "again"),
        (ended("pup_limited_disabled"), "failure"),
        (nested("Quota exceeded for metric: x/input_token_count, limit: 250000", 429), "again"),
        (nested("Quota exceeded for metric: x/input_token_count, limit: 0", 429), "failure"),
    ],
}


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("model", KINDS)
def test_each_kind_of_reply_gets_its_verdict_in_both_tasks(served, no_waits, model, stream):
    replies, expected = zip(*KINDS[model], strict=True)
    assert outcomes_of_both_tasks(served, model, replies, stream) == list(expected)


def verdict_of(record):
    meaning = re.match(
        r"overflow|blocked|a rate limit|quota.*else|failure$|failure.*fits alone|", record["means"]
    )[0]
    return meaning if meaning in ("overflow", "blocked") else "again" if meaning else "failure"


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_real_servers_replies_get_their_verdicts_in_both_tasks(served, no_waits, stream, monkeypatch):
    monkeypatch.setattr("aiobotocore.endpoint.AioEndpoint._needs_retry", no_retry)
    records = json.loads(shared("server_replies.json").read_bytes())
    for model in dict.fromkeys(record["model"] for record in records):
        own = [record for record in records if record["model"] == model]
        common = {"id": "1", "model": "m", "created": 0, "object": "chat.completion"}
        throttled = {"x-amzn-ErrorType": "ThrottlingException"}
        replies = [Reply(common | r["body"], r["status"], throttled) for r in own]
        # Bedrock streams in a binary framing, but refuses a request before that begins.
        found = outcomes_of_both_tasks(served, model, replies, stream and not model.startswith("bedrock"))
        assert dict(zip([r["server"] for r in own], found, strict=True)) == {
            r["server"]: verdict_of(r) for r in own
        }


async def no_retry(*_):
    return False


@pytest.mark.parametrize(
    "model",
    [
        STUB,
        "openai/gpt-4o",
        "openai/gpt-5",
        "groq/m",
        "anthropic/claude-sonnet-4-5",
        "google/gemini-2.5-flash",
    ],
)
def test_half_of_a_stream_is_never_graded(served, no_waits, model):
    def half(request):
        return request.broken_off(request.copy()[:200])

    assert outcomes_of_both_tasks(served, model, [half], stream=True) == ["again"]


GEMINI_FINISHES = {
    "answer": "STOP MAX_TOKENS CONTINUATION MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS",
    "blocked": "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION MODEL_ARMOR",
    "failure": "OTHER MALFORMED_RESPONSE MISSING_THOUGHT_SIGNATURE PUP_LIMITED_DISABLED",
}


def test_the_finish_reasons_of_geminis_sdk_get_their_verdicts(served):
    expected = {reason: kind for kind, reasons in GEMINI_FINISHES.items() for reason in reasons.split()}
    assert expected.keys() <= FinishReason.__members__.keys()
    task = synthetic(per_bin=len(expected))
    reasons = {sample.target[:10]: reason for sample, reason in zip(task.dataset, expected, strict=True)}

    def answer(request):
        return request.reply("Some text.", reasons[request.copy()[:10]])

    log = served(task, answer, model="google/gemini-2.5-flash", max_retries=0, fail_on_error=False)
    found = {}
    for sample, reason in zip(log.samples, expected, strict=True):
        if sample.error:
            found[reason] = "failure"
        else:
            found[reason] = "blocked" if sample.scores["outcome"].value == "blocked" else "answer"
    assert found == expected


@pytest.mark.parametrize(
    ("code", "words", "expected"),
    [
        (
            3,
            "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).",
            "overflow",
        ),
        (7, "The input token count exceeds what this caller may send.", "failure"),
        (13, "Internal error encountered.", "failure"),
    ],
)
def test_a_failed_line_of_a_gemini_batch_gets_its_verdict(code, words, expected):
    with GeminiBatches({"code": code, "message": words}) as server:
        model = get_model("google/gemini-2.5-flash", base_url=server.url, api_key="none")
        (log,) = eval(synthetic(), model, batch=BatchConfig(size=1, tick=0.05))
    (sample,) = log.samples
    assert result(sample) == expected
    assert words in (sample.error.message if sample.error else sample.scores["outcome"].explanation)


def test_a_stream_that_ends_with_no_reason_is_no_answer(served, no_waits):
    log = served(synthetic(), in_turn(ended(None)), model_args={"stream": True})
    assert metrics(log, "ratio")["mean"] == 1
    assert len(no_waits) == 1


@pytest.mark.parametrize("model", [STUB, "anthropic/claude-sonnet-4-5"])
@pytest.mark.parametrize("usage", [{}, {"prompt_tokens": None}])
def test_a_real_answer_that_fills_the_window_is_graded_with_or_without_its_prefix(
    served, warnings, model, usage
):
    usage = usage if model == STUB else {}
    log = served(
        synthetic(), lambda r: r.reply("Let me see", "model_context_window_exceeded", **usage), model=model
    )
    assert metrics(log, "ratio")["scored"] == 1
    assert metrics(log, "outcome")["output_cut"] == 1
    assert [("larger window" in warning, "--max-tokens" in warning) for warning in warnings] == [
        (True, False)
    ]


def test_a_block_counts_as_zero_on_request(served):
    log = served(synthetic(on_overflow="zero"), ended("content_filter", 0.9))
    assert metrics(log, "ratio")["mean"] == 0
    assert metrics(log, "outcome")["blocked"] == 1


def test_a_block_after_the_first_attempt_leaves_that_one_final(served):
    log = served(with_retry(quiz()), in_turn("5", lambda r: r.reply("4", "content_filter")))
    assert reward(log)["stop"] == "blocked"
    assert reward(log)["attempts_used"] == 1
    assert log.samples[0].output.completion == "5"


@pytest.mark.parametrize("code", ["context_length_exceeded", None])
def test_retry_never_grades_the_words_of_a_model_that_the_solver_made(served, chat, code):
    @solver
    def own_model():
        async def solve(state, generate):
            state.output = await get_model("openai-api/stub/other", memoize=False).generate(state.messages)
            state.messages.append(state.output.message)
            return state

        return solve

    task = with_retry(quiz(dataset=questions(1), scorer=includes(), solver=own_model()))
    log = served(task, lambda _: nested("The maximum context length is 4096 tokens.", code=code))
    assert reward(log)["stop"] == "overflow"
    assert reward(log)["reward"] == 0
    assert not any("4096" in message.text for message in log.samples[0].messages)


@pytest.mark.parametrize("where", ["mrcr", "base"])
def test_an_overflow_under_a_cost_limit_is_free_and_no_error(served, where):
    prices = ModelCost(input=1, output=1, input_cache_write=1, input_cache_read=1)
    set_model_info("openai-api/stub/priced", ModelInfo(cost=prices))
    task, limit = (
        (synthetic(), {"cost_limit": 1}) if where == "mrcr" else (with_retry(quiz(cost_limit=1)), {})
    )
    (sample,) = served(task, lambda _: REFUSALS["tgi"], model="openai-api/stub/priced", **limit).samples
    assert result(sample) == "overflow"
    assert sum(usage.total_cost or 0 for usage in sample.model_usage.values()) == 0


class ServerError(Exception):
    def __init__(self, body, status_code):
        self.body, self.status_code = body, status_code


@given(
    text=st.text(min_size=1) | st.sampled_from([json.dumps(reply.body) for reply in REFUSALS.values()]),
    status=st.sampled_from([None, 200, 400, 403, 413, 429, 500, 503]),
    shape=st.sampled_from(
        ["raised", "in a choice", "beside the choices", "converted", "filtered", "ended", "field"]
    ),
    finish=st.sampled_from(["error", "abort", "content_filter", "network_error", "something new"]),
)
def test_no_error_text_is_ever_graded(text, status, shape, finish):
    error, choice = {"message": text, "code": status}, {"finish_reason": "stop"}
    counted = ModelOutput.from_content("m", text).model_copy(update={"usage": ModelUsage(output_tokens=5)})
    got, response = {
        "raised": (ServerError({"error": error}, status), None),
        "in a choice": (counted, {"choices": [choice | {"error": error}]}),
        "beside the choices": (counted, {"choices": [choice], "error": error}),
        "converted": (ModelOutput.from_content("m", text, "model_length"), error),
        "filtered": (ModelOutput.from_content("m", text, "content_filter"), error),
        "ended": (counted, {"choices": [{"finish_reason": finish}]}),
        "field": (counted.model_copy(update={"error": text}), None),
    }[shape]
    verdict = classify(got, response)
    assert verdict.kind != "answer"
    if verdict.kind != "failure":
        shown = as_output(verdict, "m", None if shape == "raised" else got, response)
        is_the_models = shape == "ended"
        assert shown.completion == shown.message.text == (text if is_the_models else "")
        assert classify(shown).kind == verdict.kind


@given(
    text=st.text() | st.sampled_from([json.dumps(reply.body) for reply in REFUSALS.values()]),
    finish=st.sampled_from(["stop", "length", "eos_token", "tool_calls", "end_turn", "repetition", None]),
)
def test_what_the_model_wrote_is_graded_whatever_it_says(text, finish):
    output = ModelOutput.from_content("m", text, "unknown")
    assert classify(output, {"choices": [{"finish_reason": finish}]}).kind == "answer"


@pytest.mark.parametrize("model", ["openai-api/stub/m", "anthropic/local"])
@pytest.mark.parametrize(
    "words",
    [
        "Prompt too long: 5152 tokens exceeds max_seq_len 2048 (leave room for output tokens)",
        "'max_tokens' is too large: 32000. This model's maximum context length is 2048 tokens and your "
        "request has 5152 input tokens",
    ],
)
def test_a_count_above_the_window_is_an_overflow_though_the_error_mentions_output(served, model, words):
    log = served(synthetic(), lambda _: nested(words), model=model)
    assert log.samples[0].scores["outcome"].value == "overflow"
