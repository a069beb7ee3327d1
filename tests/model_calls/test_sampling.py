"""A sampling option reaches an OpenAI-compatible server, or the run is refused.

Inspect remembers a vLLM model's address for the life of the process, so each test has a name of its own.
"""

import pytest

from inspect_tasks import with_retry
from inspect_tasks.model_calls.seeds import derived_seed
from support.evals import quiz, synthetic

SENT_BY_INSPECT = {
    "temperature": 0.5,
    "top_p": 0.9,
    "seed": 7,
    "presence_penalty": 0.1,
    "frequency_penalty": 0.2,
}
TAKE_TOP_K = ["vllm/m", "sglang/m", "openai-api/stub/m", "together/a/b", "openrouter/a/b", "fireworks/m"]


@pytest.mark.parametrize("model", [*TAKE_TOP_K, "groq/m", "openai/gpt-4o"])
def test_each_option_that_the_log_shows_is_in_the_request(served, chat, model):
    options = SENT_BY_INSPECT | ({"top_k": 20} if model in TAKE_TOP_K else {})
    (sample,) = served(synthetic(), model=model, **options).samples
    expected = options | {"seed": derived_seed(options["seed"], sample.id, 1)}
    assert {name: chat.requests[-1].body.get(name) for name in options} == expected


def test_a_retry_sends_top_k_too_and_keeps_the_users_extra_body(served, chat):
    served(with_retry(quiz()), lambda _: "5", model="vllm/retried", top_k=20, extra_body={"min_p": 0.1})
    assert [(each.body["top_k"], each.body["min_p"]) for each in chat.requests] == [(20, 0.1)] * 3


@pytest.mark.parametrize(
    ("model", "option", "remedy"),
    [
        ("openai/gpt-4o", {"top_k": 20}, "--top-k cannot be sent to openai/gpt-4o"),
        ("groq/m", {"top_k": 20}, "--top-k cannot be sent"),
        ("openai-api/groq/m", {"top_k": 20}, "--top-k cannot be sent"),
        ("groq/m", {"logit_bias": {1: 2}}, "--logit-bias cannot be sent"),
        ("ollama/m", {"top_k": 20}, "set PARAMETER top_k in its Modelfile"),
        ("vllm/refused", {"best_of": 2}, "--best-of cannot be sent"),
    ],
)
def test_an_option_that_cannot_be_sent_is_refused_before_any_request(served, chat, model, option, remedy):
    log = served(synthetic(), model=model, **option)
    assert log.status == "error"
    assert remedy in log.error.message
    assert chat.requests == []
