"""What the opt-in tests against real inference servers share."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from inspect_tasks.commands.report.assembly import Report

from .commands import cli
from .evals import only_log
from .rows import openai_record, save
from .shared import ROOT, shared

GGUF = os.environ.get("LLAMA_GGUF")
OLLAMA = os.environ.get("OLLAMA_PROGRAM")
_TEXTS = ["Tea is warm and good.", "Leaves in a pot."]
_NOTES = {
    "English": "It rained all morning, and we stayed in to read by the fire.",
    "Finnish": "Aamupäivällä satoi kaatamalla, joten jäimme sisälle lukemaan takkatulen ääreen.",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving_ollama(folder, modelfile, **settings):
    """The address of a new Ollama that has the model `small`. It keeps its files and log in the folder."""
    host = f"127.0.0.1:{free_port()}"
    settings |= {"HOST": host, "MODELS": folder / "models", "NO_CLOUD": 1}
    environment = os.environ | {f"OLLAMA_{name}": str(value) for name, value in settings.items()}
    environment["HOME"] = str(folder)
    (folder / "Modelfile").write_text(modelfile)
    log = folder / "ollama.log"
    with log.open("w") as output:
        server = subprocess.Popen([OLLAMA, "serve"], env=environment, stdout=output, stderr=output)
    try:
        while f"Listening on {host}" not in log.read_text():
            assert server.poll() is None
            time.sleep(0.1)
        subprocess.run(
            [OLLAMA, "create", "small"], env=environment, cwd=folder, check=True, capture_output=True
        )
        yield f"http://{host}"
    finally:
        server.terminate()
        server.wait()


def row(number, opening_words=10, turns=0, language="English"):
    """A small row, grown by words in its opening message and by short turns after it."""
    record = openai_record(number, texts=_TEXTS)
    first, *rest = json.loads(record["prompt"])
    filler = [
        {"role": role, "content": content}
        for turn in range(turns)
        for role, content in (("user", f"write a note about day {turn}"), ("assistant", _NOTES[language]))
    ]
    return record | {"prompt": json.dumps([first | {"content": "tea " * opening_words}, *filler, *rest])}


def one_token(url, record):
    """The server's reply to a row that is sent by hand, with room for one token."""
    body = {"model": "small", "messages": json.loads(record["prompt"]), "max_tokens": 1}
    return httpx.post(f"{url}/v1/chat/completions", json=body, timeout=300).json()


def rows_around(window, url):
    """Rows below, just below, just above and far above a window, in each language, with their tokens."""
    found = []
    for language in _NOTES:
        for tokens in (window * 3 // 4, window - 1, window + 1, window * 5):
            shape = {"number": len(found), "turns": 3, "language": language}
            # Each further word of the opening is one token.
            short = one_token(url, row(**shape))["usage"]["prompt_tokens"]
            found.append((row(**shape, opening_words=10 + tokens - short), tokens))
    return found


def standings():
    """The standing of each row in the one log, as the report has it."""
    (found,) = Report(["logs"]).runs
    return [each.status for each in sorted(found.run.rows, key=lambda each: each.id)]


def run_command(rows, model, url, *options):
    """Runs `inspect eval inspect_tasks/mrcr.py` on these rows. Returns its log and output."""
    source = save(rows, Path("rows.jsonl"))
    server = ["--model", model, "--model-base-url", f"{url}/v1", "-M", "api_key=none"]
    common = ["--temperature", "0", "-T", f"source={source}"]
    task = os.path.relpath(ROOT / "inspect_tasks/mrcr.py")
    output = cli(
        "eval", task, *server, *common, *options, env={"TIKTOKEN_CACHE_DIR": str(shared("tiktoken"))}
    )
    return only_log(), output
