from pathlib import Path
from statistics import stdev

import pytest

from inspect_tasks.commands import task_arguments
from inspect_tasks.mrcr import mrcr
from support.evals import command, metrics, run, values
from support.rows import deepmind_record, piece, save
from support.serving import Files, Reply


def name(low, needles=8):
    return f"mrcr_v2p1_{needles}needle_in_({low},{2 * low})_dynamic_fewshot_text_style_fast.csv"


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    records = [deepmind_record(conversation, ordinal) for ordinal in (1, 2) for conversation in range(3)]
    for power in range(12, 23):
        save(records, tmp_path / "bucket" / name(2**power))
    with Files(tmp_path / "bucket") as server:
        monkeypatch.setenv("INSPECT_TASKS_DEEPMIND_URL", server.url)
        yield server


def test_only_the_needed_files_are_downloaded_and_only_once(bucket):
    mrcr("deepmind", num_examples=2)
    assert bucket.downloads == [name(4096)]
    assert len(mrcr("deepmind").dataset) == 30
    assert mrcr("deepmind", bins="8m").dataset[0].id == "8n-8m-0000"
    assert bucket.downloads == [name(2**power) for power in (12, 13, 14, 15, 16, 22)]


def test_rows_of_a_conversation_run_together_with_prompt_caching(bucket):
    task = mrcr("deepmind", bins="8k")
    assert [sample.metadata["row"] for sample in task.dataset] == [0, 3, 1, 4, 2, 5]
    assert task.config.cache_prompt is True
    assert mrcr("deepmind", bins="8k", per_bin=3).config.cache_prompt is False


def test_the_prompt_is_one_message_and_the_standard_error_is_clustered(bucket, served, chat):
    records = [deepmind_record(conversation, ordinal) for ordinal in (1, 2) for conversation in range(3)]
    answers = {
        r["queries"]: f"\n {r['answer']}" if r["answer"].startswith("Dm00000") else "No." for r in records
    }
    log = served(mrcr("deepmind", bins="8k"), lambda request: answers[request.messages[0][1]])
    assert sorted(request.messages for request in chat.requests) == sorted([("user", q)] for q in answers)
    assert metrics(log, "ratio")["mean"] == pytest.approx(1 / 3)
    assert metrics(log, "ratio")["stderr"] == pytest.approx(stdev([1, 0, 0]) / 3**0.5)
    assert values(log, "outcome")["8n-8k-0000"] == "exact"


def test_one_conversation_gives_no_standard_error(bucket):
    assert "stderr" not in metrics(run(mrcr("deepmind", num_examples=2)), "ratio")


def test_the_reader_finds_every_needle(bucket):
    assert set(values(run(mrcr("deepmind", bins="8k")), "ratio").values()) == {1}


@pytest.mark.parametrize(
    ("text", "outcome", "said"),
    [("0/1", "wrong_nth", "needle 2 of 2; asked for 1"), ("0/2", "distractor", "in archaic style")],
)
def test_misses_are_explained(bucket, served, text, outcome, said):
    log = served(mrcr("deepmind", num_examples=1), lambda _: "Dm0000000001" + piece(text))
    assert log.samples[0].scores["outcome"].value == outcome
    assert said in log.samples[0].scores["outcome"].explanation


def test_a_broken_download_goes_on_where_it_stopped(bucket, waits):
    bucket.cut_at, bucket.refusals = 10_000, [429, 503]
    task = mrcr("deepmind", bins="8k")
    assert bucket.ranges[:2] == [9_999, 19_998]
    assert waits == [3, 6]
    assert set(values(run(task), "ratio").values()) == {1}
    assert not list(Path(".hf").rglob("*.download*"))


@pytest.mark.parametrize("changed", [False, True])
def test_the_next_run_resumes_a_download_unless_the_file_changed(bucket, monkeypatch, changed):
    bucket.cut_at = save([deepmind_record()], Path("one.csv")).stat().st_size
    with monkeypatch.context() as patch:
        answers = iter([bucket.answer, lambda *_: Reply(status=403)])
        patch.setattr(bucket, "answer", lambda *request: next(answers)(*request))
        with pytest.raises(ValueError, match=r"Could not download.*resume"):
            mrcr("deepmind", bins="8k")
    start, bucket.cut_at = bucket.cut_at - 1, None
    if changed:
        save([deepmind_record(7), deepmind_record(8)], bucket.folder / name(4096))
    assert (len(mrcr("deepmind", bins="8k").dataset), bucket.ranges) == ((2, []) if changed else (6, [start]))


def test_a_download_that_gets_no_further_or_stays_refused_ends(bucket, waits):
    for bucket.cut_at, bucket.refusals in ((1, []), (None, [503] * 99)):
        with pytest.raises(ValueError, match="Could not download"):
            mrcr("deepmind", bins="8k")
    assert len(waits) == 7
    assert sum(waits) > 300


def test_a_corrupt_download_is_named_and_fetched_anew(bucket):
    whole = (bucket.folder / name(4096)).read_bytes()
    (bucket.folder / name(4096)).write_bytes(whole[:-500])
    with pytest.raises(ValueError, match=r"truncated.*8n-4k-8k.download is removed"):
        mrcr("deepmind", bins="8k")
    (bucket.folder / name(4096)).write_bytes(whole)
    assert len(mrcr("deepmind", bins="8k").dataset) == 6
    assert bucket.ranges == []


def test_plan_asks_before_a_large_download(bucket, monkeypatch):
    monkeypatch.setattr(task_arguments, "_UNASKED_BYTES", 1.5 * (bucket.folder / name(4096)).stat().st_size)
    assert "must download" not in command("plan", "-T", "source=deepmind", "-T", "bins=8k").stderr
    assert "must download" in command("plan", "-T", "source=deepmind", status=1).stderr
    assert len(list(Path(".hf").rglob("index.json"))) == 2
    assert command("plan", "-T", "source=deepmind", input="y").stderr.count("must download") == 1


def test_an_unreachable_host_names_the_setting():
    with pytest.raises(ValueError, match=r"INSPECT_TASKS_DEEPMIND_URL.*source=synthetic"):
        mrcr("deepmind")


def test_a_download_with_no_content_length_is_never_taken_for_whole_when_cut_at_a_rows_end(bucket):
    file = bucket.folder / name(4096)
    half = len(
        save([deepmind_record(conversation, 1) for conversation in range(3)], Path("half.csv")).read_bytes()
    )
    bucket.answer = lambda *_: Reply(file.read_bytes(), headers=headers, cut_at=cut_at)
    headers, cut_at = {"Content-Length": None}, half
    with pytest.raises(ValueError, match="did not state the file's size"):
        mrcr("deepmind", bins="8k")
    headers["x-goog-stored-content-length"] = file.stat().st_size
    with pytest.raises(ValueError, match=f"sent {half:,} of"):
        mrcr("deepmind", bins="8k")
    cut_at = file.stat().st_size
    assert len(mrcr("deepmind", bins="8k").dataset) == 6
