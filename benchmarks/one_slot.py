"""The prompt tokens that a real llama.cpp with one slot processes, by its own count."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from random import Random

import httpx

from benchmarks.measuring import Bench
from inspect_tasks.mrcr_data.sources import prose
from tests.support.real import GGUF, free_port

_PROGRAM = os.environ.get("LLAMA_SERVER")
_ROWS = 3
_NEEDLES = 8
_REPLY_CHARS = 420


def one_slot(bench: Bench) -> Iterator[str]:
    if not (_PROGRAM and GGUF):
        yield "skipped, as it needs LLAMA_SERVER and LLAMA_GGUF"
        return
    rows = bench.work / "one_slot.jsonl"
    rows.write_text("".join(json.dumps(_record(number)) + "\n" for number in range(_ROWS)), encoding="utf-8")

    def processed(slots: int, *options: str, every_needle: bool) -> int:
        with llama_server(str(GGUF), slots) as url:
            llama = replace(bench, environment=bench.environment | {"BENCH_BASE_URL": f"{url}/v1"})
            llama.eval(
                "inspect_tasks/mrcr.py", "--max-tokens", "4", *options, source=rows, every_needle=every_needle
            )
            counters = httpx.get(f"{url}/metrics").text
        return round(float(re.findall(r"^llamacpp:prompt_tokens_total (\S+)", counters, re.MULTILINE)[0]))

    one = processed(1, every_needle=False)
    yield f"one question of each of {_ROWS} rows: {one:,} tokens"
    every = processed(1, every_needle=True)
    yield f"all {_NEEDLES} needles: {every:,} tokens, {every / one:.2f} times"
    on_two = processed(2, "--max-connections", "2", every_needle=True)
    yield f"the same on two slots, with two connections: {on_two:,} tokens, {on_two / one:.2f} times"


def _record(number: int) -> dict[str, str]:
    """A row in OpenAI's format, which shares no opening with another."""
    rng = Random(number)
    messages = [{"role": "user", "content": prose.write(rng, "letter", "rain")[:_REPLY_CHARS]}]
    for topic in ("kites", "rivers") * _NEEDLES:
        messages.append({"role": "user", "content": f"write a letter about {topic}"})
        messages.append({"role": "assistant", "content": prose.write(rng, "letter", topic)[:_REPLY_CHARS]})
    prefix = f"Prefix{number:04d}"
    question = f"Prepend {prefix} to the 1st (1 indexed) letter about kites. Do not include any other text."
    return {
        "prompt": json.dumps([*messages, {"role": "user", "content": question}]),
        "answer": prefix + messages[2]["content"],
        "random_string_to_prepend": prefix,
    }


@contextmanager
def llama_server(model: str, slots: int, *more: str) -> Iterator[str]:
    """A new server, which keeps no prompt but those in its slots. Yields its address."""
    port = free_port()
    cache = f"-c {4096 * slots} -np {slots} --cache-ram 0"
    options = f"{cache} --metrics --offline --host 127.0.0.1 --port {port}".split()
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [str(_PROGRAM), "-m", model, *options, *more], stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None and not _is_up(url):
                time.sleep(0.1)
            yield url
        finally:
            process.kill()


def _is_up(url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health").is_success
    return False
