"""The commands as users type them, each in a process of its own."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from inspect_ai.log import list_eval_logs, read_eval_log

from inspect_tasks.mrcr import mrcr
from inspect_tasks.retry import retry
from support.commands import cli, given, start
from support.evals import WITHOUT_MONITORING, metrics, only_log, report, run
from support.rows import deepmind_record, save
from support.shared import ROOT

SMALL = {"source": "synthetic", "max_context": "16k", "per_bin": 2}
RANDOM = "mrcr-baseline/random-needle"


@pytest.fixture(autouse=True)
def with_inspects_defaults(isolated, monkeypatch):
    for name in WITHOUT_MONITORING:
        monkeypatch.delenv(name)


def approximately(log):
    return {name: pytest.approx(found) for name, found in metrics(log).items()}


def test_a_wheel_works_beside_the_users_own_scorers_and_scores_its_log_again(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.eval", "*.egg-info", "tests")
    )
    install = [
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        "site-packages",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, source], check=True, capture_output=True)
    assert Path("site-packages/inspect_tasks/commands/formats/page.html.jinja").exists()
    assert Path("site-packages/inspect_tasks/scorers/mrcr/ratios.py").exists()
    assert not Path("site-packages/scorers").exists()
    for name in ("scorers.py", "solvers.py"):
        Path(name).write_text("raise SystemExit('the wrong module')")
    environment = {
        "PYTHONPATH": os.pathsep.join(
            [str(tmp_path), str(tmp_path / "site-packages"), os.environ["PYTHONPATH"]]
        )
    }
    arguments = {"base": "mrcr", "base_kwargs": SMALL, "retry_penalty": 0.5, "feedback": "No, again"}
    cli("eval", "inspect_tasks/retry", *given(arguments), "--model", RANDOM, env=environment)
    log = only_log()
    assert "No, again" in [message.text for sample in log.samples for message in sample.messages]
    cli("score", log.location, "--action", "overwrite", "--overwrite", env=environment)
    assert metrics(only_log()) == approximately(log)
    assert [sample.scores for sample in only_log().samples] == [sample.scores for sample in log.samples]


def test_a_relative_source_is_found_from_where_the_command_was_typed():
    save([deepmind_record()], Path("my data/rows, v2.csv"))
    task = os.path.relpath(ROOT / "inspect_tasks/mrcr.py")
    output = cli("eval", task, "-T", "source=my data/rows, v2.csv", "--model", "mrcr-baseline/reader")
    assert "MRCR: 1 row, about 5,000 input tokens" in output
    assert metrics(only_log(), "ratio")["mean"] == 1


def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(served, chat, monkeypatch):
    def answer(request):
        return request.copy(request.chars % 2)

    unbroken = served(mrcr(**SMALL), answer, log_dir="unbroken")
    halfway, killed = threading.Event(), threading.Event()

    def answer_half(request):
        if len(chat.requests) > 6:
            halfway.set()
            killed.wait(60)
        return answer(request)

    chat.behaviour, chat.requests = answer_half, []
    options = ["--model", "openai-api/stub/m", "--max-samples", "1"]
    child = start("inspect", "eval", "inspect_tasks/mrcr", *given(SMALL), *options)
    reached = halfway.wait(200)
    child.kill()
    child.join()
    killed.set()
    assert reached
    chat.behaviour, chat.requests = answer, []
    cli("eval-retry", list_eval_logs("logs")[0].name)
    (resumed,) = report()["runs"]
    log = read_eval_log(resumed["log"])
    assert sorted(sample.id for sample in log.samples) == sorted(sample.id for sample in unbroken.samples)
    assert metrics(log) == approximately(unbroken)
    assert len(chat.requests) == 6


@pytest.mark.parametrize("task", ["mrcr", "retry"])
def test_merged_shards_equal_a_single_run(task):
    arguments = SMALL if task == "mrcr" else {"base": "mrcr", "base_kwargs": SMALL, "retry_penalty": 0.5}

    def shard(number):
        part = ["--limit", f"{6 * number + 1}-{6 * number + 6}", "--log-dir", f"logs/run.shards/{number}"]
        cli(
            "eval",
            f"inspect_tasks/{task}",
            *given(arguments),
            "--model",
            RANDOM,
            "--sample-shuffle",
            42,
            *part,
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(shard, range(2)))
    cli(
        "log",
        "merge-shards",
        "logs/run.shards",
        "--task",
        f"inspect_tasks/{task}",
        *given(arguments),
        "--model",
        RANDOM,
        "--sample-count",
        12,
    )
    (merged,) = report()["runs"]
    single = run((mrcr if task == "mrcr" else retry)(**arguments), RANDOM, log_dir="single")
    assert metrics(read_eval_log(merged["log"])) == approximately(single)
    assert merged["scored"] == 12
    assert merged["partial"] is False


def test_an_evaluation_of_cached_data_imports_no_heavy_library():
    path = save([deepmind_record()], Path("rows.csv"))
    mrcr(path)
    code = (
        "import sys, inspect_ai; "
        "log, = inspect_ai.eval('inspect_tasks/mrcr', 'mrcr-baseline/reader', "
        "task_args={'source': 'rows.csv'}); "
        "print(log.status, *sys.modules)"
    )
    status, *loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {
        "datasets",
        "pandas",
        "pyarrow",
        "matplotlib",
        "scipy",
        "tiktoken",
        "inspect_tasks.commands.report",
    }
    assert status == "success"
    assert heavy.intersection(loaded) == set()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["export", "--model", "m"], ["plan", "--format", "json"]])
def test_a_full_disk_gets_one_line(arguments):
    program = [sys.executable, "-m", "inspect_tasks", *arguments, "-Tsource=synthetic", "-Tbins=8k"]
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(program, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    lines = [line for line in ended.stderr.splitlines() if line and not line.startswith("Exporting")]
    assert ended.returncode == 1
    assert lines == ["Error: Could not write the output, which is incomplete: No space left on device."]
