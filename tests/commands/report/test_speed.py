"""The times in the report and in `compare`, and counts that a server did not report."""

import json
import time
from pathlib import Path
from statistics import median

import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.solver import generate

from support.chat import Batches, in_turn, nested
from support.commands import cli
from support.evals import command, only_log, report, run, synthetic, tables
from support.ollama import Ollama
from support.shared import ROOT


def slowly(request):
    time.sleep(0.3)
    return request.copy()


def seconds(place="logs"):
    return [cell["seconds"] for cell in report(place)["runs"][-1]["cells"]]


def answered_times(log):
    events = [event for sample in log.samples for event in sample.events if event.event == "model"]
    return [event.output.time for event in events if not (event.error or event.output.error)]


def with_times(log, times):
    """Rewrite a log with these times, one for each sample, so that a test need not wait for them."""
    log = read_eval_log(log.location)
    for sample, each in zip(log.samples, times, strict=True):
        sample.scores["outcome"].metadata["seconds"] = each
    write_eval_log(log)


def test_a_rows_time_is_that_of_its_answered_calls_without_failed_tries(served, no_waits):
    def fails_slowly(request):
        slowly(request)
        return nested("Try later.", status=503)

    log = served(synthetic(), in_turn(*[fails_slowly] * 3, slowly), solver=[generate(), generate()])
    assert len(answered_times(log)) == 2
    assert seconds() == [pytest.approx(sum(answered_times(log)))]
    assert seconds()[0] >= 0.3
    cli("score", log.location, "--action", "overwrite", "--overwrite")
    assert seconds() == [pytest.approx(sum(answered_times(log)))]


def test_ollamas_time_holds_the_reading_of_the_prompt():
    class SlowReader(Ollama):
        def answer(self, method, path, body):
            time.sleep(0.3 if path == "/api/chat" else 0)
            return super().answer(method, path, body)

    with SlowReader(window=100_000) as server:
        run(synthetic(), "ollama/m", model_base_url=f"{server.url}/v1")
    assert seconds()[0] >= 0.3


def test_a_refusal_and_an_output_from_the_cache_have_no_time(served):
    task = synthetic("8k,16k")

    def answer(request):
        return nested("The prompt is too long.") if request.chars > 40_000 else request.copy()

    log = served(task, answer, cache=True, log_dir="first")
    assert seconds("first") == [*answered_times(log), None]
    served(task, cache=True)
    assert seconds() == [None, None]
    assert set(report()["runs"][0]["usage"].values()) == {0}
    assert not any("seconds" in table.title for table in tables())


def test_recorded_responses_have_no_time_and_no_counts():
    (row,) = synthetic().dataset
    Path("said.jsonl").write_text(json.dumps({"id": row.id, "response": row.target}))
    run(synthetic(), "mrcr-recorded/mine", model_args={"file": "said.jsonl"})
    assert seconds() == [None]
    assert set(report()["runs"][0]["usage"].values()) == {None}
    assert "not reported" in command("report", "logs").stdout


def test_a_batch_has_no_time():
    with Batches() as server:
        where = {"model_base_url": f"{server.url}/v1", "model_args": {"api_key": "none"}}
        run(synthetic(), "openai/gpt-4.1", batch={"size": 1, "send_delay": 0.01, "tick": 0.01}, **where)
    assert only_log().samples[0].output.time > 0
    assert seconds() == [None]


def test_a_releases_log_has_its_times():
    stored = ROOT / "tests/release/0.3.0/ollama.eval"
    times = {}
    for sample in read_eval_log(stored).samples:
        times.setdefault(sample.metadata["bin"], []).append(sample.output.time)
    assert seconds(stored) == list(map(median, times.values()))


def test_the_report_has_medians_and_compare_has_the_median_of_the_rows_ratios(served):
    task = synthetic("8k,16k", per_bin=3)
    with_times(served(task, log_dir="logs/a", max_connections=4), [1, 2, 30, 10, 10, None])
    with_times(served(task, log_dir="logs/b", max_connections=4), [3, 6, 3, None, None, 5])
    assert [seconds("logs/a"), seconds("logs/b")] == [[2, 10], [3, 5]]
    (table,) = [each for each in tables("--percent") if "Median seconds" in each.title]
    assert [(line["4k-8k"], line["8k-16k"]) for line in table.lines] == [("2", "10"), ("3", "5")]
    assert "connections" not in table.title
    found = json.loads(command("compare", "logs/a", "logs/b", "--format", "json", status=4).stdout)
    assert [each["time_ratio"] for each in found["bins"]] == [3, None]
    assert found["warnings"] == []


@pytest.mark.parametrize(
    ("options", "said"), [({"max_connections": 2}, "2"), ({"max_connections": 8, "max_samples": 1}, "1")]
)
def test_different_numbers_of_connections_are_named(served, options, said):
    served(synthetic(every_needle=True), log_dir="logs/a")
    served(synthetic(every_needle=True), log_dir="logs/b", **options)
    assert "time ratio" not in command("compare", "logs/a", "logs/b", status=4).stdout
    served(synthetic(every_needle=True), log_dir="c", **options)
    assert "time ratio" in command("compare", "logs/b", "c", status=4).stdout
    (table,) = [each for each in tables() if "Median seconds" in each.title]
    assert "different numbers of connections" in table.title
    assert {line["connections"] for line in table.lines} == {"Inspect's default", said}


@pytest.mark.parametrize(
    ("details", "cached"), [(None, None), ({"cached_tokens": 0}, 0), ({"cached_tokens": 7}, 7)]
)
def test_a_count_that_the_server_did_not_report_is_unknown(served, details, cached):
    served(synthetic(), lambda request: request.reply(request.copy(), prompt_tokens_details=details))
    usage = report()["runs"][0]["usage"]
    assert (usage["cached_tokens"], usage["reasoning_tokens"]) == (cached, None)
    assert usage["input_tokens"] > 4000
    assert ("from the prompt cache" in command("report", "logs").stdout) == (cached is not None)
