"""Against a real llama.cpp server. Set LLAMA_SERVER to its program and LLAMA_GGUF to a small chat model."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from inspect_ai import eval

from inspect_tasks.mrcr import mrcr
from support.evals import values
from support.real import GGUF, free_port, row, run_command
from support.rows import save

PROGRAM = os.environ.get("LLAMA_SERVER")

pytestmark = [
    pytest.mark.skipif(not (PROGRAM and GGUF), reason="opt-in: set LLAMA_SERVER and LLAMA_GGUF"),
    pytest.mark.usefixtures("byte_tokens"),
]


class Llama:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        options = f"-c 512 -np 1 --offline --host 127.0.0.1 --port {self.port}".split()
        self.process = subprocess.Popen([PROGRAM, "-m", GGUF, *options], stderr=subprocess.DEVNULL)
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


def test_a_row_that_fits_is_graded_and_those_just_and_far_above_the_window_overflow(llama):
    rows = [row(number, opening_words=words) for number, words in enumerate([10, 350, 400, 5000])]
    log, output = run_command(rows, "openai-api/llama/small", llama.url, "--max-tokens", "20")
    assert log.status == "success"
    assert [value == "overflow" for value in values(log, "outcome").values()] == [False, False, True, True]
    assert log.results.scores[0].scored_samples == 2
    assert output.count("exceeds the available context size") == 1


def test_a_row_that_fills_the_window_is_graded_and_names_the_window(llama, warnings):
    log = llama.run([300], max_tokens=400, extra_body={"ignore_eos": True})
    assert (list(values(log, "outcome").values()), log.results.scores[0].scored_samples) == (
        ["output_cut"],
        1,
    )
    assert [("larger window" in text, "--max-tokens" in text) for text in warnings] == [(True, False)]


def test_a_server_that_is_killed_and_restarted_loses_no_sample(llama):
    def kill_and_restart():
        while not (llama.get("slots") or [{}])[0].get("is_processing"):
            time.sleep(0.05)
        llama.stop()
        time.sleep(60)
        llama.start()

    outage = threading.Thread(target=kill_and_restart, daemon=True)
    outage.start()
    log = llama.run([100, 110, 120, 130], max_tokens=30)
    outage.join()
    assert (log.status, log.results.scores[0].scored_samples) == ("success", 4)
    assert any(event.event == "model" and event.error for sample in log.samples for event in sample.events)
