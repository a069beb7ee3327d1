"""`inspect-tasks compare`, on the logs of real runs."""

import json
import re
import shutil
from pathlib import Path
from random import Random

import pytest
from inspect_ai import eval_retry

from inspect_tasks import with_retry
from inspect_tasks.mrcr import mrcr
from support.chat import in_turn, nested
from support.evals import command, metrics, report, run, synthetic
from support.rows import deepmind_groups, openai_record, save
from support.serving import Reply

TOO_LONG = nested("The prompt is too long.")
BLOCKED = nested("Flagged by moderation.")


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
    assert "about 24 more for each run" in said
    assert found["reasons"][0] == "The candidate may be worse by more than 0.1 overall."
    for folder in "ab":
        shutil.rmtree(folder)
    runs(right, right, per_bin=19)
    found, _ = compared("--margin", 0.1, status=0)
    figures = {"difference", "low", "high", "at_least", "at_most", "mean_of_scored", "recovery", "rows"}
    assert found.keys() == figures | {
        "verdict",
        "margin",
        "bin_margin",
        "bins",
        "flipped",
        "reasons",
        "warnings",
    }
    assert found["bins"][0].keys() == figures | {"bin", "fails", "time_ratio"}
    assert (found["verdict"], found["bin_margin"], found["reasons"]) == ("pass", 0.2, [])
    assert found["recovery"] == 1
    assert found["flipped"] == {"better": [], "worse": [], "changed": []}
    assert compared("--margin", 0.1, "--bin-margin", 0.1, status=4)[0]["bin_margin"] == 0.1


def test_a_collapsed_bin_fails_and_the_sign_is_candidate_minus_baseline(runs):
    runs(right, lambda request: "No." if is_long(request) else request.copy(), 7, temperature=0.5)
    margins = ["--margin", 0.15, "--bin-margin", 0.15]
    found, _ = compared(*margins, status=3)
    assert found["difference"] == -0.5
    assert found["high"] > -0.15
    assert found["recovery"] == 0.5
    assert [each["fails"] for each in found["bins"]] == [False, True]
    assert found["reasons"] == ["The candidate is worse by more than 0.15 in 8k-16k."]
    assert len(found["flipped"]["worse"]) == len(found["flipped"]["changed"]) == 7
    screen = command("compare", "a", "b", *margins, status=3).stdout
    assert screen.startswith(
        "fail: a regression. The candidate is worse than the baseline by more than 0.15 in 8k"
    )
    assert "temperature (None and 0.5)" in screen
    assert f"{found['flipped']['worse'][0]} 8k-16k 1.000 exact 0.000 other" in " ".join(screen.split())
    assert len(screen.splitlines()) <= 30
    page = command("compare", "a", "b", "--format", "markdown", status=3).stdout
    assert page.startswith("## fail")
    assert "| 8k-16k | 7 | 1.000 | 0.000 | -1.000 |" in page
    turned_round = command("compare", "b", "a", "--margin", 0.35, "--format", "json").stdout
    assert json.loads(turned_round)["difference"] == 0.5


@pytest.mark.parametrize(("refusal", "kind"), [(TOO_LONG, "overflow"), (BLOCKED, "blocked")])
def test_a_row_that_only_one_run_refuses_is_0_there_and_its_warning_is_shown(runs, served, refusal, kind):
    def refuses(request):
        return refusal if is_long(request) else request.copy()

    runs(right, refuses)
    found, said = compared(status=3)
    assert [each["difference"] for each in found["bins"]] == [0, -1]
    assert [(each["run"], each["kind"], each["rows"]) for each in found["warnings"]] == [
        ("candidate", kind, 6)
    ]
    assert f"The candidate has the warning {kind} in 6 rows, which the baseline does not have" in said
    assert f"The baseline has the warning {kind}" in command("compare", "b", "a", status=4).stdout
    served(
        synthetic("8k,16k", per_bin=6),
        lambda request: refusal if is_long(request) else request.copy(),
        log_dir="c",
    )
    both_refuse = command("compare", "b", "c", status=4).stdout
    assert "6 scored in both runs" in both_refuse
    assert "Left out: 6 rows that both refused." in both_refuse


def fails_when_long(request):
    return Reply({}, 400) if is_long(request) else request.copy()


def cut(request):
    return request.reply(request.copy(1), prompt_tokens=2000)


def cut_when_long(request):
    return cut(request) if is_long(request) else request.copy()


@pytest.mark.parametrize(
    ("answer", "options", "cause"),
    [
        (
            lambda _: nested("No such model at https://h/v1?key=SECRET", 404),
            {},
            "ended in an error.* 404 No such model",
        ),
        (
            lambda _: nested("No such model.", 404),
            {"fail_on_error": False},
            "has no graded or refused row.* 404",
        ),
        (cut, {}, "has no graded or refused row. Its warnings are: input_cut"),
    ],
    ids=["a dead server", "its errors tolerated", "all doubtful"],
)
def test_a_broken_run_is_an_error_whose_first_line_gives_the_cause(runs, answer, options, cause):
    runs(right, answer, per_bin=2, **options)
    for role, places in (("candidate", "ab"), ("baseline", "ba")):
        said = command("compare", *places, status=1).stderr
        assert re.match(f"Error: There is no verdict, as the {role} {cause}", said)
        assert "SECRET" not in said


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda request: request.reply("!" * 4096, "length", completion_tokens=4096),
        lambda request: request.reply("", completion_tokens=0),
    ],
    ids=["a loop", "an empty reply"],
)
def test_a_corrupt_kv_cache_fails(runs, corrupt):
    runs(right, lambda request: corrupt(request) if is_long(request) else request.copy(), per_bin=7)
    found, said = compared(status=3)
    assert found["difference"] == -0.5
    assert "--max-tokens" not in said


def test_too_many_unknown_rows_give_a_range_in_place_of_the_difference(runs):
    runs(right, fails_when_long, per_bin=2)
    found, _ = compared(status=4)
    names = "difference", "at_least", "at_most", "mean_of_scored", "recovery"
    assert [found[name] for name in names] == [None, -0.5, 0, 0, None]
    assert "-0.50 to +0.00" in command("compare", "a", "b", status=4).stdout


@pytest.mark.parametrize(
    ("baseline", "candidate", "reason"),
    [
        (fails_when_long, lambda r: r.copy(is_long(r)), "In the baseline, the rows 4n-1000,"),
        (right, fails_when_long, "are missing. If they failed, use inspect eval-retry"),
        (cut_when_long, cut_when_long, "are doubtful, which means"),
        (lambda r: r.copy(1), lambda _: "", "The baseline's mean"),
    ],
    ids=["the baseline failed", "the candidate failed", "both are cut", "both score near 0"],
)
def test_rows_that_could_hide_a_loss_never_pass(runs, baseline, candidate, reason):
    """A sound repeat passes this margin, as the next test shows."""
    runs(baseline, candidate)
    found, _ = compared("--margin", 0.35, status=4)
    assert any(reason in each for each in found["reasons"])
    assert command("compare", "a", "b", "--margin", 0.35, status=4).stdout.startswith("undecided")


def test_a_candidate_that_lacks_rows_passes_once_skip_has_run_them(runs, served):
    short = runs(right, right, limit=9)
    _, said = compared("--margin", 0.35, status=4)
    assert "In the candidate, the rows 4n-1003,4n-1004,4n-1005 are missing." in said
    served(synthetic("8k,16k", per_bin=6, skip=short.location), log_dir="b")
    Path(short.location).rename("b/first.eval")
    assert compared("--margin", 0.35, status=0)[0]["rows"] == 12


def test_shards_and_an_eval_retry_are_the_parts_of_one_run(runs, served, chat):
    runs(right, right, limit=(0, 6))
    failed = served(synthetic("8k,16k", per_bin=6), in_turn(Reply({}, 400)), log_dir="b", limit=(6, 12))
    eval_retry(failed.location, log_dir="b", model_args={"api_key": "none"})
    assert compared("--margin", 0.35, status=0)[0]["rows"] == 12


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (({"bins": "8k,16k"}, {}), ({"bins": "8k,16k"}, {})),
        (({"bins": "16k"}, {}), ({"bins": "8k"}, {})),
        (({"bins": "8k,16k"}, {"limit": 12}), ({"bins": "8k,16k"}, {"limit": (3, 12)})),
    ],
    ids=["the same rows", "other rows", "ranges that overlap"],
)
def test_an_older_log_in_the_folder_never_stands_in_for_the_candidates_rows(served, older, newer):
    served(synthetic("8k,16k", per_bin=6), log_dir="a")
    logs = [
        served(synthetic(**arguments, per_bin=6), behaviour, log_dir="b", **options)
        for (arguments, options), behaviour in ((older, right), (newer, fails_when_long))
    ]
    said = command("compare", "a", "b", "--margin", 0.35, status=1).stderr
    assert "which are two runs" in said
    assert all(Path(log.location).name in said for log in logs)
    Path(logs[1].location).write_bytes(b"PK")
    assert "cannot be read" in command("compare", "a", "b", "--margin", 0.35, status=1).stderr


def test_one_conversation_is_as_many_units_as_it_has_groups_of_needles(served):
    """A published pair of runs on such a file had 40 rows worse and 3 better."""
    records = deepmind_groups(subjects=52)
    task = mrcr(save(records, Path("rows.csv")))
    order = Random(0).sample([record["answer"] for record in records], len(records))
    for folder, right_ones in (("a", order[:45]), ("b", order[40:48])):
        answers = {
            record["queries"]: record["answer"] for record in records if record["answer"] in right_ones
        }
        log = served(
            task, lambda request, own=answers: own.get(request.messages[0][1], "No."), log_dir=folder
        )
    found, _ = compared(status=3)
    assert [len(found["flipped"][name]) for name in ("worse", "better")] == [40, 3]
    assert (found["low"], found["high"]) == pytest.approx((-0.46, -0.24), abs=0.03)
    assert 0.02 < metrics(log, "ratio")["stderr"] < 0.04
    (candidate,) = report("b")["runs"]
    assert candidate["high"] - candidate["low"] < 0.15


def test_logs_that_cannot_be_paired_get_an_error_that_says_why():
    baseline = run(synthetic()).location
    Path("broken.eval").write_bytes(b"PK")
    others = {
        "different data": run(synthetic(seed=1)).location,
        "is a search": run(synthetic(threshold=0.5)).location,
        "is a retry": run(with_retry(synthetic())).location,
        "no row in common": run(synthetic("16k")).location,
        "cannot be read": "broken.eval",
        "must be one MRCR run, and logs holds": "logs",
    }
    for said, other in others.items():
        assert said in command("compare", baseline, other, status=1).stderr
        assert said in command("compare", other, baseline, status=1).stderr
    for option in ("--margin", "--bin-margin"):
        assert "from 0 to 1" in command("compare", baseline, baseline, option, 5, status=1).stderr


def test_a_baseline_that_scores_0_has_no_recovery(runs):
    runs(lambda _: "No.", right, per_bin=1)
    assert compared(status=4)[0]["recovery"] is None


def test_a_bin_of_one_group_is_undecided(runs):
    runs(right, right, per_bin=1)
    assert "more for each run would give a verdict" in compared(status=4)[1]


def test_a_floor_fails_a_candidate_that_is_no_worse_than_its_baseline(runs):
    def refuses_the_long(request):
        return TOO_LONG if is_long(request) else request.copy()

    runs(refuses_the_long, refuses_the_long, per_bin=12)
    assert compared("--margin", 0.35, status=0)[0]["recovery"] == 1
    found, said = compared("--margin", 0.35, "--floor", 0.8, status=3)
    assert said.startswith("fail: the candidate is below the floor of 0.8.")
    assert found["reasons"] == ["The candidate is below the floor of 0.8."]
    found, said = compared("--margin", 0.35, "--floor", 0.4, status=4)
    assert "cannot tell whether the candidate is below the floor of 0.4" in said
    assert "more for each run would give a verdict" in found["reasons"][-1]
    assert "Its mean is above the floor of 0.2." in compared("--margin", 0.35, "--floor", 0.2, status=0)[1]
    assert "--floor=80.0 is not allowed" in command("compare", "a", "b", "--floor", 80, status=1).output


def test_a_loss_that_may_be_within_the_margin_is_called_one_and_the_advice_can_be_followed(
    served, byte_tokens
):
    rows = save([openai_record(row) for row in range(70)], Path("rows.jsonl"))
    run(mrcr(rows, per_bin=60), log_dir="a")
    served(mrcr(rows, per_bin=60), in_turn(*[lambda request: request.copy()[:10]] * 12), log_dir="b")
    said = " ".join(command("compare", "a", "b", "--margin", 0.15, status=5).stdout.split())
    assert said.startswith("worse: the candidate is worse than the baseline overall and in under-4k. Whether")
    assert "the data has only 10 more in these bins" in said
    assert "again with -T every_needle=true or with one --seed." in said
