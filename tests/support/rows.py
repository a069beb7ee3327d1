"""Small rows in both releases' columns, and ways to save them."""

import csv
import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.mrcr_data.sources import prose

ORDINALS = ["first", "second", "third", "fourth"]


def piece(key):
    return prose.write(Random(key), "letter", "kites")


def openai_record(number=0, needles=2, texts=None):
    texts = texts or [
        f'Ode {n} of row {number}, "quoted"; naïve ☃\n\n{piece(f"{number}/{n}")[:200]} '
        for n in range(needles)
    ]
    prefix, ordinal = f"Pre{number:07d}", number % len(texts) + 1
    messages = [{"role": "user", "content": "Examples.\nUser: write a ode about tea\nAssistant: Tea."}]
    for text in texts:
        for request, reply in (
            ("write a ode about tea", text),
            ("write a ode about rain", "Wet <|endoftext|>"),
        ):
            messages += [{"role": "user", "content": request}, {"role": "assistant", "content": reply}]
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(ordinal, "th")
    question = (
        f"Prepend {prefix} to the {ordinal}{suffix} (1 indexed) ode about tea. Do not include any other text."
    )
    return {
        "prompt": json.dumps([*messages, {"role": "user", "content": question}]),
        "answer": prefix + texts[ordinal - 1],
        "random_string_to_prepend": prefix,
    }


def deepmind_record(conversation=0, ordinal=1, tokens=5000):
    texts = [piece(f"{conversation}/{n}") for n in range(3)]
    request = "User: Write a letter about kites in {} style.\n\nAssistant: {}\n\n"
    examples = (
        f"======== EXAMPLE 1 ========\n{request.format('formal', 'An example.')}======== EXAMPLE 3 ========\n"
    )
    turns = (
        request.format("formal", texts[0])
        + request.format("archaic", texts[2])
        + request.format("formal", texts[1])
    )
    prefix = f"Dm{conversation:05d}{ordinal:05d}"
    question = (
        f"User: Prepend {prefix} to the {ORDINALS[ordinal - 1]} letter about kites in a formal style. "
        "Do not include any other text in your response.\n\nAssistant:"
    )
    return {
        "queries": examples + turns + question,
        "answer": prefix + texts[ordinal - 1],
        "context_len": tokens,
        "view_ops": question,
        "num_relevant": 2,
    }


def save(records, path, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding=encoding) as file:
            writer = csv.DictWriter(file, records[0], **{"lineterminator": "\n"} | dialect)
            writer.writeheader()
            writer.writerows(records)
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=1), encoding=encoding)
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding=encoding)
    return path


def content(source, **filters):
    rows = DataRequest(source, filters=Filters(**filters)).load().rows
    return [(row.id, row.bin, row.tokens, row.prefix, row.answer, row.messages()) for row in rows]


def rewrite(path, change, suffix=""):
    target = path.with_name(path.name + suffix)
    target.write_bytes(change(path.read_bytes()))
    return target


def deepmind_groups(subjects, conversation=0, tokens=5000):
    """One conversation, as DeepMind's long files are. Each subject has two needles, and a row for each."""
    topics = ["old " * (number % 4) + f"topic {number}" for number in range(subjects)]
    texts = {
        (topic, n): piece(f"{conversation}/{topic}/{n}")[:300].strip() for n in (0, 1) for topic in topics
    }
    turns = "======== EXAMPLE 3 ========\n" + "".join(
        f"User: Write a letter about {topic} in formal style.\n\nAssistant: {text}\n\n"
        for (topic, _), text in texts.items()
    )
    records = []
    for number, topic in enumerate(topics):
        prefix = f"Dm{conversation:05d}{number:05d}"
        for n in (0, 1):
            question = (
                f"User: Prepend {prefix} to the {ORDINALS[n]} letter about {topic} in a formal style. "
                "Do not include any other text in your response.\n\nAssistant:"
            )
            asked = {"queries": turns + question, "answer": prefix + texts[topic, n]}
            records.append(asked | {"context_len": tokens, "num_relevant": 2})
    return records
