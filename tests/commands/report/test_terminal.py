"""Whole reports as a terminal shows them, so that a change to the output is seen in a diff."""

import re
from pathlib import Path
from random import Random

import pytest
from inspect_ai import eval

from inspect_tasks import mrcr, with_retry
from support.chat import nested
from support.evals import NO_LIVE_VIEW, command, steady, sums, synthetic

PRICED = {"model": "openai/gpt-4o", "model_args": {"responses_api": False}}


def luck(request):
    """A number between 0 and 1 that depends on the request alone."""
    return Random(str(request.messages)).random()


def fading(request):
    """A model that returns the wrong needle more often the longer the prompt is."""
    return request.copy(int(luck(request) < request.chars / 250_000))


def adding(request):
    number = int(re.search(r"\d+", request.messages[0][1])[0])
    return str(number + 1 if Random(str(request.body)).random() < 0.5 else 0)


@pytest.fixture
def shows(snapshot):
    def check(*options):
        text = steady(command("report", "logs", *options).stdout)
        assert text == snapshot
        # A terminal wraps prose by itself. The lines of a table have wide gaps.
        assert max(len(line) for line in text.splitlines() if re.search(r"\S   .*\S  +\S|──", line)) <= 120

    return check


def test_an_official_run(served, two_needle_hub, shows):
    served(mrcr(needles=2, bins="8k"), lambda request: request.copy(int(luck(request) < 0.1)))
    shows()


def test_twelve_runs_in_five_bins(chat, shows):
    chat.behaviour = lambda request: request.copy(int(int(request.body["model"][-2:]) * 5e4 < request.chars))
    models = [f"openai-api/stub/Qwen3-30B-A3B-Instruct-step-{number:02}" for number in range(12)]
    eval(synthetic("8k,16k,32k,64k,128k", needles=8), models, **NO_LIVE_VIEW)
    shows()


def test_a_run_with_failed_rows(served, shows):
    def failing(request):
        return nested("No such field.") if request.chars > 40_000 and luck(request) < 0.5 else fading(request)

    served(synthetic("8k,16k", per_bin=8), failing)
    shows()


def test_a_search(served, shows):
    served(synthetic("8k,16k,32k,64k", per_bin=20, threshold=0.8), fading, max_connections=1)
    shows()


def test_a_gate(served, shows):
    served(synthetic("8k,16k", per_bin=20), lambda request: request.copy(), "openai-api/stub/bf16")
    (baseline,) = Path("logs").glob("*.eval")
    gate = mrcr(against=str(baseline), margin=0.2, bin_margin=0.3)
    served(gate, lambda request: request.copy(1), "openai-api/stub/int4", max_connections=1)
    shows()


def test_a_retry_beside_a_single_attempt(served, shows):
    served(with_retry(sums()), adding, **PRICED)
    served(with_retry(sums(), max_attempts=1), adding, **PRICED)
    shows()


def test_feedback_beside_independent_draws(served, shows):
    served(with_retry(sums(), max_attempts=4), adding, seed=1)
    served(with_retry(sums(), max_attempts=4, mode="resample", stop_early=False), adding, seed=1)
    shows()
