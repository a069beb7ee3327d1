import hashlib
import json
import resource
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants

from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.files import cache
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.sources import local
from support.evals import metrics, run
from support.rows import content, openai_record, rewrite, save

RECORDS = [openai_record(0), openai_record(1, needles=4), openai_record(2)]

pytestmark = pytest.mark.usefixtures("byte_tokens")


@pytest.fixture
def clean():
    return content(save(RECORDS, Path("clean.jsonl")))


def test_a_second_start_reads_and_counts_nothing_and_an_edit_is_noticed(monkeypatch):
    path = save(RECORDS, Path("rows.csv"))
    before = DataRequest(path).load()
    with monkeypatch.context() as patch:
        for name in ("inspect_tasks.mrcr_data.files.converted.read_rows", "tiktoken.get_encoding"):
            patch.setattr(name, None)
        patch.setattr(local, "file_sha256", None)
        assert DataRequest(path).load() == before
    after = DataRequest(rewrite(path, lambda data: data.replace(b"Ode", b"Oda"))).load()
    assert "Oda" in after.rows[0].answer
    assert after.origin["sha256"] != before.origin["sha256"]


def test_without_a_vocabulary_lengths_are_estimated_and_the_log_says_so(monkeypatch, warnings):
    path = save(RECORDS, Path("rows.csv"))
    with monkeypatch.context() as patch:
        patch.setattr("tiktoken.get_encoding", None)
        assert run(mrcr(path)).eval.metadata["mrcr"]["data"]["lengths"] == "estimated"
    assert "estimated from characters" in warnings[0]
    assert "lengths" not in mrcr(path).metadata["mrcr"]["data"]


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data.replace(b"Ode", b"Oda")])
@pytest.mark.parametrize("arguments", [{}, {"deal": 1}, {"every_needle": True}])
def test_a_damaged_text_is_rebuilt_before_any_of_it_is_used(clean, damage, arguments):
    targets = [sample.target for sample in mrcr("clean.jsonl", **arguments).dataset]
    (text,) = cache.cache_path("local").rglob("text")
    whole = text.read_bytes()
    rewrite(text, damage)
    log = run(mrcr("clean.jsonl", **arguments))
    assert sorted(sample.output.completion for sample in log.samples) == sorted(targets)
    assert metrics(log, "ratio")["mean"] == 1
    assert text.read_bytes() == whole


def test_an_entry_is_not_rebuilt_from_a_file_that_has_changed_since(clean):
    row = DataRequest("clean.jsonl").load().rows[0]
    for path in (*cache.cache_path("local").rglob("text"), Path("clean.jsonl")):
        rewrite(path, lambda data: data.replace(b"Ode", b"Oda"))
    with pytest.raises(ValueError, match="has changed during the run"):
        row.messages()
    assert content(save(RECORDS, Path("clean.jsonl"))) == clean


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"[]",
        lambda data: data.replace(b'"offset"', b'"o"'),
        lambda data: data.replace(b"Ode", b"Oda"),
        lambda data: json.dumps(json.loads(data) | {"records": json.loads(data)["records"][1:]}).encode(),
    ],
    ids=["empty", "a list", "a field", "an answer", "a row"],
)
def test_a_damaged_index_is_rebuilt(clean, damage):
    rewrite(*cache.cache_path("local").rglob("index.json"), damage)
    assert content("clean.jsonl") == clean


@pytest.mark.parametrize("stamp", [b"", b"\xff", b"../x"])
def test_a_damaged_stamp_serves_no_other_files_rows(clean, stamp):
    other = content(save(RECORDS[1:], Path("other.jsonl")))
    for path in cache.cache_path("local", "stamps").iterdir():
        path.write_bytes(stamp)
    assert content("clean.jsonl") == clean
    assert content("other.jsonl") == other


@pytest.mark.parametrize("damage", [lambda data: b"damaged" * 100, lambda data: data[:4096] + b"x" * 8192])
def test_damaged_token_counts_are_made_again(clean, damage):
    rewrite(cache.cache_path("tokens.sqlite"), damage)
    assert content("clean.jsonl") == clean


def test_a_cache_that_cannot_be_written_is_named_or_serves_what_it_has(clean):
    # Permissions do not bind root, so a file stands where a folder is needed.
    shutil.rmtree(cache.cache_path("local", "stamps"))
    cache.cache_path("local", "stamps").touch()
    assert content("clean.jsonl") == clean
    shutil.rmtree(constants.HF_ASSETS_CACHE)
    Path(constants.HF_ASSETS_CACHE).touch()
    with pytest.raises(ValueError, match=f"cache at {constants.HF_ASSETS_CACHE}.*HF_HOME"):
        content("clean.jsonl")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_full_disk_is_not_blamed_on_the_file_and_leaves_no_entry(clean, kind):
    path, limits = save(RECORDS, Path(f"rows.{kind}")), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(ValueError, match="Could not write to the cache"):
            content(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert content(path) == clean


def test_a_conversations_hash_is_that_of_its_compact_json_whatever_its_characters():
    text = "".join(map(chr, [*range(0x250), 0x2028, 0xFFFF, 0x1F600]))
    (row,) = DataRequest(save([openai_record(texts=[f"a{text}", "b"])], Path("rows.jsonl"))).load().rows
    history = json.dumps([*row.messages()[:-1], ("user", "")], separators=(",", ":"))
    assert hashlib.sha256(history.encode()).hexdigest().startswith(row.conversation)
