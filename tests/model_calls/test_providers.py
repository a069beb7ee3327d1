"""Each provider is known by one parser, and each refusal is known through each of Inspect's clients."""

import json
from random import Random

import pytest

from inspect_tasks.model_calls.providers import route_of
from support.chat import from_sagemaker, nested
from support.evals import synthetic
from support.serving import Reply
from support.sizes import scaled
from support.wordings import OTHER, TOO_LONG


@pytest.mark.parametrize(
    ("model", "parts"),
    [
        ("groq/openai/gpt-oss-120b", "groq groq openai/gpt-oss-120b"),
        ("openai-api/groq/m", "openai-api groq m"),
        ("openai-api/mine/a/b", "openai-api openai-api a/b"),
        ("anthropic/bedrock/claude", "anthropic bedrock claude"),
        ("openrouter/azure/m", "openrouter openrouter azure/m"),
        ("openai/azure", "openai openai azure"),
        ("new/m", "new new m"),
    ],
)
def test_a_name_gives_the_client_the_service_and_the_model(model, parts):
    client, service, name = route_of(model)
    assert [client.name, service.name, name] == parts.split()


def in_a_stream(words):
    """An error after the status 200, to which Inspect's client for Anthropic gives the status 500."""
    event = json.dumps({"type": "error", "error": {"type": "internal_error", "message": words}})
    return Reply(f"event: error\ndata: {event}\n\n".encode(), headers={"Content-Type": "text/event-stream"})


CLIENTS = {
    "openai-api": ("openai-api/stub/m", nested, {}),
    "responses": ("openai/gpt-5", nested, {}),
    "together": ("together/a/b", nested, {}),
    "hugging face": ("hf-inference-providers/a/b", nested, {}),
    "groq": ("groq/m", nested, {}),
    "mistral": ("mistral/m", nested, {}),
    "anthropic": ("anthropic/local", nested, {}),
    "anthropic, as a 500": ("anthropic/local", lambda words: nested(words, 500), {}),
    "anthropic, in a stream": ("anthropic/local", in_a_stream, {"streaming": True}),
    "sagemaker": ("sagemaker/m", lambda words: from_sagemaker(nested(words)), {}),
    "sagemaker, as the container's own 424": ("sagemaker/m", lambda w: from_sagemaker(nested(w, 424)), {}),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_wordings_of_an_overflow_and_no_others_are_one_through_every_client(served, no_waits, client):
    model, as_reply, arguments = CLIENTS[client]
    too_long = TOO_LONG.strip().splitlines()
    if client != "openai-api":
        too_long = Random(client).sample(too_long, scaled(len(too_long)))
    wordings = [*too_long, *OTHER.strip().splitlines()[::5], "Context size has been exceeded."]
    if client not in ("anthropic, as a 500", "anthropic, in a stream"):
        # llama.cpp says this, with a 500, of requests that each fit.
        wordings.pop()
    task = synthetic(needles=2, per_bin=len(wordings))
    by_prefix = {sample.target[:10]: words for sample, words in zip(task.dataset, wordings, strict=True)}

    def refuse(request):
        sent = json.dumps(request.body)
        return as_reply(next((words for prefix, words in by_prefix.items() if prefix in sent), "No."))

    log = served(
        task, refuse, model, model_args=arguments, max_tokens=999, max_retries=0, fail_on_error=False
    )
    found = [words for words, sample in zip(wordings, log.samples, strict=True) if not sample.error]
    assert found == too_long
    assert {sample.scores["outcome"].value for sample in log.samples if not sample.error} == {"overflow"}
