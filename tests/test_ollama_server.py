"""Against a real Ollama. Set OLLAMA_PROGRAM to its program and LLAMA_GGUF to a small chat model."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support.evals import report
from support.real import GGUF, free_port, row, run_command

PROGRAM = os.environ.get("OLLAMA_PROGRAM")
WINDOW = 1024

pytestmark = pytest.mark.skipif(not (PROGRAM and GGUF), reason="opt-in: set OLLAMA_PROGRAM and LLAMA_GGUF")


@pytest.fixture
def ollama(tmp_path):
    """The address of a server that has the model `small`, and writes its debug log to `ollama.log`."""
    host = f"127.0.0.1:{free_port()}"
    settings = {
        "HOST": host,
        "MODELS": tmp_path / "models",
        "NO_CLOUD": 1,
        "CONTEXT_LENGTH": WINDOW,
        "DEBUG": 1,
    }
    environment = os.environ | {f"OLLAMA_{name}": str(value) for name, value in settings.items()}
    environment["HOME"] = str(tmp_path)
    Path("Modelfile").write_text(f"FROM {GGUF}\n")
    with Path("ollama.log").open("w") as log:
        server = subprocess.Popen([PROGRAM, "serve"], env=environment, stdout=log, stderr=log)
    try:
        while f"Listening on {host}" not in Path("ollama.log").read_text():
            assert server.poll() is None
            time.sleep(0.1)
        subprocess.run([PROGRAM, "create", "small"], env=environment, check=True, capture_output=True)
        yield f"http://{host}"
    finally:
        server.terminate()
        server.wait()


def logged_by_ollama():
    """For each request in turn, the warnings that Ollama's debug log calls for."""
    requests = re.split(r'POST +"/v1/chat/completions"', Path("ollama.log").read_text())[:-1]
    phrases = {"input_cut": "truncating input", "window_full": "context limit hit"}
    return [{kind for kind, words in phrases.items() if words in request} for request in requests]


@pytest.mark.parametrize("model", ["ollama/small", "openai-api/local/small"])
def test_the_flags_agree_with_ollamas_debug_log_on_every_row(ollama, model):
    # 25 turns fit with less than one message to spare. No count tells that from a cut, so it is flagged.
    sizes = [
        *({"turns": turns} for turns in (0, 12, 22, 24, 26, 30, 200)),
        *({"opening_words": words} for words in (500, 880, 900, 5000)),
        {"opening_words": 400, "turns": 15},
    ]
    rows = [row(number, **size) for number, size in enumerate(sizes)]
    # The second epoch sends each prompt again.
    log, output = run_command(rows, model, ollama, "--max-tokens", "40", "--epochs", "2")

    samples = sorted(log.samples, key=lambda sample: sample.started_at)
    flags = [set(sample.scores["outcome"].metadata["troubles"]) for sample in samples]
    logged = logged_by_ollama()
    assert log.status == "success"
    assert [each & {"input_cut", "window_full"} for each in flags] == logged
    assert {frozenset(each) for each in logged} >= {frozenset(), frozenset({"input_cut"})}
    assert {"input_cut", "window_full"} in logged

    cut = {sample.id for sample, each in zip(samples, logged, strict=True) if "input_cut" in each}
    assert report()["runs"][0]["input_cut_rows"] == sorted(cut)
    assert output.count("MRCR input_cut") == 1
    assert "window is 1,024 tokens" in output
