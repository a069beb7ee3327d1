"""Servers whose window is too small: for several requests at a time, or until it is enlarged."""

import threading
import time

import pytest
from inspect_ai import task_with
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelAPI, ModelOutput, get_model, modelapi
from inspect_ai.solver import solver

from inspect_tasks import with_retry
from support.chat import nested
from support.evals import quiz, run, synthetic, values

TOO_LONG = nested("The prompt is too long.")


class SharedWindow:
    """Like llama.cpp's slots: requests that are at the server together all fail."""

    def __init__(self):
        self._inside = {}
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            self._inside = dict.fromkeys([*self._inside, id(request)], bool(self._inside))
        time.sleep(0.05)
        with self._lock:
            crowded = self._inside.pop(id(request))
        return nested("Context size has been exceeded.", 500) if crowded else request.copy()


@pytest.mark.parametrize("task", ["mrcr", "retry"])
def test_a_run_that_crowds_llama_cpps_slots_goes_on_one_request_at_a_time(served, no_waits, warnings, task):
    rows = [Sample(str(number), target="OK") for number in range(8)]
    log = served(synthetic(per_bin=8) if task == "mrcr" else with_retry(quiz(dataset=rows)), SharedWindow())
    assert list(values(log, "ratio" if task == "mrcr" else "match").values()) in ([1] * 8, ["C"] * 8)
    assert ["one request at a time" in warning for warning in warnings] == [True]
    tries = [sum(event.event == "model" for event in sample.events) for sample in log.samples]
    assert max(tries) == 2


@modelapi("insistent")
class Insistent(ModelAPI):
    async def generate(self, input, tools, tool_choice, config):
        if len(input) == 1:
            return await self.generate(input * 2, tools, tool_choice, config)
        return ModelOutput.from_content(self.model_name, "4")


def test_a_provider_may_call_itself():
    assert values(run(with_retry(quiz()), "insistent/m"), "match") == {"q": "C"}


@solver
def agent_with_a_cache():
    async def solve(state, generate):
        state.output = await get_model().generate(state.messages, cache=True)
        return state

    return solve


@pytest.mark.parametrize("how", ["--cache", "retry", "agent"])
def test_an_overflow_is_asked_again_and_an_answer_comes_from_the_cache(served, chat, how):
    task = {
        "--cache": synthetic(),
        "retry": with_retry(synthetic()),
        "agent": task_with(synthetic(), solver=agent_with_a_cache()),
    }[how]
    options = {} if how == "agent" else {"cache": True}
    answers = [lambda _: TOO_LONG, lambda request: request.copy(), lambda _: "No."]
    outcomes = [values(served(task, answer, **options), "outcome")["4n-0000"] for answer in answers]
    assert outcomes == ["overflow", "exact", "exact"]
    assert len(chat.requests) == 2


def test_inspect_alone_still_stores_an_overflow(served, chat):
    """When this fails, the guard need no longer keep one out of the cache."""
    for _ in range(2):
        served(quiz(), lambda _: nested("Long.", code="context_length_exceeded"), cache=True)
    assert len(chat.requests) == 1


@pytest.mark.parametrize(("arguments", "seconds"), [({}, 600), ({"timeout": 7}, 7)])
def test_groq_waits_as_long_as_the_others_unless_it_is_told(served, chat, arguments, seconds):
    sent = []
    chat.adjust = lambda reply, headers: sent.append(float(headers["x-stainless-read-timeout"])) or reply
    served(synthetic(), model="groq/m", model_args=arguments)
    assert sent == [seconds]


@pytest.mark.parametrize(("arguments", "seconds"), [({}, 600), ({"read_timeout": 7}, 7)])
def test_bedrock_waits_as_long_as_the_others_unless_it_is_told(served, monkeypatch, arguments, seconds):
    """No header tells this, so it is read from the session that sends the request."""
    from aiobotocore.httpsession import AIOHTTPSession

    waits, send = [], AIOHTTPSession.send
    monkeypatch.setattr(
        AIOHTTPSession,
        "send",
        lambda own, request: waits.append(own._timeout.sock_read) or send(own, request),
    )
    model = "bedrock/anthropic.claude-sonnet-4-5-20250929-v1:0"
    assert served(synthetic(), model=model, model_args=arguments, max_tokens=999).status == "success"
    assert waits == [seconds]
