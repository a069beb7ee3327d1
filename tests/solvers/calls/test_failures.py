"""When a request is made again, and when it is given up. Time passes only in Inspect's waits."""

import threading

import pytest
from inspect_ai import eval, eval_retry
from inspect_ai.model import get_model
from inspect_ai.solver import solver

from inspect_tasks import with_retry
from support.chat import in_turn, nested
from support.evals import metrics, quiz, run, scripted, synthetic, values
from support.serving import Reply

NO_SDK_RETRIES = {"model_args": {"max_retries": 0}}


@pytest.mark.parametrize("task", [synthetic, lambda: with_retry(quiz())], ids=["mrcr", "retry"])
@pytest.mark.parametrize(("status", "minutes"), [(500, 15), (503, 15), (429, 45)])
def test_an_outage_or_a_rate_limit_loses_no_sample(served, no_waits, task, status, minutes):
    def answer(request):
        return nested("Down.", status) if sum(no_waits) < 60 * minutes else request.copy().replace("OK", "4")

    log = served(task(), answer, **NO_SDK_RETRIES)
    assert (log.status, log.results.scores[0].scored_samples) == ("success", 1)
    assert next(iter(log.results.scores[0].metrics.values())).value == 1


@pytest.mark.parametrize(("status", "minutes"), [(503, 20), (429, 60)])
def test_a_server_that_never_comes_back_is_given_up(served, no_waits, status, minutes):
    log = served(synthetic(), lambda _: nested("Down.", status), **NO_SDK_RETRIES)
    assert f"nothing for over {minutes} minutes" in log.error.message
    assert sum(no_waits) < 60 * (minutes + 31)


def test_a_rate_limit_is_waited_out_while_other_requests_pass(served, no_waits):
    task = synthetic(per_bin=12)
    starved = in_turn(*[nested("Rate limit reached.", 429)] * 8)
    slow = task.dataset[0].target
    log = served(
        task, lambda r: starved(r) if r.copy() == slow else r.copy(), max_samples=2, **NO_SDK_RETRIES
    )
    assert metrics(log, "ratio")["scored"] == 12


@pytest.mark.parametrize(("status", "requests"), [(400, 1), (500, 6)])
def test_a_row_that_keeps_failing_costs_only_itself_and_eval_retry_reruns_it(
    served, chat, no_waits, status, requests
):
    task = synthetic(per_bin=5)
    bad = task.dataset[2].target
    log = served(task, lambda r: nested("Oops.", status) if r.copy() == bad else r.copy(), **NO_SDK_RETRIES)
    assert (log.status, log.results.completed_samples, metrics(log, "ratio")["lacks@8k"]) == ("success", 4, 1)
    assert [request.copy() for request in chat.requests].count(bad) == requests
    assert sum(no_waits) < 120
    chat.behaviour, chat.requests = lambda request: request.copy(), []
    (again,) = eval_retry(log.location, model_args={"api_key": "none"})
    assert [request.copy() for request in chat.requests] == [bad]
    assert metrics(again, "ratio") == {"mean": 1, "stderr": 0, "4k-8k": 1, "scored": 5}


def test_max_retries_replaces_the_rule(served, chat, no_waits):
    served(synthetic(), in_turn(*[nested("Oops.", 500)] * 9), max_retries=8, **NO_SDK_RETRIES)
    assert [len(request.messages) > 1 for request in chat.requests] == [True] * 9


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("openai-api/stub/m", nested("Request too large for m on tokens per min (TPM).", 429)),
        ("groq/m", nested("Request too large for m on tokens per minute: Limit 9, Requested 99.", 413)),
        (
            "google/gemini-2.5-flash",
            nested("Quota exceeded for metric: input_token_count, limit: 20000", 429),
        ),
    ],
)
def test_a_request_over_the_quota_fails_at_once_and_alone(served, no_waits, model, reply):
    log = served(synthetic("8k,64k"), lambda r: reply if r.chars > 100_000 else r.copy(), model=model)
    assert (log.status, values(log, "ratio"), no_waits) == ("success", {"4n-0000": 1}, [])
    assert "larger than the account's per-minute quota" in log.samples[1].error.message


def test_a_wrong_key_stops_the_run_early(served, chat):
    log = served(synthetic(per_bin=100), lambda _: nested("Incorrect API key.", 401), max_connections=2)
    assert log.status == "error"
    assert len(chat.requests) < 15


def test_a_short_run_fails_if_every_sample_does_and_not_if_one_passes(served):
    refusal = nested("Incorrect API key.", 401)
    log = served(synthetic(per_bin=20), lambda _: refusal, limit=5)
    assert (log.status, "Incorrect API key" in log.error.message, len(log.samples)) == ("error", True, 5)
    assert served(synthetic(per_bin=20), in_turn(*[refusal] * 4), limit=5).status == "success"
    assert served(synthetic(per_bin=20), lambda _: refusal, limit=2, fail_on_error=False).status == "success"


def test_one_models_failures_are_not_anothers():
    models = [scripted(RuntimeError("Down")), scripted("No.")]
    logs = eval(synthetic(per_bin=20), models, limit=1)
    assert {log.eval.model: log.status for log in logs} == {
        str(models[0]): "error",
        str(models[1]): "success",
    }


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (nested("Conversation roles must alternate user/assistant/user"), "join_user_turns=true"),
        (nested("Context size has been exceeded.", 500), "-np 1"),
        (nested("max_tokens is too large: 99."), "--max-tokens"),
        (Reply({"error": {"code": 401, "message": "No such key."}}), "No such key."),
    ],
)
def test_an_error_names_its_remedy(served, no_waits, reply, remedy):
    log = served(synthetic(), lambda request: reply if len(request.messages) > 1 else "OK")
    assert remedy in log.samples[0].error.message


def test_a_client_time_out_names_the_clients_setting(served, no_waits, warnings):
    def slow(request):
        threading.Event().wait(2)
        return request.copy()

    log = served(synthetic(), in_turn(slow), model_args={"client_timeout": 1, "max_retries": 0})
    assert (log.status, ["client_timeout" in warning for warning in warnings]) == ("success", [True])


@pytest.mark.parametrize("task", [synthetic, lambda: with_retry(synthetic())], ids=["mrcr", "retry"])
@pytest.mark.parametrize("answer", ["No.", RuntimeError("Down")])
def test_the_provider_is_as_it_was_when_the_task_ends(task, answer):
    model = scripted(*[answer] * 3)
    before = set(vars(model.api))
    eval(task(), model)
    assert set(vars(model.api)) == before


def test_the_wrapper_passes_on_any_argument():
    model, seen = scripted("No."), []

    async def generate(input, tools, tool_choice, config, *more, **named):
        seen.append((more, named))
        return await type(model.api).generate(model.api, input, tools, tool_choice, config)

    async def call_with_more(state, _):
        state.output = await get_model().api.generate(state.messages, [], "none", model.config, 5, new="x")
        return state

    model.api.generate = generate
    run(synthetic(), model, solver=solver(lambda: call_with_more)())
    assert (seen, model.api.generate) == ([((5,), {"new": "x"})], generate)
