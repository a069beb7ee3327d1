"""Every known refusal of a long prompt, over HTTP and through the providers' real clients."""

import math

import pytest
from inspect_ai import eval_retry
from inspect_ai.solver import chain_of_thought, generate
from tenacity import wait_none

from inspect_tasks import with_retry
from inspect_tasks.solvers.mrcr import conversation
from support.evals import metrics, quiz, reward, synthetic, values
from support.serving import Reply


def nested(message, status=400, **fields):
    return Reply(
        {"error": {"message": message, "type": "invalid_request_error", "code": status} | fields}, status
    )


def flat(message):
    return Reply({"object": "error", "message": message, "code": 400}, 400)


REFUSALS = {
    "openai": nested("Too much input.", code="context_length_exceeded"),
    "vllm": nested("This model's maximum context length is 9 tokens."),
    "openrouter": nested("Provider returned error", metadata={"raw": '{"m": "maximum context length is 9"}'}),
    "vllm 2": nested("However, the model's context length is only 9 tokens."),
    "vllm 3": nested("The prompt is longer than the maximum model length of 9."),
    "vllm 4": nested("max_tokens=99 cannot be greater than max_model_len=9."),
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
PROVIDERS = {
    "openai-api/stub/m": "/v1",
    "openai/gpt-4o": "/v1",
    "openai/gpt-5": "/v1",
    "openrouter/a/b": "/v1",
    "ollama/m": "/v1",
    "together/a/b": "/v1",
    "anthropic/claude-sonnet-4-5": "",
    "google/gemini-2.5-flash": "",
    "groq/m": "",
}
QUOTA = "Request too large for m on tokens per min (TPM): Limit 9, Requested 99."


def refusing_long(reply):
    return lambda request: reply if request.chars > 100_000 else request.copy()


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr("inspect_ai.model.ModelAPI.retry_wait", lambda self: wait_none())
    return {"model_args": {"max_retries": 0}}


@pytest.mark.parametrize("model", PROVIDERS)
def test_every_refusal_is_an_overflow_through_every_provider(served, model, monkeypatch):
    # Short rows go by reference here, as long ones do.
    monkeypatch.setattr(conversation, "LOGGED_CHARS", 100)
    task = synthetic(per_bin=len(REFUSALS))
    replies = {
        sample.target[:10]: reply for sample, reply in zip(task.dataset, REFUSALS.values(), strict=True)
    }

    def refuse(request):
        # Inspect first tries out some models with a prompt of its own.
        body = str(request.body)
        return next((reply for prefix, reply in replies.items() if prefix in body), nested("No."))

    log = served(task, refuse, model=model, path=PROVIDERS[model])
    found = [
        sample.error.message[-300:] if sample.error else sample.scores["outcome"].value
        for sample in log.samples
    ]
    assert dict(zip(REFUSALS, found, strict=True)) == dict.fromkeys(REFUSALS, "overflow")
    assert all(math.isnan(value) for value in values(log, "ratio").values())


@pytest.mark.parametrize(
    "options", [{}, {"solver": [chain_of_thought(), generate()]}], ids=["own", "--solver"]
)
def test_an_overflowed_bin_has_no_number_and_the_run_goes_on(served, warnings, options):
    def answer(request):
        return REFUSALS["tgi"] if request.chars > 100_000 else "No."

    log = served(synthetic("8k,64k", per_bin=2), answer, **options)
    assert metrics(log, "ratio") == {"mean": 0, "stderr": 0, "4k-8k": 0, "scored": 2}
    assert metrics(log, "outcome")["overflow"] == 0.5
    assert ["max_context" in warning for warning in warnings] == [True]


def test_overflows_count_as_zero_on_request(served):
    log = served(synthetic("8k,64k", on_overflow="zero"), refusing_long(REFUSALS["vllm"]))
    assert metrics(log, "ratio") == {"mean": 0.5, "stderr": 0.5, "4k-8k": 1, "32k-64k": 0, "scored": 2}
    assert metrics(log, "lenient_ratio")["mean"] == 0.5


def test_a_bin_with_rows_missing_says_so(served):
    log = served(synthetic("32k", per_bin=6), refusing_long(REFUSALS["vllm"]))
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


@pytest.mark.parametrize(("model", "status"), [("openai-api/stub/m", 429), ("groq/m", 413)])
def test_a_request_over_the_quota_fails_at_once_and_alone(served, chat, model, status):
    reply = nested(QUOTA, status)
    options = {"model": model, "path": PROVIDERS[model], "model_args": {"max_retries": 0}}
    log = served(synthetic("8k,64k"), refusing_long(reply), **options)
    assert (log.status, len(chat.requests)) == ("success", 2)
    assert values(log, "ratio") == {"4n-0000": 1}
    assert "larger than the account's per-minute quota" in log.samples[1].error.message


def test_a_rate_limit_is_waited_out(served, no_waits):
    replies = iter([nested("Rate limit reached.", 429)] * 7)
    log = served(synthetic(), lambda request: next(replies, None) or request.copy(), **no_waits)
    assert metrics(log, "ratio")["mean"] == 1


@pytest.mark.parametrize("status", [400, 500])
def test_a_few_failures_cost_their_samples_and_eval_retry_reruns_just_those(served, chat, no_waits, status):
    task = synthetic(per_bin=5)
    bad = task.dataset[2].target

    log = served(task, lambda r: nested("Oops.", status) if r.copy() == bad else r.copy(), **no_waits)
    assert (log.status, log.results.completed_samples, metrics(log, "ratio")["lacks@8k"]) == ("success", 4, 1)
    chat.behaviour, chat.requests = lambda request: request.copy(), []
    (again,) = eval_retry(log.location, model_args={"api_key": "none"})
    assert [request.copy() for request in chat.requests] == [bad]
    assert metrics(again, "ratio") == {"mean": 1, "stderr": 0, "4k-8k": 1, "scored": 5}


def test_a_wrong_key_stops_the_run_early(served, chat):
    log = served(synthetic(per_bin=100), lambda _: nested("Incorrect API key.", 401), max_connections=2)
    assert log.status == "error"
    assert len(chat.requests) < 15


@pytest.mark.parametrize("name", ["openai", "vllm", "tgi"])
def test_retry_knows_an_overflow_around_any_base(served, name):
    log = served(with_retry(quiz()), lambda r: REFUSALS[name] if len(r.messages) > 1 else "5")
    assert (reward(log)["stop"], reward(log)["attempts_used"], log.samples[0].output.completion) == (
        "overflow",
        1,
        "5",
    )
    log = served(with_retry(quiz()), lambda _: REFUSALS[name])
    assert (reward(log)["stop"], reward(log)["reward"]) == ("overflow", 0)


def test_inspect_alone_still_misses_these_refusals(served):
    """When this fails, Inspect has learnt them, and `refusals.py` may shrink."""
    assert served(quiz(), lambda _: REFUSALS["tgi"]).status == "error"
