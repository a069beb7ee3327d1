"""Gates on a real model that can do small rows in part: SmolLM2-1.7B-Instruct, on Ollama."""

import csv
import io
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from random import Random

import numpy as np
from scipy.stats import BootstrapMethod, pearsonr

from benchmarks.measuring import Bench
from inspect_tasks.mrcr_data.dialogue import as_nth
from inspect_tasks.mrcr_data.sources import prose
from tests.support.real import OLLAMA, serving_ollama

_MODEL = os.environ.get("LLAMA_LARGE_GGUF")
_QUANTIZE = os.environ.get("LLAMA_QUANTIZE")
_CONVERSATIONS = 200
_NEEDLES = 2
_MARGIN = 0.1
_TEMPERATURE = 0.4
_COARSE = "Q3_K_S"
_SENTENCES = (
    "My grandmother kept a photograph of {} above her kitchen table.",
    "Nobody in our town had ever thought much about {}.",
    "A new museum of {} will open in Lisbon next spring.",
    "Children often draw {} with bright yellow crayons.",
    "He wrote three long books on {} and never sold a copy.",
    "Why do {} appear so often in old fairy tales?",
    "Scientists say that we still know little about {}.",
    "Last night I dreamed of {} and woke up laughing.",
    "The lecture on {} was cancelled because of heavy snow.",
    "She would rather talk about {} than about politics.",
    "Every Friday the radio plays a quiz about {}.",
    "You can learn patience by simply watching {}.",
)


def real_model(bench: Bench) -> Iterator[str]:
    if not (OLLAMA and _QUANTIZE and _MODEL):
        yield "skipped, as it needs OLLAMA_PROGRAM, LLAMA_QUANTIZE and LLAMA_LARGE_GGUF"
        return
    # The logs are kept, so that their misses can be read.
    logs = Path("logs/real_model").absolute()
    logs.mkdir(parents=True)
    rows = logs / "rows.jsonl"
    rows.write_text("".join(json.dumps(_record(Random(number))) + "\n" for number in range(_CONVERSATIONS)))
    coarse = bench.work / "coarse.gguf"
    quantize = [_QUANTIZE, "--allow-requantize", _MODEL, coarse, _COARSE]
    subprocess.run(quantize, check=True, capture_output=True)

    def serving(model: object) -> AbstractContextManager[str]:
        return serving_ollama(bench.work, f"FROM {model}\nPARAMETER num_thread 1\n", CONTEXT_LENGTH=2048)

    def run(url: str, name: str, seed: int, **arguments: object) -> str:
        given = [f"-T{argument}={value}" for argument, value in arguments.items()]
        model = ["--model", "ollama/small", "--model-base-url", f"{url}/v1", "--max-connections", 1]
        sampling = ["--temperature", _TEMPERATURE, "--seed", seed, "--max-tokens", 40]
        options = [*model, *sampling, "--display", "plain", "--log-dir", logs / name]
        cost = bench.run("inspect", "eval", "inspect_tasks/mrcr", *given, *options)
        said = [line for line in cost.output.splitlines() if line.startswith("MRCR with")]
        return " ".join([f"{name}, in {cost.seconds / 60:.0f} minutes.", *said])

    with serving(_MODEL) as url:
        yield run(url, "baseline", seed=1, source=rows, every_needle=True)
    yield f"baseline: {_summary(logs / 'baseline')}"
    gate = {"against": logs / "baseline", "margin": _MARGIN, "bin_margin": _MARGIN}
    for name, model in (("repeat", _MODEL), ("coarse", coarse)):
        with serving(model) as url:
            yield run(url, name, seed=2, **gate)
            (log,) = (logs / name).glob("*.eval")
            yield f"{name}, as a gate: {_compared(logs / 'baseline', log)}"
            if len(_rows(log)) < _CONVERSATIONS * _NEEDLES:
                yield run(url, name, seed=2, skip=log, **gate)
        yield f"{name}, in full: {_compared(logs / 'baseline', logs / name)}; {_summary(logs / name)}"
    yield f"coarse against the repeat, which has its seed: {_compared(logs / 'repeat', logs / 'coarse')}"
    for first, second in (("baseline", "repeat"), ("repeat", "coarse"), ("baseline", "coarse")):
        yield f"{first} and {second}: {_noise(_rows(logs / first), _rows(logs / second))}"


def _record(rng: Random) -> dict[str, str]:
    """A row in OpenAI's format: two worked examples, and then needles of one sentence among other replies."""
    examples = Random("examples")
    opening = "At the end I will ask you to copy one of your replies word for word, as in these examples."
    for ordinal in (2, 1):
        messages, answer, _ = _conversation(examples, ordinal)
        said = "\n".join(f"{each['role'].title()}: {each['content']}" for each in messages)
        opening += f"\n\n{said}\nAssistant: {answer}"
    messages, answer, prefix = _conversation(rng, rng.randint(1, _NEEDLES))
    prompt = json.dumps([{"role": "user", "content": opening}, *messages])
    return {"prompt": prompt, "answer": answer, "random_string_to_prepend": prefix}


def _conversation(rng: Random, ordinal: int) -> tuple[list[dict[str, str]], str, str]:
    """Messages that end by asking for a needle, with the right answer and its prefix."""
    topic, other = rng.sample(prose.TOPICS, 2)
    topics = rng.sample([topic] * _NEEDLES + [other], _NEEDLES + 1)
    messages, needles = [], []
    for about, sentence in zip(topics, rng.sample(_SENTENCES, len(topics)), strict=True):
        reply = sentence.format(about)
        messages.append({"role": "user", "content": f"write a sentence about {about}"})
        messages.append({"role": "assistant", "content": reply})
        needles += [reply] if about == topic else []
    prefix = f"X{rng.randrange(100, 1000)}"
    question = (
        f"Prepend {prefix} to the {as_nth(ordinal)} (1 indexed) sentence about {topic}. "
        "Do not include any other text in your response."
    )
    return [*messages, {"role": "user", "content": question}], prefix + needles[ordinal - 1], prefix


def _compared(baseline: Path, candidate: Path) -> str:
    margins = ["--margin", str(_MARGIN), "--bin-margin", str(_MARGIN)]
    command = [sys.executable, "-m", "inspect_tasks", "compare", baseline, candidate, "--format", "json"]
    found = json.loads(subprocess.run([*command, *margins], capture_output=True, check=False).stdout)
    figures = "{difference:+.3f} [{low:+.3f}, {high:+.3f}] on {rows} questions".format(**found)
    return f"{found['verdict']}, {figures}, of which {len(found['flipped']['changed'])} have another answer"


def _rows(place: Path) -> list[dict[str, str]]:
    command = [sys.executable, "-m", "inspect_tasks", "report", place, "--format", "rows"]
    return list(csv.DictReader(io.StringIO(subprocess.check_output(command, text=True))))


def _summary(place: Path) -> str:
    rows = _rows(place)
    outcomes = dict(Counter(row["outcome"] for row in rows).most_common())
    return f"mean {np.mean([float(row['score']) for row in rows]):.3f}, {outcomes}"


def _noise(first: list[dict[str, str]], second: list[dict[str, str]]) -> str:
    """How two runs' differences on a conversation's two questions correlate, with a bootstrap interval."""
    before = {row["id"]: float(row["score"]) for row in first}
    by_conversation = defaultdict(list)
    for row in sorted(second, key=lambda row: row["id"]):
        by_conversation[row["id"].partition("-q")[0]].append(float(row["score"]) - before[row["id"]])
    published, further = np.array(list(by_conversation.values())).T
    found = pearsonr(published, further)
    low, high = found.confidence_interval(method=BootstrapMethod(rng=np.random.default_rng(0)))
    return (
        f"the differences within a conversation correlate by {found.statistic:.2f} [{low:.2f}, {high:.2f}]; "
        f"their standard deviations are {published.std():.2f} and, on further questions, {further.std():.2f}"
    )
