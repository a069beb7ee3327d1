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
from support.evals import metrics, quiz, report, run, synthetic

REASONING = 3000


def reasons(request):
    limit = request.body.get("max_tokens") or request.body.get("max_completion_tokens")
    if limit and limit < REASONING:
        return request.reply("", "length", completion_tokens=limit)
    return request.reply(request.copy(), completion_tokens=REASONING)


@pytest.mark.parametrize("model", ["together/a/b", "groq/m"])
@pytest.mark.parametrize("wrap", [lambda task: task, with_retry], ids=["mrcr", "retry"])
def test_no_limit_is_sent_so_a_model_can_reason(served, chat, model, wrap):
    log = served(wrap(synthetic()), reasons, model=model)
    assert metrics(log, "ratio")["mean"] == 1
    assert not [name for name in chat.requests[0].body if name.startswith("max_")]
    assert "max_tokens" not in report()["runs"][0]["settings"]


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
    assert {name: default_limit(f"{name}/m", 2048) for name in limited} == {
        **dict.fromkeys(["azureai", "groq", "sagemaker", "together"]),
        "hf": 16_000,
        "cloudflare": 2048,
    }
