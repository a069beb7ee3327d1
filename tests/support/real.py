"""What the opt-in tests against real inference servers share."""

import json
import os
import socket
from pathlib import Path

from .commands import cli
from .evals import only_log
from .rows import openai_record, save
from .shared import ROOT, shared

GGUF = os.environ.get("LLAMA_GGUF")
_TEXTS = ["Tea is warm and good.", "Leaves in a pot."]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def row(number, opening_words=10, turns=0):
    """A small row, grown by words in its opening message and by short turns after it."""
    record = openai_record(number, texts=_TEXTS)
    first, *rest = json.loads(record["prompt"])
    filler = [
        {"role": role, "content": content}
        for turn in range(turns)
        for role, content in (
            ("user", f"write a note about day {turn}"),
            ("assistant", "It rained all morning, and we stayed in to read by the fire."),
        )
    ]
    return record | {"prompt": json.dumps([first | {"content": "tea " * opening_words}, *filler, *rest])}


def run_command(rows, model, url, *options):
    """Runs `inspect eval inspect_tasks/mrcr.py` on these rows, one at a time. Returns its log and output."""
    source = save(rows, Path("rows.jsonl"))
    server = ["--model", model, "--model-base-url", f"{url}/v1", "-M", "api_key=none"]
    common = ["--temperature", "0", "--max-samples", "1", "-T", f"source={source}"]
    task = os.path.relpath(ROOT / "inspect_tasks/mrcr.py")
    output = cli(
        "eval", task, *server, *common, *options, env={"TIKTOKEN_CACHE_DIR": str(shared("tiktoken"))}
    )
    return only_log(), output
