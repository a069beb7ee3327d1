"""A run's cost is what was paid, by one price list, or it is left out with the reason."""

import json
from pathlib import Path

import pytest

from support.chat import in_turn, nested
from support.commands import cli, given
from support.evals import command, only_log, report, synthetic
from support.serving import Reply

ROWS = given({"source": "synthetic", "needles": 2, "bins": "8k", "per_bin": 3})
KINDS = ("input", "output", "input_cache_read", "input_cache_write")


def priced_at(dollars):
    Path("prices.yaml").write_text(json.dumps({"openai/gpt-4o": dict.fromkeys(KINDS, dollars)}))
    return ["--model-cost-config", "prices.yaml"]


@pytest.mark.parametrize(("failures", "resumed_at"), [(1, None), (2, None), (1, 0.1), (1, 7)])
def test_a_resumed_run_has_the_users_prices_throughout_or_no_cost(chat, monkeypatch, failures, resumed_at):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    chat.behaviour = in_turn(*[nested("No such field.")] * failures)
    model = ["--model", "openai/gpt-4o", "--model-base-url", f"{chat.url}/v1", "-M", "responses_api=false"]
    cli("eval", "inspect_tasks/mrcr", *ROWS, *model, *priced_at(0.1))
    cli("eval-retry", only_log().location, *(priced_at(resumed_at) if resumed_at else []))
    (found,) = report()["runs"]
    if resumed_at != 7:
        tokens = found["usage"]["input_tokens"] + found["usage"]["output_tokens"]
        assert found["cost"] == pytest.approx(tokens * 0.1 / 1e6)
    else:
        assert found["cost"] is None
        assert "the same --model-cost-config" in found["why_no_cost"]


def test_another_packages_task_gets_no_price_for_a_model_that_inspect_does_not_know(chat):
    Path("other.py").write_text(
        "from inspect_ai.dataset import Sample\nfrom inspect_ai import Task, task\n"
        "@task\ndef other():\n    return Task([Sample('2+2?')])"
    )
    Path("prices.json").write_text(json.dumps({"openai-api/stub/m": dict.fromkeys(KINDS, 1)}))
    options = ["--model", "openai-api/stub/m", "--model-cost-config", "prices.json"]
    assert "'openai-api/stub/m' not found" in cli("eval", "other.py", *options, succeeds=False)


@pytest.mark.parametrize(("tier", "times"), [("flex", 0.5), ("priority", 2), ("auto", 1), ("scale", None)])
def test_a_service_tier_has_its_own_price(served, tier, times):
    served(synthetic(), model="openai/gpt-5.4", model_args={"responses_api": False}, log_dir="standard")
    served(synthetic(), model="openai/gpt-5.4", model_args={"responses_api": False, "service_tier": tier})
    (standard,), (found,) = report("standard")["runs"], report()["runs"]
    assert found["cost"] == (times and pytest.approx(times * standard["cost"]))
    assert ("no price is known for openai/gpt-5.4 in the tier" in command("report", "logs").stdout) == (
        not times
    )


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("openai/gpt-5.4", {"service_tier": "priority"}),
        ("openai/gpt-5.4", {"service_tier": "priority", "responses_api": False}),
        ("openai/gpt-4.1", {"service_tier": "priority"}),
        ("openai/gpt-4.1", {"service_tier": "priority", "responses_api": True}),
        ("groq/openai/gpt-oss-120b", {}),
    ],
)
def test_the_price_follows_the_tier_that_is_sent(served, chat, model, arguments):
    def answer(request):
        reply = request.reply(request.copy())
        counts = {"input_tokens": 6000, "output_tokens": 9, "total_tokens": 6009}
        details = {
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return Reply({"usage": counts | details} | reply.body)

    other = "default" if arguments else "flex"
    served(synthetic(), answer, model, model_args=arguments, extra_body={"service_tier": other})
    sent = chat.requests[-1].body.get("service_tier")
    served(
        synthetic(),
        answer,
        model,
        model_args=arguments | ({"service_tier": sent} if sent else {}),
        log_dir="one",
    )
    assert report()["runs"][0]["cost"] == report("one")["runs"][0]["cost"] > 0


@pytest.mark.parametrize("model", ["openai-api/openai/gpt-4o", "groq/openai/gpt-oss-120b"])
def test_batch_is_no_discount_on_a_provider_that_ignores_it(served, model):
    for batch in (None, True):
        served(synthetic(), model=model, batch=batch)
    live, batched = report()["runs"]
    assert batched["cost"] == live["cost"] > 0
    assert batched["cells"][0]["seconds"] > 0


def test_a_price_for_an_unknown_model_is_taken_whatever_the_tasks_file_is_called(chat):
    Path("quiz.py").write_text(
        "from inspect_tasks import with_retry\nfrom inspect_ai.dataset import Sample\n"
        "from inspect_ai import Task, task\nfrom inspect_ai.scorer import match\n"
        "@task\ndef again():\n    return with_retry(Task([Sample('2+2?', target='4')], scorer=match()))"
    )
    fields = dict.fromkeys(("input", "output", "input_cache_read", "input_cache_write"), 1)
    Path("prices.json").write_text(json.dumps({"openai-api/stub/m": fields}))
    cli("eval", "quiz.py", "--model", "openai-api/stub/m", "--model-cost-config", "prices.json")
    assert report()["runs"][0]["cost"] > 0
