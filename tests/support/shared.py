"""Real graded responses and a tokenizer vocabulary, which are not part of the repository."""

import csv
import json
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{name}, which is not part of the repository")
    return path


def shared_records(name):
    return [json.loads(line) for line in shared(name).read_text(encoding="utf-8").splitlines()]


def shared_table(name):
    return list(csv.DictReader(shared(name).read_text(encoding="utf-8").splitlines()))
