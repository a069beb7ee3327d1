import bz2
import gzip
import io
import json
import lzma
import math
import shutil
import zipfile
from functools import partial
from pathlib import Path

import datasets
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.files import file_formats, parsing
from support.evals import run, values
from support.rows import content, deepmind_record, openai_record, rewrite, save

RECORDS = [openai_record(0), openai_record(1, needles=4), openai_record(2)]
JSON = st.recursive(st.none() | st.integers() | st.text(), st.lists, max_leaves=5)
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}

pytestmark = pytest.mark.usefixtures("byte_tokens")


@pytest.fixture
def clean():
    return content(save(RECORDS, Path("clean.jsonl")))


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
    with pytest.raises(ValueError, match=r"rows.*truncated"):
        content(rewrite(path, lambda data: data[:-12]))


@pytest.mark.parametrize(
    ("name", "member"), [("rows.csv.zip", "export"), ("data.zip", "a/rows.CSV"), ("data.zip", "rows.parquet")]
)
def test_a_zip_archive_is_read_and_a_damaged_one_refused(clean, name, member):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("a")
        archive.write(save(RECORDS, Path("rows.parquet" if "parquet" in member else "rows.csv")), member)
        archive.writestr("__MACOSX/._rows", "")
    assert content(name) == clean
    for damage in (lambda data: data[:90] + b"\xff" * 30 + data[120:], lambda data: data[:-40]):
        with pytest.raises(ValueError, match=f"{name}.*damaged"):
            content(rewrite(Path(name), damage))


def test_packed_text_may_be_utf16(clean):
    assert content(rewrite(save(RECORDS, Path("rows.jsonl"), "utf-16"), gzip.compress, ".GZ")) == clean


@pytest.mark.parametrize(
    "above",
    ["A report,,,\n,,,\n", "sep=,\n", "\n\nPrompt and answer; by us\n", '"Two\nlines"\n', '5" disks\n'],
)
def test_lines_above_the_header_are_passed_over(clean, above):
    assert content(rewrite(save(RECORDS, Path("rows.csv")), lambda data: above.encode() + data)) == clean


@pytest.mark.parametrize("separator", ";\t|")
def test_the_separator_is_the_one_between_known_columns(clean, separator):
    records = [{"Notes, if any, in short": ""} | record for record in RECORDS]
    assert content(save(records, Path("rows.csv"), delimiter=separator)) == clean


def test_a_file_with_no_header_is_refused_with_its_first_line():
    Path("rows.csv").write_text("Scores,2026\n1,2\n")
    with pytest.raises(ValueError, match=r"lacks the column prompt.*'Scores,2026'"):
        mrcr("rows.csv")


@pytest.mark.parametrize("prefix", ["0012345678", "2025-04-12", "1e10", "NA", "true"])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "json"])
def test_a_prefix_stays_text(kind, prefix):
    record = {name: value.replace("Pre0000000", prefix) for name, value in RECORDS[0].items()}
    assert content(save([record], Path(f"rows.{kind}")))[0][3] == prefix


@pytest.mark.parametrize("end", [b",x\n", b",,,,,,,,,,,x\n"])
def test_a_row_with_more_cells_than_the_header_is_refused(clean, end):
    path = save(RECORDS, Path("rows.csv"))
    assert content(rewrite(path, lambda data: data[:-1] + b",,\n")) == clean
    with pytest.raises(ValueError, match=r"row 3: .*fields"):
        content(rewrite(path, lambda data: data[:-1] + end))


def as_parts(record):
    messages = json.loads(record["prompt"])
    parts = [
        [{"type": "text", "text": text} for text in (m["content"][:9], m["content"][9:])] for m in messages
    ]
    return record | {"prompt": [m | {"content": p} for m, p in zip(messages, parts, strict=True)]}


def as_nemo(record, gym):
    record = dict(record)
    messages = json.loads(record.pop("prompt"))
    prompt = {"responses_create_params": {"input": messages}} if gym else {"messages": messages}
    return prompt | {"expected_answer": record.pop("answer")} | record


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet"])
@pytest.mark.parametrize(
    "change",
    [
        as_parts,
        partial(as_nemo, gym=False),
        partial(as_nemo, gym=True),
        lambda r: r | {"n_needles": math.nan},
    ],
    ids=["parts", "nemo skills", "nemo gym", "nan"],
)
def test_rows_as_other_tools_write_them_are_read(clean, kind, change):
    assert content(save(list(map(change, RECORDS)), Path(f"rows.{kind}"))) == clean


def test_a_column_may_first_appear_late_in_a_large_file(clean):
    records = [RECORDS[0] | {"notes": "x" * 2**17}] * 90 + [RECORDS[1] | {"date_added": "?"}]
    path = save(records, Path("rows.jsonl"))
    assert content(path, needles=4) == clean[1:2]
    # When this fails, the JSON loader of `datasets` can replace `file_formats._json_values`.
    with pytest.raises(ValueError, match="column names don't match"):
        list(datasets.IterableDataset.from_json(str(path), cache_dir="cache"))


@given(
    st.lists(JSON.map(lambda value: {"key": value})),
    st.sampled_from([None, 1]),
    st.sampled_from(["", "\n \n"]),
)
def test_json_values_are_read_however_they_lie_on_lines(values, indent, between):
    text = between.join(json.dumps(value, indent=indent) for value in values)
    assert list(file_formats._json_values(io.StringIO(text))) == values
    if values:
        with pytest.raises(ValueError, match="ends inside"):
            list(file_formats._json_values(io.StringIO(text[:-1])))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("open.json", "[" * 100_000),
        ("deep.jsonl", '{"prompt":' + "[" * 5000 + "]" * 5000 + "}"),
        ("deep.json", json.dumps(RECORDS[0])[:-1] + ', "more":' + "[" * 100 + "]" * 100 + "}"),
        ("deep.csv", "prompt,answer,random_string_to_prepend\n" + "[" * 100_000 + ",a,a"),
    ],
    ids=lambda value: value[:10],
)
def test_deep_nesting_is_refused(name, text):
    Path(name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}, row 1: .* limit of 100 levels"):
        mrcr(name)


@pytest.mark.parametrize("column", ["prompt", "answer"])
def test_half_a_surrogate_pair_is_refused(column):
    with pytest.raises(ValueError, match=r"rows.jsonl, row 1: .*surrogate.*\\ud83d"):
        mrcr(save([RECORDS[0] | {column: RECORDS[0][column].replace("Ode", "\ud83d")}], Path("rows.jsonl")))


def test_text_that_is_not_utf8_is_refused():
    with pytest.raises(ValueError, match=r"rows.csv: .*Save the file as UTF-8"):
        mrcr(rewrite(save(RECORDS, Path("rows.csv")), lambda data: data.decode().encode("cp1252", "ignore")))


def test_a_prompt_that_lost_its_end_is_refused():
    whole, long = deepmind_record(), openai_record(texts=["x" * 40_000, "y"])
    for records in (
        [whole, whole | {"queries": whole["queries"][:-200].ljust(32_767)}],
        [long, long | {"prompt": long["prompt"][:32_767]}],
    ):
        with pytest.raises(ValueError, match=r"row 2: .*32,767 characters, where spreadsheets truncate"):
            mrcr(save(records, Path("rows.csv")))
    with pytest.raises(ValueError, match="row 1: the prompt never gives the prefix 'Pre0000000'"):
        mrcr(save([RECORDS[0] | {"prompt": json.loads(RECORDS[0]["prompt"])[:-2]}], Path("rows.json")))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train.jsonl", "test.jsonl"),
        ("Train/a.csv", "mrcr_test_1.csv"),
        ("data/train-00000-of-00001.parquet",) * 2,
    ],
)
def test_split_chooses_the_files_of_a_folder(train, test, warnings):
    save(RECORDS[:2], Path("folder", train))
    save(RECORDS[2:], Path("folder", test.replace("train", "test")))
    assert [len(mrcr("folder", split).dataset) for split in ("train", "test")] == [2, 1]
    with pytest.raises(ValueError, match=r"split='dev'.*test, train"):
        mrcr("folder", split="dev")
    assert not warnings


def test_a_lone_split_needs_no_argument_and_an_unnamed_one_draws_a_warning(warnings):
    save(RECORDS[:2], Path("folder/test.jsonl"))
    assert len(mrcr("folder").dataset) == len(mrcr("folder", "test").dataset) == 2
    save(RECORDS[2:], Path("folder/latest.jsonl"))
    assert len(mrcr("folder").dataset) == 1
    assert ["leaves out files whose names give another: test.jsonl" in each for each in warnings] == [True]


def test_a_wrong_needle_count_and_repeated_rows_draw_warnings_at_every_start(warnings):
    save([RECORDS[0], RECORDS[2] | {"n_needles": 8}], Path("folder/a.jsonl"))
    save([RECORDS[0]], Path("folder/a.csv"))
    for name in ("first", "cached"):
        mrcr(shutil.copytree("folder", name))
        assert "1 of 2 rows, first in row 2, n_needles" in warnings[-2]
        assert f"{name}, " in warnings[-1]
        assert "1 of 3 rows are duplicates, such as 2n-0001 of 2n-0000" in warnings[-1]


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


def test_a_row_with_its_own_wording_runs(served, warnings):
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
    assert sample.id == "2n-0000"
    assert sample.metadata["ordinal"] == 2
    assert sample.scores["outcome"].value == "wrong_nth"
    assert "never gives the prefix" in warnings[0]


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
    with pytest.raises(ValueError, match=rf"bad\.{kind}, row [13]: .*truncated"):
        mrcr(rewrite(path, lambda data: data[:-100]))
    with pytest.raises(ValueError, match="row 1: it lacks the column answer, random_string_to_prepend"):
        mrcr(save([{"prompt": "[]"}], path))


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv"])
def test_a_row_past_the_size_limit_is_refused(kind, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_ROW_CHARS", 10_000)
    with pytest.raises(ValueError, match=r"big.*over the limit"):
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


def test_a_duplicate_row_counts_once_and_the_others_keep_their_ids():
    path = save([openai_record(number) for number in (0, 0, 1)], Path("rows.jsonl"))
    assert [sample.id for sample in mrcr(path, per_bin=2).dataset] == ["2n-0000", "2n-0002"]
