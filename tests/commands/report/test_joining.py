"""Logs that make one run, and what the report says of how it was made."""

import csv
import shlex
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from inspect_ai.dataset import Sample

from inspect_tasks import mrcr, with_retry
from inspect_tasks.commands.report.mrcr.references import read_references
from inspect_tasks.mrcr_data.bins import BY_LABEL
from support.chat import Chat
from support.commands import cli
from support.evals import command, failure, quiz, report, run, synthetic, tables


def lucky(request):
    return request.copy(int(Random(request.body["seed"]).random() < 0.5))


@pytest.mark.parametrize(("answered_by", "runs"), [("m", 1), ("other", 2)])
def test_skip_joins_logs_from_two_addresses_unless_another_model_answers(
    served, chat, capsys, answered_by, runs
):
    def moved(request):
        reply = request.reply(request.copy())
        reply.body["model"] = answered_by
        return reply

    first = served(synthetic(), lambda each: each.copy(), tags=["before"])
    with Chat() as other:
        other.behaviour = moved
        run(synthetic(per_bin=2, skip=first.location), "openai-api/stub/m", model_base_url=f"{other.url}/v1")
    found = report()["runs"]
    assert len(found) == runs
    assert ("the model that answered (m and other)" in capsys.readouterr().err) == (runs == 2)
    assert {f"{chat.url}/v1", f"{other.url}/v1"} == {
        url for each in found for url in each["base_url"].split(", ")
    }


@pytest.mark.parametrize("options", [{"epochs": 3}, {"temperature": 0.5}, {"seed": 1}])
def test_skip_with_other_settings_is_refused_before_any_request(served, chat, options):
    search = served(synthetic(per_bin=20, threshold=0.8), lambda each: each.copy(1))
    chat.requests.clear()
    said = failure(synthetic(per_bin=20, skip=search.location), "openai-api/stub/m", **options)
    assert f"differ in {next(iter(options))} (None and" in said
    assert "another --seed, and report on all the logs with --combine" in said
    assert chat.requests == []


def test_a_log_that_skips_two_others_joins_both():
    logs = [run(synthetic(bins)).location for bins in ("8k", "16k")]
    run(synthetic("8k,16k,32k", skip=logs))
    assert [each["scored"] for each in report()["runs"]] == [3]


def test_runs_with_other_seeds_are_repeats_of_the_rows_that_they_share(served):
    for seed, rows in ((1, 6), (2, 6), (3, 2)):
        served(synthetic(per_bin=rows), lucky, seed=seed)
    assert "--combine takes them as repeats" in command("report", "logs").stderr
    apart = [each["mean"] for each in report()["runs"]]
    rows = list(csv.DictReader(command("report", "logs", "--format", "rows").stdout.splitlines()))
    (one,) = report("logs", "--combine")["runs"]
    assert [(each["seed"], each["mean"]) for each in one["repeats"]] == list(
        zip((1, 2, 3), apart, strict=True)
    )
    by_row = [
        fmean(float(row["score"]) for row in rows if row["id"] == id) for id in {row["id"] for row in rows}
    ]
    assert (one["mean"], one["scored"], one["warnings"]) == (pytest.approx(fmean(by_row)), 6, [])
    assert (one["settings"]["seed"], one["command"].count("--seed")) == ([1, 2, 3], 3)


def test_a_search_or_other_metadata_is_no_repeat():
    run(synthetic(per_bin=20), seed=1, metadata={"kv_cache": "auto"})
    run(synthetic(per_bin=20), seed=2, metadata={"kv_cache": "fp8"})
    run(synthetic(per_bin=20, threshold=0.5), seed=3, metadata={"kv_cache": "fp8"})
    found = report("logs", "--combine")["runs"]
    assert [each["metadata"]["kv_cache"] for each in found] == ["auto", "fp8", "fp8"]
    assert "kv_cache=auto" in found[0]["label"]


def test_the_details_give_the_mean_of_each_epoch(served):
    mistakes = iter([1, 1, 1, 0, 0, 0, 0, 0])
    log = served(synthetic(per_bin=4), lambda request: request.copy(next(mistakes)), epochs=2)
    means = [fmean(each.scores["ratio"].value for each in log.samples if each.epoch == at) for at in (1, 2)]
    (table,) = [each for each in tables() if each.title == "The mean of each repeat"]
    assert [line["mean"][:5] for line in table.lines] == [f"{mean:.3f}" for mean in means]
    assert means[0] != means[1]


def test_a_retrys_seeds_are_repeats_too(served):
    for seed, answer in ((1, "4"), (2, "5")):
        served(
            with_retry(quiz(dataset=[Sample("?", target="4")])), lambda _, answer=answer: answer, seed=seed
        )
    (one,) = report("logs", "--combine")["runs"]
    assert (one["mean"], [each["mean"] for each in one["repeats"]]) == (0.5, [1, 0])
    lines = csv.DictReader(command("report", "logs", "--combine", "--format", "attempts").stdout.splitlines())
    assert [line["epoch"] for line in lines] == ["1", "2", "2", "2"]


def test_the_details_have_metadata_the_fingerprint_a_budget_and_runaway_output(served):
    def runaway(request):
        is_long = request.chars > 40_000
        text, finish, tokens = ("", "length", 900) if is_long else (request.copy(), "stop", 300)
        reply = request.reply(text, finish, completion_tokens=tokens)
        reply.body["system_fingerprint"] = "fp_7"
        return reply

    options = {
        "metadata": {"kv_cache": "fp8", "api_key": "hush"},
        "extra_body": {"thinking_token_budget": 16384},
    }
    served(synthetic("8k,16k", per_bin=2), runaway, max_tokens=900, **options)
    said = " ".join(command("report", "logs").stdout.split())
    assert "metadata: kv_cache=fp8, api_key=(hidden" in said
    assert "system_fingerprint: fp_7" in said
    assert '"thinking_token_budget": 16384' in report()["runs"][0]["command"]
    (table,) = [each for each in tables() if "median output tokens" in each.lines[0]]
    found = [(line["median output tokens"], line["rows at the output limit"]) for line in table.lines]
    assert found == [("300", "0"), ("900", "2")]


def test_the_command_of_an_extended_run_is_the_plain_one_for_all_its_rows():
    given = "eval inspect_tasks/mrcr -T source=synthetic -T needles=2,4 -T per_bin=1 -T max_context="
    model = ["--model", "mrcr-baseline/reader"]
    cli(*shlex.split(f"{given}8k"), *model)
    cli(*shlex.split(f"{given}16k"), *model, "-T", f"skip={next(Path('logs').iterdir())}")
    said = report()["runs"][0]["command"]
    assert sorted(said.split()) == sorted(["inspect", *f"{given}16k".split(), *model])


def test_a_completed_gate_has_no_command():
    run(synthetic(per_bin=30), log_dir="a")
    gate = run(mrcr(against="a", margin=0.4))
    run(mrcr(against="a", skip=gate.location))
    assert "from a baseline" in report()["runs"][0]["why_no_command"]


def test_references_take_percentages_round_lengths_and_any_kind_of_space():
    path = Path("figures.csv")
    path.write_text(
        "label,needles,bin,score\nGPT 5,8,128000,85.3\nGPT\xa05,8,1000000,0.5\n", encoding="utf-8"
    )
    (found,) = read_references(path, percent=True)
    assert found.scores == {BY_LABEL["64k-128k"]: pytest.approx(0.853), BY_LABEL["512k-1m"]: 0.005}
    run(synthetic())
    assert "with --percent one up to 100" in command("report", "logs", "--reference", path, status=1).output
    path.write_text("label,needles,bin,score\nGPT 5,8,8k,0.5\n")
    assert read_references(path, percent=True)[0].scores == {BY_LABEL["4k-8k"]: 0.5}
