import json

import pytest
from inspect_ai.model import ModelUsage

from inspect_tasks.model_calls.prices import Prices
from support.evals import command, report, run, synthetic


def plan(*arguments):
    return json.loads(command("plan", *arguments, "--format", "json").stdout)


def test_a_long_row_is_priced_at_its_tier():
    found = plan("--model", "openai/gpt-5.4")
    rates = {cell["bin"]: cell["input_cost"] / cell["input_tokens"] * 1e6 for cell in found["cells"]}
    assert (rates["32k-64k"], rates["512k-1m"]) == pytest.approx((2.5, 5), rel=1e-4)
    assert found["input_cost"] == pytest.approx(sum(cell["input_cost"] for cell in found["cells"]))
    assert found["rows"] == 2400
    assert found["output_cost"] > 0
    assert "genai-prices" in found["prices"]


def test_a_given_price_wins_and_epochs_multiply():
    once, thrice = (plan("--model", "openai/gpt-5.4", "--price", 2, "--epochs", n) for n in (1, 3))
    assert thrice["input_cost"] == pytest.approx(3 * 2 * once["input_tokens"] / 1e6)


def test_bins_that_do_not_fit_are_named():
    cells = plan("--model", "openai/gpt-4o", "-T", "needles=8", "-T", "bins=64k,128k,256k")["cells"]
    assert [cell["fits"] for cell in cells] == ["yes", "not all", "no"]


def test_an_unknown_model_gets_rows_and_tokens_and_is_told_of_price():
    printed = command("plan", "--model", "vllm/gpt-5.4").stdout
    assert "464,261,437" in printed
    assert "--price" in printed
    assert "$" not in printed


def test_a_search_has_a_least_and_a_most():
    found = plan("-T", "needles=8", "-T", "threshold=0.8", "--price", 1)
    assert found["search"]["least"]["rows"] == 8
    assert found["search"]["most"]["input_cost"] == found["input_cost"]
    assert "least" in command("plan", "-T", "threshold=0.8").stdout


@pytest.mark.parametrize("source", ["openai", "synthetic"])
def test_every_needle_is_priced_with_the_cache_and_with_no_hits(source):
    selection = [f"-Tsource={source}", "-Tneedles=8", "-Tbins=8k", "--model", "anthropic/claude-sonnet-4-5"]
    one, every = plan(*selection), plan(*selection, "-Tevery_needle=true")
    assert "cached_input_cost" not in one
    assert every["rows"] == 8 * one["rows"]
    # Writing to the cache costs 1.25 times the price of input, and reading a tenth.
    assert every["cached_input_cost"] == pytest.approx((1.25 + 7 * 0.1) * one["input_cost"])
    assert every["input_cost"] == pytest.approx(8 * 1.25 * one["input_cost"])


def test_the_plan_gives_the_interval_from_independent_questions_to_alike_ones():
    assert "±3.4 to ±9.6" in command("plan", "-Tneedles=8", "-Tbins=8k", "-Tevery_needle=true").stdout


def test_each_of_several_models_has_its_plan():
    models = ["openai/gpt-5.4", "anthropic/claude-sonnet-4-5"]
    assert plan("--model", models[0], "--model", models[1]) == [plan("--model", name) for name in models]
    assert command("plan", "--model", ",".join(models)).stdout.count("MRCR plan for") == 2


def test_a_cap_on_input_decides_what_fits_and_those_bins_have_their_own_total():
    selection = ["--model", "openai/gpt-5", "-Tneedles=8", "-Tbins=128k,256k"]
    found = plan(*selection)
    assert found["window"] == 272_000
    assert [cell["fits"] for cell in found["cells"]] == ["yes", "not all"]
    assert "all that fit 100 9,403,300 $11.75" in " ".join(command("plan", *selection).stdout.split())


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("openrouter/anthropic/claude-opus-4.6", 1_000_000),
        ("openrouter/anthropic/claude-sonnet-4.6", 1_000_000),
        ("openrouter/openai/gpt-5", 272_000),
        ("groq/qwen/qwen3-32b", 131_072),
        ("google/gemini-2.5-pro", 1_048_576),
        ("groq/llama-3.1-8b-instant", None),
    ],
)
def test_the_window_is_from_a_source_that_knows_this_exact_model(model, window):
    assert plan("--model", model, "-Tbins=8k")["window"] == window


def rate(model):
    found = plan("--model", model, "-Tbins=64k")
    return found["input_cost"] / found["input_tokens"]


@pytest.mark.parametrize(
    ("model", "times"),
    [
        ("openai/gpt-5.6", 1),
        ("openai/azure/gpt-5.6", 1),
        ("openrouter/openai/gpt-5.6-sol", 1),
        ("azureai/gpt-5.6", 1.25),
    ],
)
def test_gpt_5_6_pays_for_its_cache_only_where_that_cannot_be_turned_off(model, times):
    assert rate(model) == pytest.approx(times * 5e-6, rel=1e-4)


def test_a_charge_for_storage_is_not_taken_for_the_price_of_input():
    routed, direct = (
        plan("-Tevery_needle=true", "-Tneedles=2", "--model", f"{way}google/gemini-3.1-pro-preview")
        for way in ("openrouter/", "")
    )
    assert routed["input_cost"] == direct["input_cost"] > 2e-6 * direct["input_tokens"]
    assert routed["cached_input_cost"] == direct["cached_input_cost"]
    written = ModelUsage(input_tokens_cache_write=100_000)
    assert Prices.find(routed["model"]).of(written) == pytest.approx((0.2 + 0.0375, 0))


def test_a_cache_for_an_hour_is_priced_as_one():
    prices = Prices.find("anthropic/claude-sonnet-4-5", for_an_hour=True)
    assert prices.of(ModelUsage(input_tokens_cache_write=100_000)) == pytest.approx((0.6, 0))


def test_vertex_keeps_the_price_of_gemini_2_5_pro():
    assert rate("google/vertex/gemini-2.5-pro") == pytest.approx(1.25e-6, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "is_a_bound"),
    [("claude-opus-4-7", True), ("claude-opus-4-6", False), ("claude-sonnet-4-20250514", False)],
)
def test_the_price_of_a_claude_that_counts_more_tokens_is_called_a_lower_bound(model, is_a_bound):
    assert ("are lower bounds" in command("plan", "--model", f"anthropic/{model}").stdout) == is_a_bound
    assert (
        "are lower bounds" in command("plan", "--model", f"anthropic/{model}", "--format", "json").stderr
    ) == is_a_bound


def test_skipped_rows_are_left_out():
    log = run(synthetic(per_bin=2))
    assert plan("-Tsource=synthetic", "-Tneedles=4", "-Tbins=8k", f"-Tskip={log.location}")["rows"] == 8


def test_the_report_prices_logged_usage_with_cache_reads_and_writes(served):
    def answer(request):
        reply = request.reply(request.copy(), prompt_tokens=1000, completion_tokens=100)
        reply.body["usage"] |= {"cache_read_input_tokens": 4000, "cache_creation_input_tokens": 2000}
        return reply

    served(synthetic(), answer, model="anthropic/claude-sonnet-4-5", max_tokens=999, log_dir="a")
    run(synthetic(), log_dir="b")
    dollars = (1000 * 3 + 4000 * 0.3 + 2000 * 3.75 + 100 * 15) / 1e6
    assert [report(name)["runs"][0]["cost"] for name in "ab"] == [pytest.approx(dollars), None]
