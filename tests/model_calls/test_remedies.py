"""A failure gives the server's words and a remedy, and the remedy works where it is given."""

import json
import math
import re
import threading

import pytest
from inspect_ai import eval
from inspect_ai.model import BatchConfig, ModelOutput

from inspect_tasks import with_retry
from inspect_tasks.retry import retry
from support.chat import AnthropicBatches, in_turn, nested
from support.evals import command, metrics, quiz, report, run, scripted, synthetic, values
from support.serving import Reply

STUB = "openai-api/stub/m"
CLAUDE = "anthropic/claude-sonnet-4-5"
GEMINI = "google/gemini-2.5-flash"
TASKS = {"mrcr": synthetic, "retry": lambda: with_retry(quiz())}
ROWS = {"source": "synthetic", "bins": "8k", "needles": 2, "per_bin": 1}
HTML = {"Content-Type": "text/html"}
NGINX = Reply(
    b"<html><head><title>413 Request Entity Too Large</title></head>"
    b"<body><h1>413 Request Entity Too Large</h1><hr>nginx</body></html>",
    413,
    HTML,
)
CLOUDFLARE = Reply(b"<html><title>example.com | 524: A timeout occurred</title></html>", 524, HTML)
FAILURES = [
    (nested("You have exceeded your monthly token limit.", 403), "monthly token limit"),
    (nested("You have exceeded your monthly token limit.", 400), "monthly token limit"),
    (nested("Access token is past its expiry date.", 403), "past its expiry date"),
    (nested("Your account has been flagged for review.", 403), "flagged for review"),
    (nested("Your account has been blocked.", 403), "has been blocked"),
    (nested("Prompt tokens limit exceeded: 99 > 9.", 402), "99 > 9"),
    (nested("The prompt is too large for this key.", 401), "for this key"),
    (NGINX, "client_max_body_size"),
    (Reply({"message": "Request size limit exceeded"}, 413), "client_max_body_size"),
    (Reply(b"", 413, HTML), "client_max_body_size"),
    (nested("max_tokens=90000 cannot be greater than max_model_len=max_total_tokens=32768."), "--max-tokens"),
    (nested("thinking.budget_tokens: 90000 > 64000, which is the maximum."), "--reasoning-tokens"),
    (nested("The thinking budget exceeds the maximum number of tokens allowed."), "--reasoning-tokens"),
    (
        nested("No deployments available - crossed budget: Exceeded budget for deployment m", 429),
        "budget left",
    ),
    (Reply({"error": "Model is unloaded."}, 400), "Model is unloaded."),
    (Reply({"error": "No such key."}, 401), "No such key."),
    (nested("Conversation roles must alternate user/assistant/user"), "to alternate"),
]


@pytest.mark.parametrize("model", [STUB, CLAUDE, GEMINI])
def test_what_is_not_the_models_result_fails_at_once_and_names_its_cause(served, no_waits, model):
    task = synthetic(per_bin=len(FAILURES))
    replies = {sample.target[:10]: reply for sample, (reply, _) in zip(task.dataset, FAILURES, strict=True)}

    def refuse(request):
        return next(reply for prefix, reply in replies.items() if prefix in str(request.body))

    log = served(task, refuse, model=model, fail_on_error=False)
    for sample, (reply, expected) in zip(log.samples, FAILURES, strict=True):
        assert sample.error, reply
        assert expected in sample.error.message[:700]
    assert no_waits == []


def test_an_accounts_limit_gives_a_search_no_length_and_a_retry_no_reward(served):
    refusal = nested("You have exceeded your monthly token limit.", 403)
    for task in (synthetic(per_bin=4, threshold=0.5), with_retry(quiz())):
        log = served(task, lambda _: refusal)
        assert log.status == "error"
        scores = [score.value for sample in log.samples for score in (sample.scores or {}).values()]
        assert all(math.isnan(value["reward"]) for value in scores)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("bound", [{"max_retries": 0}, {"max_retries": 2}, {"timeout": 5}])
def test_the_last_error_under_a_users_bound_has_the_servers_words(served, no_waits, task, bound):
    log = served(TASKS[task](), lambda _: Reply({"error": "Model is loading."}, 503), **bound)
    assert "Model is loading." in log.samples[0].error.message
    assert "RetryError" not in log.samples[0].error.message


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (nested("Context size has been exceeded.", 500), "one request at a time"),
        (Reply({"error": {"code": 401, "message": "No such key."}}), "No such key."),
    ],
)
def test_an_error_names_its_remedy(served, no_waits, reply, remedy):
    assert remedy in served(synthetic(), lambda _: reply).samples[0].error.message


@pytest.mark.parametrize(
    "model", [STUB, "openai/gpt-4o", "openrouter/a/b", "ollama/m", "groq/m", CLAUDE, GEMINI]
)
def test_following_the_advice_on_a_proxys_timeout_streams(served, no_waits, warnings, model):
    def answer(request):
        return request.copy() if request.streams else CLOUDFLARE

    served(synthetic(), answer, model=model, max_tokens=99, max_retries=1)
    (warning,) = warnings
    assert "524: A timeout occurred" in warning
    option = re.search(r"-M (\w+)=true", warning)[1]
    if "openai-api/ provider" in warning:
        model = f"openai-api/{model}"
    log = served(synthetic(), answer, model=model, max_tokens=99, max_retries=0, model_args={option: True})
    assert metrics(log, "ratio")["mean"] == 1


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        *((model, "INSPECT_HTTP_REQUEST_TIMEOUT") for model in (STUB, "ollama/m", "groq/m", CLAUDE)),
        (STUB, "-M client_timeout"),
        (GEMINI, "--timeout"),
    ],
)
def test_a_client_timeout_names_the_setting_that_caused_it(served, no_waits, monkeypatch, model, setting):
    options = {"max_retries": 0, "max_tokens": 99}
    if setting == "--timeout":
        options["timeout"] = 1
    elif setting == "-M client_timeout":
        options["model_args"] = {"client_timeout": 0.2}
    else:
        monkeypatch.setenv(setting, "0.2")
    ended = threading.Event()
    log = served(synthetic(), lambda _: ended.wait(30) and "Too late.", model=model, **options)
    ended.set()
    assert re.search(f"Allow more seconds with [a-z ]*{setting},", log.samples[0].error.message)


@pytest.mark.parametrize(
    "reply",
    [
        nested("Request too large for m on tokens per min (TPM).", 429),
        nested("Conversation roles must alternate user/assistant/user"),
    ],
)
def test_mrcrs_arguments_are_named_only_where_and_as_they_can_be_given(served, no_waits, reply):
    def error_of(task):
        return served(task, lambda _: reply).samples[0].error.message

    assert re.search(r"-T (max_context=N|join_user_turns=true)", error_of(synthetic()))
    assert re.search(r"-T (max_context=N|join_user_turns=true)", error_of(retry(base="mrcr", **ROWS)))
    assert not re.search("max_context|join_user_turns", error_of(with_retry(quiz())))


@pytest.mark.parametrize(
    ("model", "remedy", "options"),
    [
        ("openai/azure/gpt-5.6", "-M explicit_prompt_cache=false", "model_args"),
        ("openai-api/azure/gpt-5.6", """--extra-body '{"explicit_prompt_cache": false}'""", "extra_body"),
    ],
)
@pytest.mark.parametrize("every_needle", [False, True])
def test_a_deployment_that_refuses_the_caches_fields_gets_a_remedy_that_works(
    served, model, remedy, options, every_needle
):
    def strict(request):
        field = re.search(r"\w*prompt_cache\w*", json.dumps(request.body))
        return nested(f"Unrecognized request argument supplied: {field[0]}") if field else request.copy()

    task = synthetic(needles=2, every_needle=every_needle)
    assert remedy in served(task, strict, model=model).samples[0].error.traceback
    log = served(task, strict, model=model, **{options: {"explicit_prompt_cache": False}})
    assert set(values(log, "ratio").values()) == {1}


@pytest.mark.parametrize("task", ["mrcr", "retry"])
@pytest.mark.parametrize("words", ["The prompt is too long: 99 > 9.", "Your <b>prompt</b> was flagged."])
def test_an_overflow_or_a_block_quotes_the_server_once_in_the_run_and_the_report(
    served, warnings, task, words
):
    served(TASKS[task](), lambda _: nested(words), epochs=3)
    assert " ".join(warnings).count(words) == 1
    (reported,) = report()["runs"]
    assert [words in warning["message"] for warning in reported["warnings"]] == [True]
    assert words in " ".join(command("report", "logs").stdout.split())


def test_the_report_finds_the_servers_words_in_json_logs_and_in_combined_ones(served):
    refusal = nested("The prompt is too long: 99 > 9.")
    served(synthetic("8k"), lambda _: refusal, log_format="json")
    served(synthetic("16k"), lambda request: request.copy())
    printed = command("report", "logs", "--combine", "--format", "json").stdout
    (combined,) = json.loads(printed)["runs"]
    assert ["99 > 9" in warning["message"] for warning in combined["warnings"]] == [True]


def test_a_refusal_with_no_words_is_given_no_quotation(warnings):
    run(synthetic(), scripted(ModelOutput.from_content("m", "", "model_length")))
    assert ["The server said" in warning for warning in warnings] == [False]


def test_the_report_quotes_each_runs_server_and_gives_the_remedy_once(served):
    for name in ("a", "b"):
        refusal = nested(f"The prompt is too long for {name}.")
        served(synthetic(), in_turn(refusal), model=f"openai-api/stub/{name}")
    printed = " ".join(command("report", "logs").stdout.split())
    (footnote,) = re.findall(r"The server refused the prompt as too long\. .*?for b\.", printed)[:1]
    assert footnote.count("leave out the length bins") == 1
    assert "too long for a." in footnote


def run_in_a_batch(server):
    where = {"model_base_url": server.url, "model_args": {"api_key": "none"}}
    batch = BatchConfig(size=1, tick=0.05, send_delay=0.05)
    return eval(synthetic(), "anthropic/claude-sonnet-4-5", batch=batch, max_tokens=999, **where)[0]


def test_a_cancelled_batch_is_not_submitted_again(no_waits):
    with AnthropicBatches("canceled", "succeeded") as server:
        assert "The batch was cancelled" in run_in_a_batch(server).error.message
    assert len(server.batches) == 1


def test_an_expired_batch_is_submitted_again_with_no_advice_on_timeouts(no_waits, warnings):
    with AnthropicBatches("expired", "succeeded") as server:
        assert run_in_a_batch(server).status == "success"
    assert ["The batch expired" in warning for warning in warnings] == [True]
    assert "--max-connections" not in warnings[0]
