"""The limit on output where the user set none."""

import re
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai import task_with
from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, modelapi
from inspect_ai.solver import generate

from inspect_tasks import with_retry
from inspect_tasks.solvers.mrcr.output_limit import default_limit
from support.chat import from_sagemaker, nested
from support.evals import metrics, quiz, report, run, synthetic, values

REASONING = 3000


def reasons(request):
    """Like Together and Groq, it stops at 2,048 tokens where a request has no limit."""
    limit = request.body.get("max_tokens") or request.body.get("max_completion_tokens") or 2048
    if limit < REASONING:
        return request.reply("", "length", completion_tokens=limit)
    return request.reply(request.copy(), completion_tokens=REASONING)


def limits_sent(chat):
    return [request.body["max_tokens"] for request in chat.requests]


@pytest.mark.parametrize(
    "model",
    [
        *("together/a/b", "groq/m", "openai-api/together/m", "fireworks/m", "openai-api/fireworks/m"),
        *("hf-inference-providers/a/b:together", "hf-inference-providers/a/b"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda task: task, with_retry], ids=["mrcr", "retry"])
def test_the_limit_leaves_room_to_reason(served, model, wrap, warnings):
    log = served(wrap(synthetic()), reasons, model=model)
    assert metrics(log, "ratio")["mean"] == 1
    assert report()["runs"][0]["settings"]["max_tokens"] == 16_000
    assert not warnings


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("groq/m", nested("`max_tokens` must be less than or equal to `8192`")),
        ("groq/m", nested("Request too large on tokens per minute (TPM): Limit 15000, Requested 22000", 413)),
        ("groq/m", nested("Please reduce the length of the messages or completion.")),
        ("sagemaker/m", from_sagemaker(nested("max_tokens must be at most 8192"))),
        ("together/a/b", nested("`inputs` tokens + `max_new_tokens` must be <= 16385. Given: 6000 `inputs`")),
    ],
)
def test_a_limit_that_the_server_refuses_is_halved(served, chat, model, refusal):
    log = served(synthetic(), lambda r: refusal if r.body["max_tokens"] > 8192 else reasons(r), model=model)
    assert metrics(log, "ratio")["mean"] == 1
    assert limits_sent(chat) == [16_000, 8000]
    assert report()["runs"][0]["settings"]["max_tokens"] == 8000


@pytest.mark.parametrize(("model", "outcome"), [("local", "exact"), ("claude-sonnet-4-5", "overflow")])
def test_claudes_limit_is_halved_for_another_model_behind_its_client(served, model, outcome):
    refusal = nested("'max_tokens' is too large. The context length is 16384, and you have 9000 input tokens")
    log = served(
        synthetic(), lambda r: refusal if r.body["max_tokens"] > 7000 else r.copy(), f"anthropic/{model}"
    )
    assert list(values(log, "outcome").values()) == [outcome]


@pytest.mark.parametrize(("option", "sent"), [(None, [16_000, 8000, 4000, 2000, 1000]), (16_000, [16_000])])
def test_a_prompt_overflows_only_if_it_leaves_no_room_for_a_needle_or_for_the_users_limit(
    served, chat, option, sent
):
    log = served(synthetic(), lambda _: nested("The prompt is too long."), model="groq/m", max_tokens=option)
    assert list(values(log, "outcome").values()) == ["overflow"]
    assert limits_sent(chat) == sent


def test_a_truncation_whose_cause_is_unknown_draws_one_warning_that_names_both(served, warnings):
    served(synthetic(), reasons)
    (reported,) = report()["runs"][0]["warnings"]
    assert reported["kind"] == "output_cut"
    for text in (*warnings, reported["message"]):
        assert "by its own output limit or by a full context window" in text
    assert len(warnings) == 1


def test_a_retry_around_another_task_keeps_that_tasks_limit(served, chat):
    served(with_retry(quiz()), lambda _: "4", model="together/a/b")
    assert chat.requests[0].body["max_tokens"] == 2048


@pytest.mark.parametrize("where", ["option", "solver"])
def test_the_users_limit_is_sent_and_what_it_cuts_is_graded(served, where):
    task = synthetic() if where == "option" else task_with(synthetic(), solver=generate(max_tokens=2048))
    served(task, reasons, model="together/a/b", max_tokens=2048 if where == "option" else None)
    (found,) = report()["runs"]
    assert (found["mean"], found["standings"]["graded"], found["settings"]["max_tokens"]) == (0, 1, 2048)


@modelapi("limited")
class Limited(ModelAPI):
    """Like Inspect's `hf`, it needs a limit, and gives no reason for an end."""

    def max_tokens(self):
        return 2048

    async def generate(self, input, tools, tool_choice, config):
        output = ModelOutput.from_content(self.model_name, "Let me think", stop_reason="unknown")
        output.usage = ModelUsage(input_tokens=9000, output_tokens=config.max_tokens)
        return output


@pytest.mark.parametrize(("option", "standing"), [(None, "doubtful"), (2048, "graded")])
def test_a_limit_that_the_api_needs_is_in_the_settings_and_what_it_cuts_is_doubtful(option, standing):
    run(synthetic(), "limited/m", max_tokens=option)
    (found,) = report()["runs"]
    assert found["settings"]["max_tokens"] == 2048
    assert found["standings"][standing] == 1


def test_each_provider_to_which_inspect_gives_2048_tokens_is_provided_for():
    """When this fails, Inspect has changed its defaults, and `output_limit.py` must follow."""
    files = (Path(inspect_ai.__file__).parent / "model/_providers").glob("*.py")
    limited = {file.stem for file in files if re.search("return DEFAULT_MAX_TOKENS", file.read_text("utf-8"))}
    assert len(limited) == 6
    assert {default_limit(f"{name}/m", 2048) for name in limited} == {16_000}
    assert default_limit("azureai/Mistral-Large", None) == 16_000
    assert default_limit("azureai/gpt-5", 2048) is None
