"""What users made with a release still works. `write_fixtures.py` wrote the folder of each release."""

import csv
import inspect
import json
import os
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest
from huggingface_hub import constants
from inspect_ai import eval_retry
from inspect_ai.log import read_eval_log

from inspect_tasks.mrcr import mrcr
from support.commands import cli
from support.evals import command, metrics, report, run, values
from support.rows import deepmind_record

RELEASE = Path(__file__).with_name("0.1.0")
LOGS = ["mrcr", "retry", "deepmind", "unfinished-mrcr", "unfinished-retry"]
SIGNATURES = json.loads((RELEASE / "signatures.json").read_bytes())


@pytest.fixture(autouse=True)
def logs():
    return [shutil.copy(RELEASE / f"{name}.eval", f"{name}.eval") for name in LOGS]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: leaf for key, item in items for at, leaf in leaves(item, (*path, key)).items()}
    return {path: value}


def assert_kept(old, new):
    """Everything in `old` is in `new`, at the same place."""
    old, new = leaves(old), leaves(new)
    assert {path: new.get(path, "missing") for path in old} == pytest.approx(old, nan_ok=True)


def scores(log):
    return {
        sample.id: {name: [score.value, score.metadata or {}] for name, score in sample.scores.items()}
        for sample in log.samples
    }


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_public_function_keeps_its_arguments_their_order_and_their_defaults(name):
    parameters = inspect.signature(resolve_name(f"inspect_tasks.{name}")).parameters.values()
    found = [[parameter.name, repr(parameter.default)] for parameter in parameters]
    assert found[: len(SIGNATURES[name])] == SIGNATURES[name]


def test_the_json_report_keeps_its_fields_and_figures(logs):
    found = command("report", *logs, "--format", "json").stdout.replace(f"{Path.cwd()}{os.sep}", "")
    old, new = json.loads((RELEASE / "report.json").read_bytes()), json.loads(found)
    assert_kept(old, new)


def test_the_csv_report_keeps_its_columns_and_kinds_of_line(logs):
    old = list(csv.DictReader((RELEASE / "report.csv").read_text(encoding="utf-8").splitlines()))
    new = list(csv.DictReader(command("report", *logs, "--format", "csv").stdout.splitlines()))
    filled = [{(row["table"], name) for row in rows for name in row if row[name]} for rows in (old, new)]
    assert filled[0] - filled[1] == set()


@pytest.mark.parametrize("name", ["mrcr", "retry", "deepmind"])
def test_inspect_score_gives_the_same_scores(name):
    cli("score", f"{name}.eval", "--action", "overwrite", "--output-file", "again.eval")
    old, new = read_eval_log(f"{name}.eval"), read_eval_log("again.eval")
    assert_kept(scores(old), scores(new))
    assert_kept(metrics(old), metrics(new))


@pytest.mark.parametrize("name", ["mrcr", "retry"])
def test_eval_retry_finishes_a_log_as_the_release_would_have(name):
    (finished,), whole = eval_retry(f"unfinished-{name}.eval"), read_eval_log(f"{name}.eval")
    kept = {sample.uuid for sample in read_eval_log(f"unfinished-{name}.eval").samples}
    assert kept < {sample.uuid for sample in finished.samples}
    assert_kept(scores(whole), scores(finished))
    assert_kept(metrics(whole), metrics(finished))


def test_the_cache_serves_with_no_download(monkeypatch):
    shutil.copytree(RELEASE / "assets", constants.HF_ASSETS_CACHE)
    monkeypatch.delenv("INSPECT_TASKS_DEEPMIND_URL")
    monkeypatch.setattr("httpx.Client.send", None)
    log = run(mrcr("deepmind", bins="8k"))
    assert list(values(log, "ratio").values()) == [1] * 4
    assert log.samples[0].messages[0].text == deepmind_record()["queries"]
    assert_kept(read_eval_log("deepmind.eval").eval.metadata, log.eval.metadata)
    assert list(values(run(mrcr("deepmind", bins="8k", deal=1)), "ratio").values()) == [1] * 4


def test_new_runs_are_paired_with_old_ones_unless_deepminds_grader_scored_them(monkeypatch):
    shutil.copytree(RELEASE / "assets", constants.HF_ASSETS_CACHE)
    monkeypatch.delenv("INSPECT_TASKS_DEEPMIND_URL")
    monkeypatch.setattr("httpx.Client.send", None)
    for name, paired in (("mrcr", True), ("deepmind", False)):
        new = run(mrcr(**read_eval_log(f"{name}.eval").eval.task_args_passed))
        assert bool(report(f"{name}.eval", new.location)["comparisons"]) == paired
