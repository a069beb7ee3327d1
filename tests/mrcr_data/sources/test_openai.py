import csv
import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download

from inspect_tasks.commands import task_arguments
from inspect_tasks.model_calls.tokens import MOST_CHARS_PER_TOKEN
from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.files.cache import file_sha256
from inspect_tasks.mrcr_data.origins import PINNED
from inspect_tasks.mrcr_data.sources.openai import pinned_entries
from support.evals import command, run, values
from support.hub import Hub
from support.rows import openai_record, rewrite, save
from support.shared import shared

OLD, LATER = "a" * 40, "b" * 40
FILE = "2needle/2needle_1.parquet"


@pytest.fixture(scope="module")
def commits(tmp_path_factory):
    folders = {commit: tmp_path_factory.mktemp("commit") for commit in (PINNED, OLD, LATER)}
    records = [openai_record(row) for row in range(800)]
    for part in (0, 1):
        name = f"2needle/2needle_{part}.parquet"
        save(records[400 * part :][:400], folders[PINNED] / name)
        save(records[2 * part :][:2], folders[LATER] / name)
    save(records[:3], folders[OLD] / "2needle.parquet")
    return folders


@pytest.fixture
def hub(commits, use_hub):
    with Hub(dict(commits), {"main": PINNED, "next": LATER}) as server:
        use_hub(server.url)
        yield server


@pytest.fixture
def without_xet(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)


def download(**options):
    return Path(hf_hub_download("openai/mrcr", FILE, repo_type="dataset", revision=PINNED, **options))


def test_one_bin_downloads_one_file_and_the_server_gets_each_conversation_as_stored(
    hub, served, chat, capsys
):
    log = served(mrcr(needles=2, bins="4k-8k", per_bin=3))
    assert hub.downloads == ["2needle/2needle_1.parquet"]
    assert values(log, "ratio") == {"2n-0400": 1, "2n-0401": 1, "2n-0402": 1}
    received = sorted((request.body["messages"] for request in chat.requests), key=lambda m: m[-1]["content"])
    assert received == [json.loads(openai_record(row)["prompt"]) for row in (400, 401, 402)]
    assert all(request.body.keys() == {"model", "messages"} for request in chat.requests)
    assert log.eval.metadata["mrcr"]["data"] == {"source": "openai", "revision": PINNED}
    assert "3 rows, about 17,500 input tokens" in capsys.readouterr().err


def test_once_downloaded_it_runs_offline(hub, use_hub, closed_port):
    mrcr(needles=2, bins="8k")
    use_hub(closed_port)
    assert values(run(mrcr(needles=2, bins="8k", num_examples=1)), "ratio") == {"2n-0400": 1}


def test_no_network_and_no_cache_names_the_ways_out():
    with pytest.raises(ValueError, match=r"not in the cache.*source=synthetic.*local files"):
        mrcr(needles=2)


def test_an_interrupted_download_is_not_taken_for_a_whole_one(hub, waits, without_xet):
    hub.cut_at = 0
    with pytest.raises(ValueError, match="Could not download"):
        mrcr(needles=2, bins="8k")
    hub.cut_at = None
    assert len(mrcr(needles=2, bins="8k").dataset) == 101


def test_a_busy_hub_is_waited_for(hub, waits, without_xet):
    hub.api_refusals, hub.refusals = [429, 503], [503, 429, 503]
    assert len(mrcr(needles=2, bins="8k", per_bin=2).dataset) == 2
    assert hub.api_refusals == []
    assert hub.refusals == []
    assert len(waits) == 5


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.parametrize("layout", ["shared store", "older", "no links", "copied"])
def test_an_intact_file_loads_from_any_layout_of_the_hubs_cache(
    hub, layout, online, monkeypatch, use_hub, closed_port
):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_SHARED_BLOBS", layout == "older")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_SYMLINKS", layout == "no links")
    path = download()
    assert path.is_symlink() == (layout != "no links")
    assert (path.resolve().name == file_sha256(path)) == (layout == "older")
    if layout == "copied":
        copy = shutil.copytree(constants.HF_HUB_CACHE, Path("copy").absolute())
        shutil.rmtree(constants.HF_HUB_CACHE)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(copy))
    if not online:
        use_hub(closed_port)
    assert len(mrcr(needles=2, bins="8k", per_bin=2).dataset) == 2
    assert hub.downloads == [FILE]


def test_a_mirror_that_serves_only_files_is_enough(hub):
    hub.has_api = False
    assert len(mrcr(needles=2, bins="8k", per_bin=2).dataset) == 2


def test_a_changed_byte_is_found_by_the_hubs_checksum_and_the_remedy_works(hub):
    path = download()
    path.chmod(0o644)
    rewrite(path, lambda data: data.replace(b"Pre0000400", b"Pre0000999"))
    with pytest.raises(ValueError, match=f"is damaged: its SHA-256.* hf download openai/mrcr {FILE}"):
        mrcr(needles=2, bins="8k", per_bin=2)
    download(force_download=True)
    assert len(mrcr(needles=2, bins="8k", per_bin=2).dataset) == 2


def test_a_file_that_cannot_be_read_is_named_offline(hub, use_hub, closed_port):
    path = download()
    path.chmod(0o644)
    rewrite(path, lambda data: data[:-9])
    use_hub(closed_port)
    with pytest.raises(ValueError, match=f"{path} may be damaged.*--force-download"):
        mrcr(needles=2, bins="8k", per_bin=2)


def test_plan_asks_before_it_downloads_another_revision(hub, monkeypatch):
    monkeypatch.setattr(task_arguments, "_UNASKED_BYTES", 10)
    assert "must download" in command("plan", "-T", "revision=next", status=1).stderr
    assert hub.downloads == []


def test_other_files_under_the_pinned_name_are_refused(hub, commits):
    hub.commits[PINNED] = commits[LATER]
    with pytest.raises(ValueError, match="has 2 rows, but has 400"):
        mrcr(needles=2)


def test_a_revision_before_the_fix_runs_with_a_warning(hub, warnings, byte_tokens):
    log = run(mrcr(needles=2, revision=OLD))
    assert values(log, "ratio") == {"2n-0000": 1, "2n-0001": 1, "2n-0002": 1}
    assert [warning for warning in warnings if "before the fix" in warning]


def test_a_branch_is_logged_as_its_commit_and_works_offline(hub, warnings, byte_tokens, monkeypatch):
    online = mrcr(needles=2, revision="next")
    assert online.metadata["mrcr"]["data"] == {"source": "openai", "revision": LATER}
    assert [sample.id for sample in online.dataset] == ["2n-0000", "2n-0001", "2n-0002", "2n-0003"]
    assert not warnings
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert mrcr(needles=2, revision="next").metadata == online.metadata


def test_a_branch_at_the_pinned_commit_needs_no_counting(hub):
    assert len(mrcr(needles=2, bins="8k", revision="main").dataset) == 101


def test_an_unknown_revision_is_named(hub):
    with pytest.raises(ValueError, match="revision='nope' is not a commit"):
        mrcr(revision="nope")


@pytest.mark.parametrize(
    ("index", "row"), [(0, "2n-0400"), (399, "2n-0799")], ids=["selected", "not selected"]
)
def test_a_pinned_file_with_a_row_too_long_for_its_bin_is_refused(use_hub, index, row):
    records = [openai_record(number) for number in range(400)]
    records[index] = openai_record(texts=["Long. " * 20_000, "Short."])
    save(records, Path("hub/2needle/2needle_1.parquet"))
    with Hub({PINNED: Path("hub").absolute()}) as hub:
        use_hub(hub.url)
        with pytest.raises(ValueError, match=f"Row {row} .* too many for the bin"):
            mrcr(needles=2, bins="8k", per_bin=1)


def test_no_real_row_is_too_long_for_its_bin():
    with shared("row_sizes.csv").open() as file:
        chars = {(int(row["needles"]), int(row["row"])): int(row["n_chars"]) for row in csv.DictReader(file)}
    for entry in pinned_entries():
        assert chars[entry.needles, entry.row] <= entry.bin.high * MOST_CHARS_PER_TOKEN


def test_a_flaw_in_a_published_row_stops_no_run(use_hub, warnings):
    records = [openai_record(number) for number in range(400)]
    records[0]["prompt"] = records[0]["prompt"].replace("Wet", "Wet \\ud83d")
    records[1]["prompt"] = records[1]["prompt"].replace("Pre0000001", "Other00001")
    records[2]["answer"] = records[2]["answer"].removeprefix("Pre0000002")
    save(records, Path("hub", FILE))
    with Hub({PINNED: Path("hub").absolute()}) as hub:
        use_hub(hub.url)
        log = run(mrcr(needles=2, bins="8k", per_bin=4))
    assert list(values(log, "ratio").values()) == [1, 0, 1, 1]
    assert "Wet \ufffd" in log.samples[0].messages[4].text
    assert ["never gives the prefix" in warning for warning in warnings][:1] == [True]
