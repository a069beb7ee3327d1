"""Windows's limits, imitated here: short paths, a Western code page, and no removing an open file."""

import gzip
import json
import ntpath
import os
import subprocess
import sys
from pathlib import Path

import datasets
import psutil
import pytest

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.origins import PINNED
from support.evals import run, synthetic
from support.hub import Hub
from support.rows import deepmind_record, openai_record, rewrite, save
from support.serving import Files

MAX_PATH = 259
HOME = ntpath.join("C:\\Users", "u" * 37)
CP1252 = {"PYTHONIOENCODING": "cp1252", "INSPECT_DISPLAY": "plain"}

WATCHED_RUN = """
import sys, inspect_ai
opened = set()
sys.addaudithook(lambda event, args: event in ("open", "os.mkdir") and opened.add(str(args[0])))
arguments = {"num_examples": 2, "needles": 2}
(log,) = inspect_ai.eval("inspect_tasks/mrcr", "mrcr-baseline/reader", task_args=arguments, display="none")
print(log.status, *opened, sep="\\n")
"""


def test_the_first_run_on_openais_data_opens_no_path_that_is_too_long(tmp_path_factory):
    save([openai_record(row) for row in range(400)], Path("hub/2needle/2needle_1.parquet"))
    home = str(tmp_path_factory.mktemp("h"))
    as_a_user = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "XDG_"))}
    with Hub({PINNED: Path("hub").absolute()}) as hub:
        environment = as_a_user | {"HOME": home, "HF_ENDPOINT": hub.url}
        printed = subprocess.check_output([sys.executable, "-c", WATCHED_RUN], env=environment, text=True)
    status, *paths = printed.splitlines()
    # A lock file's name can hold the whole of another path.
    on_windows = [
        path.replace(home, HOME).replace(home.replace("/", "_"), HOME) for path in paths if home in path
    ]
    assert status == "success"
    assert any("parquet" in path for path in on_windows)
    assert max(map(len, on_windows)) <= MAX_PATH


def test_a_report_that_is_redirected_is_in_utf_8():
    run(synthetic(per_bin=2))
    code = (
        "from inspect_tasks.commands.main import main\n"
        "for format in ('table', 'markdown', 'csv'):\n"
        "    main(['report', 'logs', '--label', 'mrcr-baseline/reader=\\u0141', '--format', format], "
        "standalone_mode=False)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | CP1252).decode()
    assert "\N{GREATER-THAN OR EQUAL TO}8k" in printed
    assert printed.count("\N{LATIN CAPITAL LETTER L WITH STROKE}") >= 3


def test_a_search_that_is_redirected_prints_its_metrics():
    arguments = ["-Tsource=synthetic", "-Tneedles=2", "-Tbins=8k", "-Tthreshold=0.5"]
    program = [Path(sys.executable).with_name("inspect"), "eval", "inspect_tasks/mrcr", *arguments]
    printed = subprocess.check_output([*program, "--model", "mrcr-baseline/reader"], env=os.environ | CP1252)
    assert b"k@2n" in printed


@pytest.fixture
def removed_while_open(monkeypatch):
    """The names of the files that were removed while this process had them open or mapped."""
    found, unlink = [], os.unlink

    def watched(path, **options):
        process = psutil.Process()
        held = [*process.open_files(), *(process.memory_maps() if sys.platform == "linux" else [])]
        name = Path(path).name
        found.extend(name for each in held if Path(each.path).name == name and not name.endswith(".lock"))
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", watched)
    return found


@pytest.mark.parametrize("kind", [".parquet", ".arrow"])
def test_an_unpacked_table_is_closed_before_it_is_removed(removed_while_open, kind):
    records = [openai_record(row) for row in range(3)]
    datasets.Dataset.from_list(records).save_to_disk("saved")
    table = save(records, Path("rows.parquet")) if kind == ".parquet" else next(Path("saved").glob("*.arrow"))
    assert len(mrcr(rewrite(table, gzip.compress, ".gz")).dataset) == 3
    assert removed_while_open == []


def test_a_damaged_download_is_closed_before_it_is_removed(removed_while_open, monkeypatch):
    name = "mrcr_v2p1_8needle_in_(4096,8192)_dynamic_fewshot_text_style_fast.csv"
    save([deepmind_record() | {"num_relevant": json.dumps([])}] * 2, Path("bucket", name))
    with Files(Path("bucket").absolute()) as server:
        monkeypatch.setenv("INSPECT_TASKS_DEEPMIND_URL", server.url)
        with pytest.raises(InputError, match="is removed"):
            mrcr("deepmind", bins="8k")
    assert removed_while_open == []
