"""Gates on a real model that can do small rows in part: SmolLM2-1.7B-Instruct, on llama.cpp."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean, pvariance

from benchmarks.measuring import Bench
from benchmarks.one_slot import llama_server
from inspect_tasks.commands.compare.pairing import pair
from inspect_tasks.mrcr_data.dialogue import as_nth
from inspect_tasks.mrcr_data.sources import prose
from inspect_tasks.mrcr_stopping.gate import GateRule
from inspect_tasks.regression.findings import Margins, PairedRow, decide

_MODEL = os.environ.get("LLAMA_LARGE_GGUF")
_CONVERSATIONS = 120
_NEEDLES = 2
_MARGINS = Margins(0.1, 0.1)
_TEMPERATURE = 0.7
_ORDERS = 200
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
    if not (os.environ.get("LLAMA_SERVER") and _MODEL):
        yield "skipped, as it needs LLAMA_SERVER and LLAMA_LARGE_GGUF"
        return
    # The logs are kept, so that their misses can be read.
    logs = Path("logs/real_model").absolute()
    logs.mkdir(parents=True)
    rows = logs / "rows.jsonl"
    rows.write_text("".join(json.dumps(_record(Random(number))) + "\n" for number in range(_CONVERSATIONS)))

    def run(url: str, name: str, *options: object, **arguments: object) -> str:
        given = [f"-T{argument}={value}" for argument, value in arguments.items()]
        common = ["--model", "openai-api/bench/m", "--max-connections", 1, "--display", "plain"]
        llama = replace(bench, environment=bench.environment | {"BENCH_BASE_URL": f"{url}/v1"})
        cost = llama.run(
            "inspect", "eval", "inspect_tasks/mrcr", *given, *common, *options, "--log-dir", logs / name
        )
        said = [line for line in cost.output.splitlines() if line.startswith("MRCR with")]
        return " ".join([f"{name}, in {cost.seconds / 60:.0f} minutes.", *said[-1:]])

    def gated(url: str, name: str, *options: object) -> Iterator[str]:
        gate = {"against": logs / "baseline", "margin": _MARGINS.overall, "bin_margin": _MARGINS.in_a_bin}
        yield run(url, name, *options, **gate)
        (log,) = (logs / name).glob("*.eval")
        if pair(str(logs / "baseline"), str(log)).candidate.run.gate:
            run(url, name, *options, skip=log, **gate)
        yield f"{name}, in full: {_noise(pair(str(logs / 'baseline'), str(logs / name)).rows)}"

    with llama_server(_MODEL, 1) as url:
        sampling = "--temperature", _TEMPERATURE, "--max-tokens", 40, "--seed", 1
        yield run(url, "baseline", *sampling, source=rows)
        yield from gated(url, "another-seed", "--seed", 2)
    with llama_server(_MODEL, 1, "--cache-type-k", "q8_0") as url:
        yield from gated(url, "8-bit-keys")
        yield from gated(url, "8-bit-keys-another-seed", "--seed", 3)


def _noise(rows: list[PairedRow]) -> str:
    """How two runs differ, and how many questions a gate needs on them in many orders."""
    differences = [row.candidate.low - row.baseline.low for row in rows]
    low, high = decide(rows, _MARGINS).overall.interval
    needed, passed = [], []
    for order in range(_ORDERS):
        rule = GateRule([row._replace(group=f"{order} {row.group}") for row in rows], _MARGINS)
        for row in rows:
            rule.record(row.id, row.candidate, refused=False)
        needed.append(len(rule.rows_needed()))
        passed.append(rule.findings().verdict == "pass")
    return (
        f"from {fmean(row.baseline.low for row in rows):.3f} by {fmean(differences):+.3f} "
        f"[{low:+.3f}, {high:+.3f}]; {fmean(map(bool, differences)):.0%} of {len(rows)} scores differ, with "
        f"a variance of {pvariance(differences):.4f}; a gate needs {fmean(needed):.0f} questions, and passes "
        f"{fmean(passed):.0%} of the time"
    )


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
