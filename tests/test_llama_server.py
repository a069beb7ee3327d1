"""Against a real llama.cpp server. Set LLAMA_SERVER to its program and LLAMA_GGUF to a small chat model."""

import os
import re
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from inspect_ai import eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes

from inspect_tasks import with_retry
from inspect_tasks.mrcr import mrcr
from support.evals import quiz, report, values
from support.real import GGUF, free_port, row, rows_around, run_command, standings
from support.rows import save

PROGRAM = os.environ.get("LLAMA_SERVER")
WINDOW = 512

pytestmark = [
    pytest.mark.skipif(not (PROGRAM and GGUF), reason="opt-in: set LLAMA_SERVER and LLAMA_GGUF"),
    pytest.mark.usefixtures("byte_tokens"),
]


class Llama:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        options = f"-c {WINDOW} --offline --host 127.0.0.1 --port {self.port}".split()
        with Path("llama.log").open("a") as log:
            self.process = subprocess.Popen([PROGRAM, "-m", GGUF, *options], stderr=log)
        while self.process.poll() is None and not self.get("health"):
            time.sleep(0.1)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def get(self, path):
        with suppress(httpx.HTTPError):
            return httpx.get(f"{self.url}/{path}", timeout=60).raise_for_status().json()

    def run(self, sizes, **options):
        """A row for each size, which is the number of words in its opening message."""
        records = [row(number, opening_words=words) for number, words in enumerate(sizes)]
        task = mrcr(save(records, Path("rows.jsonl")))
        where = {"model_base_url": f"{self.url}/v1", "model_args": {"api_key": "none"}}
        return eval(task, "openai-api/llama/small", temperature=0, **where, **options)[0]


@pytest.fixture
def llama():
    server = Llama()
    server.start()
    yield server
    server.stop()


def test_with_no_option_each_rows_standing_agrees_with_the_servers_log(llama):
    rows, tokens = zip(*rows_around(WINDOW, llama.url), strict=True)
    before = len(Path("llama.log").read_text())
    log, output = run_command(rows, "openai-api/llama/small", llama.url)
    logged = Path("llama.log").read_text()[before:]

    assert log.status == "success"
    assert standings() == ["refused" if count > WINDOW else "graded" for count in tokens]
    refused = re.findall(r"send_error: .* request \((\d+) tokens\) exceeds", logged)
    assert sorted(map(int, refused)) == sorted(count for count in tokens if count > WINDOW)
    for sample in log.samples:
        if usage := sample.output.usage:
            is_full = sample.scores["outcome"].metadata["troubles"] == ["window_full"]
            assert f"n_tokens = {usage.total_tokens - 1}, truncated = {int(is_full)}" in logged
    assert "Context size has been exceeded" in logged
    assert output.count("one request at a time") == 1


def test_a_row_that_fills_the_window_is_graded_and_names_the_window(llama, warnings):
    log = llama.run([300], max_tokens=400, extra_body={"ignore_eos": True})
    assert list(values(log, "outcome").values()) == ["output_cut"]
    assert log.results.scores[0].scored_samples == 1
    assert [("larger window" in text, "--max-tokens" in text) for text in warnings] == [(True, False)]


def test_feedback_against_a_seeded_resample_on_one_first_attempt(llama):
    sums = [Sample(f"What is {n} times {n + 7}?", target=str(n * (n + 7)), id=n) for n in range(3, 15)]
    where = {"model_base_url": f"{llama.url}/v1", "model_args": {"api_key": "none"}}
    options = {"seed": 7, "temperature": 1, "max_tokens": 40, "cache": True, "max_samples": 1}
    answers = {}
    for mode in ("feedback", "resample"):
        task = with_retry(quiz(dataset=sums, scorer=includes()), mode=mode)
        (log,) = eval(task, "openai-api/llama/small", **where, **options)
        scores = [sample.scores["retry_reward"] for sample in log.samples]
        answers[mode] = [[attempt["answer"] for attempt in score.metadata["attempts"]] for score in scores]
    assert [row[0] for row in answers["feedback"]] == [row[0] for row in answers["resample"]]
    found = report()
    feedback, resample = found["runs"]
    assert resample["retries"] >= 10
    assert resample["repeated"] < resample["retries"] / 4
    assert resample["attempts"][0]["spent"] == feedback["attempts"][0]["spent"] > 0
    assert any("tokens" in comparison for comparison in found["comparisons"])


def test_a_server_that_is_killed_and_restarted_loses_no_sample(llama):
    def kill_and_restart():
        while not any(slot["is_processing"] for slot in llama.get("slots") or []):
            time.sleep(0.05)
        llama.stop()
        time.sleep(60)
        llama.start()

    outage = threading.Thread(target=kill_and_restart, daemon=True)
    outage.start()
    log = llama.run([100, 110, 120, 130], max_tokens=30)
    outage.join()
    assert log.status == "success"
    assert log.results.scores[0].scored_samples == 4
    assert any(event.event == "model" and event.error for sample in log.samples for event in sample.events)
