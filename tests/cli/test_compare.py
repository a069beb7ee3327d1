"""`inspect-tasks compare`, on the logs of real runs."""

import json
import shutil
from pathlib import Path

import pytest

from inspect_tasks import with_retry
from support.chat import nested
from support.evals import command, run, scripted, synthetic

RANDOM = "mrcr-baseline/random-needle"
TOO_LONG = nested("The prompt is too long.")


def right(request):
    return request.copy()


def is_long(request):
    return request.chars > 40_000


@pytest.fixture
def runs(served):
    """Runs a baseline into the folder `a`, and a candidate into `b`."""

    def both(baseline, candidate, per_bin=6, **options):
        task = synthetic("8k,16k", per_bin=per_bin)
        served(task, baseline, log_dir="a")
        return served(task, candidate, log_dir="b", **options)

    return both


def compared(*options, status):
    result = command("compare", "a", "b", "--format", "json", *options, status=status)
    return json.loads(result.stdout), result.stderr


def test_a_repeat_passes_once_it_has_the_rows_that_it_asked_for(runs):
    runs(right, right)
    found, said = compared("--margin", 0.1, status=4)
    assert found["verdict"] == "undecided"
    assert "about 9 more in both runs" in said
    for folder in "ab":
        shutil.rmtree(folder)
    runs(right, right, per_bin=11)
    found, _ = compared("--margin", 0.1, status=0)
    assert list(found) == [
        "verdict",
        "margin",
        "difference",
        "low",
        "high",
        "recovery",
        "rows",
        "bins",
        "flipped",
    ]
    assert found["verdict"] == "pass"
    assert found["recovery"] == 1
    assert found["flipped"] == {"better": [], "worse": [], "changed": []}


def test_a_collapsed_bin_fails_and_the_sign_is_candidate_minus_baseline(runs):
    runs(right, lambda request: "No." if is_long(request) else request.copy(), temperature=0.5)
    found, _ = compared("--margin", 0.15, status=3)
    assert found["difference"] == -0.5
    assert found["high"] > -0.15
    assert found["recovery"] == 0.5
    assert [each["fails"] for each in found["bins"]] == [False, True]
    assert len(found["flipped"]["worse"]) == len(found["flipped"]["changed"]) == 6
    screen = command("compare", "a", "b", "--margin", 0.15, status=3).stdout
    assert screen.startswith("fail: the candidate is worse than the baseline by more than 0.15, in 8k-16k.")
    assert "temperature (None and 0.5)" in screen
    assert f"{found['flipped']['worse'][0]} 8k-16k 1.000 exact 0.000 other" in " ".join(screen.split())
    assert len(screen.splitlines()) <= 30
    page = command("compare", "a", "b", "--format", "markdown", status=3).stdout
    assert page.startswith("## fail")
    assert "| 8k-16k | 6 | 1.000 | 0.000 | -1.000 |" in page
    assert json.loads(command("compare", "b", "a", "--format", "json").stdout)["difference"] == 0.5


def test_a_row_that_only_one_run_refuses_is_0_there_and_its_warning_is_shown(runs):
    runs(right, lambda request: TOO_LONG if is_long(request) else request.copy())
    found, said = compared(status=3)
    assert [each["difference"] for each in found["bins"]] == [0, -1]
    assert "Warning overflow in only the candidate (rows: 6)" in said
    assert "overflow in only the baseline" in command("compare", "b", "a").stdout
    both_refuse = command("compare", "b", "b", status=4).stdout
    assert "6 paired" in both_refuse
    assert "Not paired: 6 rows that both refused as too long." in both_refuse


def test_a_candidate_that_lacks_a_row_cannot_pass_until_it_has_run_it(runs, served):
    short = runs(right, right, limit=11)
    _, said = compared("--margin", 0.5, status=4)
    assert "The candidate lacks the rows 4n-" in said
    served(synthetic("8k,16k", per_bin=6, skip=short.location), log_dir="b")
    found, _ = compared("--margin", 0.5, status=0)
    assert found["rows"] == 12


def test_logs_that_cannot_be_paired_get_an_error_that_says_why():
    baseline = run(synthetic()).location
    Path("broken.eval").write_bytes(b"PK")
    others = {
        "different data": run(synthetic(seed=1)).location,
        "is a search": run(synthetic(threshold=0.5)).location,
        "is a retry": run(with_retry(synthetic())).location,
        "no scored row in common": run(synthetic("16k")).location,
        "cannot be read": "broken.eval",
        "must be one MRCR run, and logs holds": "logs",
    }
    for said, other in others.items():
        assert said in command("compare", baseline, other, status=1).stderr
        assert said in command("compare", other, baseline, status=1).stderr
    assert "from 0 to 1" in command("compare", baseline, baseline, "--margin", 5, status=1).stderr


def test_a_baseline_that_scores_0_has_no_recovery():
    run(synthetic(), scripted("No."), log_dir="a")
    run(synthetic(), RANDOM, log_dir="b")
    found, said = compared(status=4)
    assert found["recovery"] is None
    assert "one conversation" in said
