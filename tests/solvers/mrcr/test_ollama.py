"""Ollama cuts a prompt in silence. These run against a stand-in that cuts in the same way."""

from random import Random

import pytest
from inspect_ai import eval
from inspect_ai.model import ChatMessageUser

from inspect_tasks.solvers.mrcr.ollama import may_be_cut
from support.evals import report, synthetic, values
from support.ollama import Ollama, fitted
from support.serving import Reply
from support.shared import shared_records


def run_on(server, task, model="ollama/m", **options):
    where = {"model_base_url": f"{server.url}/v1", "model_args": {"api_key": "none"}}
    (log,) = eval(task, model, **where, **options)
    assert log.status == "success"
    return log


def warned_kinds():
    (run,) = report()["runs"]
    return [warning["kind"] for warning in run["warnings"]]


@pytest.mark.parametrize("model", ["ollama/m", "openai-api/local/m"])
@pytest.mark.parametrize("shift", [0, 1], ids=["right answers", "wrong answers"])
def test_every_cut_row_is_flagged_whatever_the_answer(warnings, model, shift):
    task = synthetic("8k,16k", per_bin=6)
    with Ollama(10**6) as server:
        run_on(server, task, log_dir="roomy")
    # The shortest row of the second bin is one token too long.
    window = sorted(server.sizes.values())[6] - 1
    with Ollama(window) as server:
        server.behaviour = lambda request: request.copy(shift)
        log = run_on(server, task, model)

    (run,) = report()["runs"]
    cut = {sample.id for sample in log.samples if server.sizes[sample.target] > window}
    inside = {sample.id for sample in log.samples if server.sizes[sample.target] < 0.85 * window}
    assert len(cut) == 6
    assert len(inside) >= 3
    assert cut <= set(run["input_cut_rows"])
    assert not inside & set(run["input_cut_rows"])
    assert {values(log, "outcome")[id] for id in cut} == {"input_cut" if shift else "exact"}
    (in_the_run,) = [warning for warning in warnings if "input_cut" in warning]
    for text in (in_the_run, run["warnings"][0]["message"]):
        assert f"window is {window:,} tokens" in text
        assert "OLLAMA_CONTEXT_LENGTH" in text


@pytest.mark.parametrize(("window", "expected"), [(32_768, []), (2048, ["input_cut"])])
def test_a_second_sending_is_judged_as_the_first_though_its_cached_tokens_are_not_counted(window, expected):
    with Ollama(window) as server:
        server.omits_cached_tokens = True
        server.written = 0
        log = run_on(server, synthetic(), epochs=2, max_samples=1)
    assert log.samples[1].output.usage.input_tokens == 1
    assert [sample.scores["outcome"].metadata["troubles"] for sample in log.samples] == [expected] * 2
    assert warned_kinds() == expected


def test_rows_inside_the_window_are_not_flagged_for_sharing_a_count(warnings):
    with Ollama(32_768) as server:
        task = synthetic(per_bin=3)
        server.omits_cached_tokens = True
        run_on(server, task, log_dir="first")
        run_on(server, task)
    assert warnings == []
    assert warned_kinds() == []


@pytest.mark.parametrize(("beyond", "expected"), [(0, []), (1, ["window_full"])])
def test_a_prompt_and_output_beyond_the_window_fill_it_even_if_the_answer_is_right(
    warnings, beyond, expected
):
    with Ollama(16_384) as server:
        first = run_on(server, synthetic(), log_dir="first")
        server.written = server.window - first.samples[0].output.usage.input_tokens + beyond
        log = run_on(server, synthetic())
    assert list(values(log, "outcome").values()) == ["exact"]
    assert warned_kinds() == expected
    assert ["window is 16,384 tokens" in warning for warning in warnings] == [True] * len(expected)


@pytest.mark.parametrize(
    "listing",
    [
        Reply(status=404),
        Reply(b"<html>"),
        Reply({"models": []}),
        Reply({"models": [{"name": "m:latest"}]}),
        Reply({"models": [{"name": "other:latest", "context_length": 99}]}),
        Reply({"models": []}, cut_at=3),
    ],
)
def test_a_run_goes_on_with_a_warning_if_the_window_is_not_told(warnings, listing):
    with Ollama(32_768) as server:
        server.listing = listing
        log = run_on(server, synthetic(per_bin=2))
    assert list(values(log, "ratio").values()) == [1, 1]
    assert ["did not tell the window" in warning for warning in warnings] == [True]


def test_no_other_server_is_asked_for_its_window(served, chat):
    served(synthetic())
    assert [request.path for request in chat.requests] == ["/v1/chat/completions"]


@pytest.mark.parametrize("opening", [1, 6], ids=["short opening", "OpenAI's long opening"])
def test_on_real_text_every_cut_is_found_and_no_row_well_inside_is_flagged(o200k, opening):
    rng = Random(0)
    replies = sorted({record["answer"][10:] for record in shared_records("graded_responses.jsonl")})[:200]
    request = "write a poem about kites"
    count = {text: len(o200k.encode(text)) for text in [request, *replies]}
    cuts = inside = 0
    for _ in range(200):
        examples = rng.sample(replies, opening)
        turns = [text for reply in rng.sample(replies, rng.randint(3, 30)) for text in (request, reply)]
        messages = [ChatMessageUser(content=text) for text in ("".join(examples), *turns, request)]
        # Real models count 0.99 to 1.21 tokens for each of o200k's.
        scale = rng.uniform(0.99, 1.21)
        sizes = [sum(map(count.get, examples)), *map(count.get, [*turns, request])]
        counts = [round(size * scale) + 5 for size in sizes]
        share = rng.choice([rng.uniform(0.1, 1), rng.uniform(0.95, 1), rng.uniform(1, 3)])
        window = round(sum(counts) * share)
        flagged = may_be_cut(messages, fitted(counts, window), window)
        if sum(counts) > window:
            cuts += 1
            assert flagged
        elif sum(counts) < 0.7 * window:
            inside += 1
            assert not flagged
    assert min(cuts, inside) > 30
