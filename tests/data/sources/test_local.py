import bz2
import gzip
import json
import lzma
import zipfile
from pathlib import Path

import datasets
import pyarrow as pa
import pytest

from inspect_tasks.data.files import cache
from inspect_tasks.data.files import reading as files
from inspect_tasks.data.request import DataRequest
from inspect_tasks.data.selection import Filters
from inspect_tasks.data.sources import local
from inspect_tasks.mrcr import mrcr
from support.evals import run, values
from support.rows import deepmind_record, openai_record, save

RECORDS = [openai_record(0), openai_record(1, needles=4), openai_record(2)]
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}

pytestmark = pytest.mark.usefixtures("byte_tokens")


def content(source, **filters):
    rows = DataRequest(source, filters=Filters(**filters)).load().rows
    return [(row.id, row.bin, row.tokens, row.prefix, row.answer, row.messages()) for row in rows]


@pytest.fixture
def clean():
    return content(save(RECORDS, Path("clean.jsonl")))


def rewrite(path, change, suffix=""):
    target = path.with_name(path.name + suffix)
    target.write_bytes(change(path.read_bytes()))
    return target


def test_needles_and_lengths_are_derived(clean):
    assert [row[0] for row in clean] == ["2n-0000", "4n-0000", "2n-0001"]
    stored = json.loads(RECORDS[0]["prompt"])
    assert [message._asdict() for message in clean[0][5]] == stored
    assert clean[0][2] == len((RECORDS[0]["answer"] + "".join(m["content"] for m in stored)).encode())
    assert clean[0][1].label == "under-4k"


def test_every_format_gives_the_same_scores():
    datasets.Dataset.from_list(RECORDS).save_to_disk("saved")
    sources = [
        "saved",
        *(save(RECORDS, Path(f"rows.{kind}")) for kind in ("parquet", "jsonl", "json", "csv")),
    ]
    first, *others = [values(run(mrcr(source), "mrcr-baseline/random-needle"), "ratio") for source in sources]
    assert others == [first] * 4
    assert 0 < min(first.values()) < 1


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv"])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_are_read_and_cut_ones_refused(clean, kind, suffix):
    path = rewrite(save(RECORDS, Path(f"rows.{kind}")), COMPRESSORS[suffix], suffix)
    assert content(path) == clean
    with pytest.raises(ValueError, match=r"rows.*cut off"):
        content(rewrite(path, lambda data: data[:-12]))


def test_a_zip_archive_is_read(clean):
    with zipfile.ZipFile("rows.csv.zip", "w") as archive:
        archive.write(save(RECORDS, Path("rows.csv")))
    assert content("rows.csv.zip") == clean


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv"])
@pytest.mark.parametrize(
    "variant",
    [
        lambda path: save(RECORDS, path, encoding="utf-8-sig"),
        lambda path: save(RECORDS, path, encoding="utf-16"),
        lambda path: rewrite(save(RECORDS, path), lambda data: data.replace(b"\n", b"\r\n")),
        lambda path: rewrite(save(RECORDS, path), lambda data: b"\n\n" + data + b"\n \n"),
        lambda path: save(RECORDS, path, delimiter=";"),
        lambda path: save(
            [{f" {name.upper().replace('_', ' ')}": v for name, v in r.items()} for r in RECORDS], path
        ),
        lambda path: save([{"": index} | r for index, r in enumerate(RECORDS)], path),
        lambda path: save(
            [r | {"n_needles": n} for r, n in zip(RECORDS, (2.0, "4E+00", None), strict=True)], path
        ),
        lambda path: save(RECORDS, path.with_stem("my rows [v2] (final), *")),
    ],
    ids=["bom", "utf16", "crlf", "blank", "semicolons", "upper", "index", "counts", "name"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(clean, kind, variant):
    assert content(variant(Path(f"rows.{kind}"))) == clean


def test_deepmind_columns_survive_crlf():
    path = save([deepmind_record(0, 2, tokens=9000)], Path("rows.csv"))
    expected = content(path)
    assert expected[0][1].label == "8k-16k"
    assert content(rewrite(path, lambda data: data.replace(b"\n", b"\r\n"))) == expected


def test_carriage_returns_that_belong_to_the_text_stay():
    record = openai_record(texts=["One\r\ntwo", "Three"])
    assert content(save([record], Path("rows.csv")))[0][4] == record["answer"]


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "json"])
def test_a_prompt_may_be_a_list(clean, kind):
    records = [record | {"prompt": json.loads(record["prompt"])} for record in RECORDS]
    assert content(save(records, Path(f"rows [1].{kind}"))) == clean


def test_json_may_hold_lines_or_a_wrapped_array(clean):
    assert content(save(RECORDS, Path("rows.jsonl")).rename("lines.json")) == clean
    assert content(save(RECORDS, Path("rows.json")).rename("array.jsonl")) == clean
    assert content(save({"data": RECORDS}, Path("wrapped.json"))) == clean


def test_a_downloaded_folder_is_read_in_order_without_its_other_files(clean):
    save(RECORDS[:2], Path("copy/a/0.parquet"))
    save(RECORDS[2:], Path("copy/a/1.parquet"))
    save(RECORDS, Path("copy/.cache/huggingface/x.json"))
    Path("copy/README.md").write_text("About")
    assert content("copy") == clean


def test_split_chooses_within_a_saved_dataset_dict():
    parts = {"train": RECORDS, "test": RECORDS[:1]}
    datasets.DatasetDict({k: datasets.Dataset.from_list(v) for k, v in parts.items()}).save_to_disk("saved")
    assert len(mrcr("saved", split="test").dataset) == 1
    with pytest.raises(ValueError, match=r"split='dev'.*train, test"):
        mrcr("saved", split="dev")


def test_a_row_with_its_own_wording_runs(served):
    messages = [
        ("user", "a joke"),
        ("assistant", "Ha."),
        ("user", "a joke"),
        ("assistant", "Ho."),
        ("user", "2nd?"),
    ]
    prompt = [{"role": role, "content": text} for role, text in messages]
    path = save([{"prompt": prompt, "answer": "xyHo.", "random_string_to_prepend": "xy"}], Path("own.json"))
    sample = served(mrcr(path), lambda _: "xyHa.").samples[0]
    assert (sample.id, sample.metadata["ordinal"], sample.scores["outcome"].value) == (
        "2n-0000",
        2,
        "wrong_nth",
    )


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "parquet"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"prompt": "[{"}, "prompt is not valid JSON"),
        ({"prompt": "[]"}, "prompt is not a list"),
        ({"prompt": '[{"role": "robot", "content": "x"}]'}, "message 1 has the unknown role 'robot'"),
        ({"prompt": '[{"role": "user"}]'}, "message 1 of prompt needs"),
        ({"answer": "no prefix"}, "the answer does not start with its prefix"),
        ({"answer": None}, "answer is"),
        ({"random_string_to_prepend": "Pre"}, "its prefix is 'Pre', but the question asks"),
    ],
)
def test_a_bad_row_is_refused_with_its_file_row_and_cause(kind, change, cause):
    with pytest.raises(ValueError, match=rf"bad\.{kind}, row 2: {cause}"):
        mrcr(save([RECORDS[0], RECORDS[1] | change], Path(f"bad.{kind}")))


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "parquet"])
def test_a_cut_file_and_a_missing_column_are_refused(kind):
    path = save(RECORDS, Path(f"bad.{kind}"))
    with pytest.raises(ValueError, match=rf"bad\.{kind}, row [13]: .*cut off"):
        mrcr(rewrite(path, lambda data: data[:-100]))
    with pytest.raises(ValueError, match="row 1: it lacks the column answer, random_string_to_prepend"):
        mrcr(save([{"prompt": "[]"}], path))


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv"])
def test_a_row_past_the_size_limit_is_refused(kind, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROW_CHARS", 10_000)
    monkeypatch.setattr(files, "_JSON_BUFFER", 1000)
    with pytest.raises(ValueError, match="row 2: it is over the limit"):
        mrcr(save([RECORDS[0], openai_record(texts=["long\n" * 9000, "b"])], Path(f"big.{kind}")))


def test_what_cannot_be_selected_or_mixed_is_refused():
    path = save(RECORDS, Path("rows/a.jsonl"))
    with pytest.raises(ValueError, match=r"needles=8 .* 2, 4"):
        mrcr(path, needles=8)
    with pytest.raises(ValueError, match=r"empty.*under-4k"):
        mrcr(path, bins="8k")
    save([deepmind_record()], Path("rows/b.csv"))
    with pytest.raises(ValueError, match="mixes rows"):
        mrcr("rows")
    with pytest.raises(ValueError, match="has no rows"):
        mrcr(save([], Path("empty.jsonl")))


def test_an_answer_that_is_not_the_needle_runs_with_a_warning(warnings):
    assert len(content(save([RECORDS[0] | {"answer": "Pre0000000Other"}], Path("odd.jsonl")))) == 1
    assert "1 of 1 rows, first in row 1" in warnings[0]


def test_a_second_start_reads_and_counts_nothing_and_an_edit_is_noticed(monkeypatch):
    path = save(RECORDS, Path("rows.csv"))
    before = DataRequest(path).load()
    with monkeypatch.context() as patch:
        for name in ("inspect_tasks.data.files.cache.read_records", "tiktoken.get_encoding"):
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


def test_a_damaged_cache_entry_is_rebuilt_or_refused(clean):
    (text,) = cache.cache_path("local").rglob("text")
    rewrite(text, lambda data: data[:-1])
    assert content("clean.jsonl") == clean
    rewrite(text, lambda data: data.replace(b"Ode", b"Oda"))
    with pytest.raises(ValueError, match="damaged"):
        content("clean.jsonl")
