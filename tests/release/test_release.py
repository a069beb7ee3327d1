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
from support.commands import cli, given
from support.evals import command, metrics, report, run, values
from support.rows import deepmind_record

FIRST = ["mrcr", "retry", "deepmind"]
SECOND = [*FIRST, "dealt", "search", "revision", "overflow-mrcr", "overflow-retry"]
THIRD = [*SECOND, "unscored", "output-limit", "ollama", "every-needle", "groups"]
FOURTH = [*THIRD, "baseline", "gate", "two-models"]
FINISHED = {
    "0.1.0": FIRST,
    "0.2.0": SECOND,
    "0.3.0": THIRD,
    "0.4.0": FOURTH,
    "0.5.0": FOURTH,
}
# The logs whose means differ from their release's report: graded, refused, doubtful and missing rows.
READ_ANEW = {
    "unfinished-mrcr": ([3, 0, 0, 1], {"mean": None, "at_least": 0.287, "at_most": 0.537}),
    "overflow-mrcr": ([2, 2, 0, 0], {"mean": 0.264, "scored": 4}),
    "search": ([4, 0, 0, 0], {"mean": None}),
    "output-limit": ([0, 0, 4, 0], {"mean": None, "at_least": 0, "at_most": 1}),
    "ollama": ([2, 0, 2, 0], {"mean": None, "at_least": 0.5, "mean_of_scored": 1}),
}
# Of four rows, two never ran in the first, and were refused in the second.
RETRIES_READ_ANEW = {
    "unfinished-retry": {"mean": None, "at_least": 0.375, "mean_of_scored": 0.75},
    "overflow-retry": {"mean": 0.375},
}
# A reply's time and the release differ from run to run, and intervals are not stored but computed.
MAY_DIFFER = {"seconds", "release", "low", "high", "cost_low", "cost_high"}


@pytest.fixture(params=FINISHED)
def version(request):
    return request.param


@pytest.fixture
def release(version):
    return Path(__file__).with_name(version)


@pytest.fixture(autouse=True)
def logs(release, version):
    others = [file.stem for kind in ("failed", "unfinished") for file in release.glob(f"{kind}-*.eval")]
    names = FINISHED[version] + sorted(others)
    return [shutil.copy(release / f"{name}.eval", f"{name}.eval") for name in names]


@pytest.fixture
def cache(release, monkeypatch):
    """The release's cache entry, and no way to download another."""
    shutil.copytree(release / "assets", constants.HF_ASSETS_CACHE)
    monkeypatch.delenv("INSPECT_TASKS_DEEPMIND_URL")
    monkeypatch.setattr("httpx.Client.send", None)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: leaf for key, item in items for at, leaf in leaves(item, (*path, key)).items()}
    return {path: value}


def assert_kept(old, new):
    """Everything in `old` is in `new`, at the same place."""
    old, new = leaves(old), leaves(new)
    assert old.keys() <= new.keys()
    old = {path: leaf for path, leaf in old.items() if not MAY_DIFFER.intersection(path)}
    assert {path: new[path] for path in old} == pytest.approx(old, nan_ok=True)


def scores(log):
    return {
        sample.id: {name: [score.value, unplanned(score)] for name, score in (sample.scores or {}).items()}
        for sample in log.samples
    }


def without_lacks(found):
    """The rows that a search or a gate did not need are no longer counted as lacking."""
    return {name: value for name, value in found.items() if not name.startswith("lacks@")}


def unplanned(score):
    """A score's metadata without the run's plan, which is now in the sample's."""
    return {name: value for name, value in (score.metadata or {}).items() if name != "planned"}


@pytest.mark.parametrize("version", ["0.4.0"])
def test_the_names_that_the_releases_docs_show_still_take_their_arguments():
    """The docs give every argument by name, but for a retry's task or solver. No other order is promised."""
    loop = "max_attempts accept_threshold feedback score_key mode verifier stop_early feedback_from"
    selecting = "source needles bins max_context per_bin num_examples split revision seed"
    gate = "against margin bin_margin"
    documented = {
        "mrcr.mrcr": f"{selecting} on_overflow join_user_turns threshold skip deal every_needle {gate}",
        "retry.retry": f"base base_env base_kwargs retry_penalty {loop}",
        "with_retry": f"task retry_penalty {loop}",
        "solvers.retry": f"solver {loop}",
        "scorers.retry_reward": "retry_penalty",
        "scorers.openai_ratio": "response answer prefix",
        "scorers.deepmind_ratio": "response answer prefix",
    }
    for function, names in documented.items():
        parameters = list(inspect.signature(resolve_name(f"inspect_tasks.{function}")).parameters)
        assert set(names.split()) <= set(parameters), function
        if function in ("with_retry", "solvers.retry"):
            assert parameters[0] == names.split()[0]


def comparisons_by_logs(found):
    logs = {run["label"]: Path(run["log"]).stem for run in found["runs"]}
    return {
        (logs[each.pop("a")], logs[each.pop("b")], each["measure"]): each for each in found["comparisons"]
    }


def test_the_json_report_keeps_its_fields_and_the_figures_that_no_standing_changes(release, version, logs):
    found = command("report", *logs, "--format", "json").stdout.replace(f"{Path.cwd()}{os.sep}", "")
    old, new = json.loads((release / "report.json").read_bytes()), json.loads(found)
    read_anew = {*READ_ANEW, *RETRIES_READ_ANEW, "unfinished-gate"} if version < "0.5.0" else set()
    unchanged = {key: each for key, each in comparisons_by_logs(old).items() if not {*key} & read_anew}
    assert_kept(unchanged, comparisons_by_logs(new))
    for old_run, new_run in zip(old["runs"], new["runs"], strict=True):
        # A warning's text may say more, or say it otherwise. Its kind and its rows stay.
        for old_warning in old_run.get("warnings", []):
            del old_warning["message"]
        old_run["data"] = old_run["data"].replace("dealt afresh (", "with reshuffled needles (deal ")
        # A label shows the settings in which runs differ.
        assert new_run["label"].startswith(old_run.pop("label").partition(",")[0])
        # A count that was not reported was 0.
        for count, old_count in old_run.get("usage", {}).items():
            if old_count == 0 and new_run["usage"][count] is None:
                new_run["usage"][count] = 0
        name = Path(old_run["log"]).stem
        if "on_overflow" in old_run["settings"] and name != "unscored":
            old_run["settings"]["on_overflow"] = "zero"
        if name in read_anew:
            # What the outcomes cost is part of a mean, and is withheld with it.
            assert leaves(old_run | {"lost": None}).keys() - {("lost",)} <= leaves(new_run).keys()
            figures = RETRIES_READ_ANEW.get(name, {})
            assert {key: new_run[key] for key in figures} == pytest.approx(figures, abs=0.001)
        else:
            assert_kept(old_run, new_run)


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", "0.3.0"])
def test_the_report_reads_old_logs_by_their_rows_standings(logs):
    for name, (standings, figures) in READ_ANEW.items():
        if f"{name}.eval" in logs:
            (found,) = report(f"{name}.eval")["runs"]
            assert list(found["standings"].values()) == standings, name
            assert {key: found[key] for key in figures} == pytest.approx(figures, abs=0.001), name


@pytest.mark.parametrize("version", ["0.3.0"])
def test_an_old_logs_refusals_count_as_0_unless_its_user_chose_otherwise_and_its_limit_is_shown():
    default, chosen, limited = report("overflow-mrcr.eval", "unscored.eval", "output-limit.eval")["runs"]
    assert "count as 0 here, though the log's own mean leaves them out" in default["warnings"][0]["message"]
    assert chosen["mean"] == metrics(read_eval_log("unscored.eval"), "ratio")["mean"] == 2 * default["mean"]
    assert limited["settings"]["max_tokens"] == 20


@pytest.mark.parametrize("version", ["0.3.0"])
def test_skip_runs_an_old_logs_doubtful_rows_again_and_the_two_logs_are_one_run():
    Path("both").mkdir()
    old = shutil.copy("output-limit.eval", "both")
    model = read_eval_log(old).eval.model
    run(mrcr(**read_eval_log(old).eval.task_args_passed, skip=old), model, log_dir="both")
    assert [each["standings"]["graded"] for each in report("both", "--combine")["runs"]] == [4]
    assert (
        json.loads(command("compare", "mrcr.eval", "both", "--format", "json", status=4).stdout)["rows"] == 4
    )


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_an_old_run_of_whole_files_is_still_official():
    assert report("deepmind.eval")["runs"][0]["official"]


@pytest.mark.parametrize("version", ["0.2.0"])
def test_the_report_quotes_the_server_from_an_old_log():
    for found in report("overflow-mrcr.eval", "overflow-retry.eval")["runs"]:
        (warning,) = found["warnings"]
        assert warning["message"].endswith('The server said: "The prompt is too long."')


def test_the_csv_report_keeps_its_columns_and_kinds_of_line(release, logs):
    old = list(csv.DictReader((release / "report.csv").read_text(encoding="utf-8").splitlines()))
    new = list(csv.DictReader(command("report", *logs, "--format", "csv").stdout.splitlines()))
    filled = [{(row["table"], name) for row in rows for name in row if row[name]} for rows in (old, new)]
    assert filled[0] - filled[1] == set()


@pytest.mark.parametrize(
    ("version", "name"),
    [(version, name) for version, names in FINISHED.items() for name in names]
    + [("0.5.0", "failed-mrcr"), ("0.5.0", "failed-retry")],
)
def test_inspect_score_gives_the_same_scores(name, version):
    cli("score", f"{name}.eval", "--action", "overwrite", "--output-file", "again.eval")
    old, new = read_eval_log(f"{name}.eval"), read_eval_log("again.eval")
    assert_kept(scores(old), scores(new))
    # Only a running search or gate has these metrics. The report and `compare` compute them from the rows.
    expected = metrics(old)
    for metric in ("effective@2n", "at_least@2n", "≥k@2n", "fail"):
        expected["ratio", None].pop(metric, None)
    if name in ("gate", "search"):
        expected["ratio", None] = without_lacks(expected["ratio", None])
    if name == "failed-retry":
        # The sample that failed at its second attempt is missing for these, as it is in the report.
        expected["ratio", None] |= {"mean_of_scored": 1, "mean_of_scored@8k": 1, "scored": 3}
        expected["lenient_ratio", None]["mean_of_scored"] = 1
    if name == "overflow-retry" and version in ("0.2.0", "0.3.0"):
        # Refusals that are left out of the reward were not left out of this mean.
        expected["retry_reward", None]["attempts_used"] = 1.5
    if version < "0.5.0" and (doubtful := metrics(new, "outcome").get("doubtful")):
        found = metrics(new, "ratio")
        assert found["mean_of_scored"] == expected["ratio", None]["mean"]
        assert found["at_most"] - found["at_least"] == doubtful / 4
    else:
        assert_kept(expected, metrics(new))


@pytest.mark.parametrize("name", ["mrcr", "retry"])
def test_eval_retry_finishes_a_log_as_the_release_would_have(name):
    (finished,), whole = eval_retry(f"unfinished-{name}.eval"), read_eval_log(f"{name}.eval")
    kept = {sample.uuid for sample in read_eval_log(f"unfinished-{name}.eval").samples}
    assert kept < {sample.uuid for sample in finished.samples}
    assert_kept(scores(whole), scores(finished))
    assert_kept(metrics(whole), metrics(finished))


def test_the_cache_serves_with_no_download(cache):
    log = run(mrcr("deepmind", bins="8k"))
    assert list(values(log, "ratio").values()) == [1] * 4
    assert log.samples[0].messages[0].text == deepmind_record()["queries"]
    assert_kept(read_eval_log("deepmind.eval").eval.metadata, log.eval.metadata)
    assert list(values(run(mrcr("deepmind", bins="8k", deal=1)), "ratio").values()) == [1] * 4


def test_new_runs_are_paired_with_old_ones_unless_the_stricter_grader_scored_them(cache, version):
    for name, paired in (("mrcr", True), ("deepmind", version != "0.1.0")):
        new = run(mrcr(**read_eval_log(f"{name}.eval").eval.task_args_passed))
        assert bool(report(f"{name}.eval", new.location)["comparisons"]) == paired


@pytest.mark.parametrize("version", ["0.4.0", "0.5.0"])
def test_compare_gives_an_old_gate_its_verdict(release):
    found = command("compare", "baseline.eval", "gate.eval", "--format", "json", status=3).stdout
    assert_kept(json.loads((release / "compare.json").read_bytes()), json.loads(found))


@pytest.mark.parametrize("version", ["0.4.0", "0.5.0"])
def test_eval_retry_finishes_an_old_gate_with_the_rows_that_its_release_took():
    (finished,) = eval_retry("unfinished-gate.eval")
    assert_kept(scores(read_eval_log("gate.eval")), scores(finished))
    before = without_lacks(metrics(read_eval_log("gate.eval"), "ratio"))
    assert metrics(finished, "ratio") == before | {"passed": 0}


@pytest.mark.parametrize("version", ["0.3.0", "0.4.0", "0.5.0"])
def test_export_gives_the_ids_under_which_users_hold_their_batches(release):
    arguments = read_eval_log("every-needle.eval").eval.task_args_passed
    requests = command("export", *given(arguments), "--model", "m").stdout.splitlines()
    stored = json.loads((release / "custom_ids.json").read_bytes())
    assert [json.loads(request)["custom_id"] for request in requests] == stored


@pytest.mark.parametrize("version", ["0.5.0"])
@pytest.mark.parametrize("priced_again", [False, True])
def test_an_old_log_with_the_users_prices_has_a_cost_until_it_is_resumed(priced_again):
    assert report("unfinished-priced.eval")["runs"][0]["cost"] > 0
    prices = dict.fromkeys(("input", "output", "input_cache_read", "input_cache_write"), 7)
    Path("prices.json").write_text(json.dumps({"mrcr-baseline/random-needle": prices}))
    cli("eval-retry", "unfinished-priced.eval", *(["--model-cost-config", "prices.json"] * priced_again))
    (found,) = report()["runs"]
    assert (found["scored"], found["cost"]) == (4, None)
    assert "do not hold your prices" in found["why_no_cost"]
