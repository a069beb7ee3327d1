"""When a request is made again, and when it is given up. Time passes only in Inspect's waits."""

import threading
from contextlib import suppress

import pytest
from inspect_ai import eval, eval_retry
from inspect_ai.model import get_model
from inspect_ai.solver import solver
from inspect_ai.util import collect

from inspect_tasks import with_retry
from support.chat import in_turn, nested
from support.evals import metrics, quiz, scripted, synthetic, values

NO_SDK_RETRIES = {"model_args": {"max_retries": 0}}


@pytest.mark.parametrize("task", [synthetic, lambda: with_retry(quiz())], ids=["mrcr", "retry"])
@pytest.mark.parametrize(("status", "minutes"), [(500, 15), (503, 15), (429, 45)])
def test_an_outage_or_a_rate_limit_loses_no_sample(served, no_waits, task, status, minutes):
    def answer(request):
        return nested("Down.", status) if sum(no_waits) < 60 * minutes else request.copy().replace("OK", "4")

    log = served(task(), answer, **NO_SDK_RETRIES)
    assert log.status == "success"
    assert log.results.scores[0].scored_samples == 1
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


def test_a_refused_row_costs_only_itself_and_eval_retry_reruns_it(served, chat):
    task = synthetic(per_bin=5)
    bad = task.dataset[2].target
    log = served(task, lambda r: nested("Oops.") if r.copy() == bad else r.copy(), **NO_SDK_RETRIES)
    assert log.status == "success"
    assert metrics(log, "ratio")["lacks@8k"] == 1
    assert [request.copy() for request in chat.requests].count(bad) == 1
    chat.behaviour, chat.requests = lambda request: request.copy(), []
    (again,) = eval_retry(log.location, model_args={"api_key": "none"})
    assert [request.copy() for request in chat.requests] == [bad]
    assert metrics(again, "ratio") == {"mean": 1, "stderr": 0, "4k-8k": 1, "scored": 5}


def test_a_row_that_keeps_failing_while_others_are_answered_is_given_up_at_its_sixth_try(served, no_waits):
    task = synthetic(per_bin=16)
    bad = task.dataset[0].target
    # Each try of the bad row lets one other be answered, and fails once the next shows that it was.
    may_answer = threading.Semaphore(0)
    next_came = threading.Semaphore(0)
    failures = []

    def answer(request):
        if request.copy() != bad:
            next_came.release()
            may_answer.acquire(timeout=30)
            return request.copy()
        if not failures:
            next_came.acquire(timeout=30)
        may_answer.release()
        next_came.acquire(timeout=30)
        failures.append(request)
        if len(failures) == 6:
            may_answer.release(16)
        return nested("Oops.", 500)

    log = served(task, answer, max_samples=2, **NO_SDK_RETRIES)
    assert "failed 6 times while the model answered others" in log.samples[0].error.message
    assert metrics(log, "ratio")["scored"] == 15
    assert sum(no_waits) < 120


@pytest.mark.parametrize("status", [500, 429])
def test_a_lone_failing_row_is_an_outage_and_a_warning_within_a_minute_quotes_the_server(
    served, chat, no_waits, warnings, status
):
    warned_at = []

    def answer(request):
        if warnings:
            warned_at.append(sum(no_waits[:-1]))
        return nested("The GPU is on fire.", status)

    log = served(synthetic(), answer, **NO_SDK_RETRIES)
    assert "has answered nothing" in log.error.message
    assert ["The GPU is on fire." in warning for warning in warnings] == [True]
    assert warned_at[0] < 60
    # The log shows every request that was sent.
    assert len(chat.requests) == sum(event.event == "model" for event in log.samples[0].events)


def test_a_failure_that_passes_at_once_draws_no_warning(served, no_waits, warnings):
    log = served(synthetic(), in_turn(nested("Slow down.", 429)), **NO_SDK_RETRIES)
    assert metrics(log, "ratio")["mean"] == 1
    assert warnings == []


def test_like_requests_of_one_sample_each_have_their_own_tries(served, chat, no_waits):
    @solver
    def ask_thrice():
        async def ask(messages):
            with suppress(RuntimeError):
                await get_model().generate(messages)

        async def solve(state, generate):
            await collect(ask(state.messages), ask(state.messages))
            await ask(state.messages)
            return state

        return solve

    task = with_retry(quiz(solver=ask_thrice()), max_attempts=1)
    served(task, lambda _: nested("Oops.", 500), max_retries=2, **NO_SDK_RETRIES)
    assert len(chat.requests) == 3 * 3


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
    assert log.status == "success"
    assert values(log, "ratio") == {"4n-0000": 1}
    assert no_waits == []
    assert "larger than the account's per-minute quota" in log.samples[1].error.message


def test_a_wrong_key_stops_the_run_early(served, chat):
    log = served(synthetic(per_bin=100), lambda _: nested("Incorrect API key.", 401), max_connections=2)
    assert log.status == "error"
    assert len(chat.requests) < 15


def test_a_short_run_fails_if_every_sample_does_and_not_if_one_passes(served):
    refusal = nested("Incorrect API key.", 401)
    log = served(synthetic(per_bin=20), lambda _: refusal, limit=5)
    assert log.status == "error"
    assert "Incorrect API key" in log.error.message
    assert len(log.samples) == 5
    assert served(synthetic(per_bin=20), in_turn(*[refusal] * 4), limit=5).status == "success"
    assert served(synthetic(per_bin=20), lambda _: refusal, limit=2, fail_on_error=False).status == "success"


def test_one_models_failures_are_not_anothers():
    models = [scripted(RuntimeError("Down")), scripted("No.")]
    logs = eval(synthetic(per_bin=20), models, limit=1)
    assert {log.eval.model: log.status for log in logs} == {
        str(models[0]): "error",
        str(models[1]): "success",
    }
