"""The gate, and `compare` and the report on its log, through whole runs."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest
from inspect_ai import eval_retry, task
from inspect_ai.log import list_eval_logs

from inspect_tasks import with_retry
from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.logs.run_settings import Address
from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.results.baseline import read_baseline, rows_of
from support.chat import in_turn, nested
from support.commands import cli, given, killed_mrcr_run
from support.evals import command, failure, metrics, report, run, synthetic
from support.rows import deepmind_groups, openai_record, save

WIDE = {"margin": 0.3, "bin_margin": 0.5}
"""With these an identical candidate passes after 6 rows of each bin, and 12 in all."""
ANY_LOSS = {"margin": 0.9}


def right(request):
    return request.copy()


def prefixes(requests):
    return sorted(request.copy()[:10] for request in requests)


def compared(*options, status, candidate="b"):
    return json.loads(command("compare", "a", candidate, "--format", "json", *options, status=status).stdout)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return tmp_path_factory.mktemp("baseline") / "a"


@pytest.fixture
def baseline(kept):
    """The log of 24 rows that were all answered rightly, in the folder `a`. They are run only once."""
    if not kept.exists():
        run(synthetic("8k,16k", per_bin=12), log_dir=str(kept))
    (log,) = shutil.copytree(kept, Path("a")).glob("*.eval")
    return str(log)


def test_a_repeat_passes_early_and_skip_completes_its_run(baseline, served, chat, capsys):
    log = served(mrcr(against=baseline, **WIDE), right, log_dir="b")
    ran = len(chat.requests)
    assert 12 <= ran < 20
    said = capsys.readouterr().err
    assert "pass: no regression. The candidate is not worse than the baseline by more than 0.3" in said
    assert f"The gate ran {ran} of 24 rows. That is about" in said
    assert next(iter(metrics(log, "ratio").items())) == ("passed", 1)
    assert "mean" not in metrics(log, "ratio")

    found = compared(status=0)
    assert (found["margin"], found["bin_margin"], found["difference"]) == (0.3, 0.5, 0)
    assert compared("--margin", 0.3, status=0)["low"] == found["low"] > -0.3
    for other in (["--margin", 0.35], ["--bin-margin", 0.6]):
        assert (
            "add -T skip=LOG to the gate's command" in command("compare", "a", "b", *other, status=1).output
        )
    assert "is a gate that stopped early" in command("compare", "b", "a", status=1).output
    (gate,) = report("b")["runs"]
    assert (gate["gate"], gate["mean"], gate["partial"], gate["official"]) == (True, None, False, False)
    assert [each["kind"] for each in gate["warnings"]] == ["gate"]
    assert {each["measure"] for each in report("a", "b")["comparisons"]} == {
        f"ratio, 4 needles, {bin}" for bin in ("4k-8k", "8k-16k")
    }

    served(mrcr(against=baseline, skip=log.location, **WIDE), log_dir="b")
    assert len(set(prefixes(chat.requests))) == len(chat.requests) == 24
    assert compared("--margin", 0.2, status=0)["rows"] == 24
    (whole,) = report("b")["runs"]
    assert (whole["gate"], whole["mean"], whole["warnings"]) == (False, 1, [])


@pytest.mark.parametrize(
    ("answer", "verdict", "status", "rows"),
    [
        (lambda _: nested("The prompt is too long."), "fail", 3, range(5, 15)),
        (lambda request: request.copy(1), "fail", 3, range(5, 20)),
        (
            in_turn(right, *[lambda request: request.reply("No.", prompt_tokens=200)] * 23),
            "undecided",
            4,
            [24],
        ),
    ],
    ids=["refused", "wrong", "doubtful"],
)
def test_a_gate_takes_each_row_by_its_standing(baseline, served, answer, verdict, status, rows):
    log = served(mrcr(against="a", **WIDE), answer, log_dir="b")
    assert len(log.samples) in rows
    assert metrics(log, "ratio")[verdict] == 1
    assert compared(status=status)["verdict"] == verdict


def test_a_gate_that_needs_every_row_is_a_whole_run(served):
    run(synthetic("8k", per_bin=12), log_dir="a")
    served(mrcr(against="a", **WIDE), in_turn("No.", "No.", "No."), log_dir="b")
    assert compared(status=4)["margin"] == 0.3
    assert compared("--margin", 0.7, status=0)["margin"] == 0.7
    assert report("b")["runs"][0]["mean"] == 0.75


def test_the_floor_is_tested_on_a_gates_rows(baseline):
    run(mrcr(against="a", **WIDE), log_dir="b")
    assert compared("--floor", 0.5, status=0)["floor"] == 0.5
    assert "add -T skip=LOG" in compared("--floor", 0.95, status=4)["reasons"][-1]


def test_a_killed_gate_resumes_to_the_same_verdict_from_the_same_rows(baseline, served, chat):
    served(mrcr(against="a", **WIDE), right, log_dir="unbroken")
    unbroken = prefixes(chat.requests)
    answered = killed_mrcr_run(chat, right, {"against": "a"} | WIDE, after=7)
    assert "the candidate was interrupted" in command("compare", "a", "logs", status=1).stderr
    assert "pass: no regression" in cli("eval-retry", list_eval_logs("logs")[0].name)
    assert prefixes(answered + chat.requests) == unbroken
    resumed, whole = (compared(candidate=place, status=0) for place in ("logs", "unbroken"))
    assert [resumed[name] for name in ("low", "high", "rows")] == [
        whole[name] for name in ("low", "high", "rows")
    ]


@pytest.mark.parametrize("further", [{}, {"deal": 3, "every_needle": True}])
def test_the_data_of_each_source_comes_from_the_log(source, further):
    before = run(mrcr(**source, **further))
    data = rows_of(read_baseline(before.location), DataRequest())
    assert {row.id: row.answer for row in data.rows} == {each.id: each.target for each in before.samples}
    assert data.origin == before.eval.metadata["mrcr"]["data"]


def test_a_baseline_under_limit_or_made_from_mrcr_gives_just_its_rows():
    mine = task(name="mine")(lambda: synthetic("8k,16k", per_bin=12, seed=5))
    before = run(mine(), limit=(10, 16), log_dir="a")
    assert before.eval.task_args_passed == {}
    after = run(mrcr(against="a", **ANY_LOSS), log_dir="b")
    assert {sample.id for sample in after.samples} <= {sample.id for sample in before.samples}
    assert len(" ".join(after.eval.metadata["mrcr"]["cells"].values()).split()) == 6


def test_a_groups_questions_are_drawn_together(byte_tokens):
    source = save(deepmind_groups(30), Path("rows.csv"))
    before = run(mrcr(source), log_dir="a")
    after = run(mrcr(against="a", **WIDE), log_dir="b")
    groups = {sample.metadata["group"] for sample in after.samples}
    assert len(after.samples) == sum(sample.metadata["group"] in groups for sample in before.samples)
    assert len(after.samples) < len(before.samples)
    assert compared(status=0)["verdict"] == "pass"


def test_other_arguments_only_narrow_the_selection(baseline):
    log = run(mrcr(against="a", max_context="8k", per_bin=50, **WIDE), log_dir="b")
    assert {sample.metadata["bin"] for sample in log.samples} == {"4k-8k"}
    assert "Left out: 12 rows that the gate's arguments left out." in command("compare", "a", "b").stdout
    refused = [
        ({"needles": 8}, "needles=8 is not allowed. Use one or more of: 4"),
        ({"bins": "32k"}, "Use one or more of: 4k-8k, 8k-16k"),
        ({"seed": 1}, "the baseline ran on other data"),
        ({"deal": 1}, "the baseline ran on other data"),
        ({"every_needle": True}, "has no further questions"),
        ({"threshold": 0.5}, "chooses the rows in its own way"),
        ({"margin": "much"}, "margin='much' is not allowed"),
        ({"against": "nowhere.eval"}, "cannot be read"),
        ({"against": "c"}, "is a gate that stopped early"),
        ({"against": None}, "need a baseline to compare with"),
    ]
    run(mrcr(against="a", **WIDE), log_dir="c")
    for arguments, message in refused:
        with pytest.raises(InputError, match=message):
            mrcr(**{"against": "a"} | WIDE | arguments)


def test_a_file_that_has_moved_is_named_by_source_and_one_that_has_changed_is_refused(byte_tokens):
    records = [openai_record(row) for row in range(6)]
    run(mrcr(save(records, Path("rows, mine.jsonl"))), log_dir="a")
    assert len(mrcr(against="a", **ANY_LOSS).dataset) > 0
    shutil.move("rows, mine.jsonl", "moved.jsonl")
    with pytest.raises(InputError, match="there is no"):
        mrcr(against="a", **ANY_LOSS)
    run(mrcr("moved.jsonl", against="a", **ANY_LOSS))
    with pytest.raises(InputError, match="ran on other data"):
        mrcr(save(records[:2], Path("moved.jsonl")), against="a", **ANY_LOSS)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda request: request.copy()[:10], "is not above the margin"),
        (lambda _: nested("The prompt is too long."), "is not above the margin"),
        (
            right,
            "6 rows could not rule out that it is worse by more than 0.05 overall or by more than 0.1 in",
        ),
        (
            lambda request: nested("No such field.") if request.chars > 40_000 else request.copy(),
            "In the baseline, the rows 4n-1000,4n-1001,4n-1002 are missing",
        ),
    ],
)
def test_a_baseline_that_could_never_give_a_pass_is_refused(served, answer, reason):
    served(synthetic("8k,16k", per_bin=3), answer, log_dir="a")
    with pytest.raises(InputError, match=f"no candidate could pass.*{reason}"):
        mrcr(against="a")


def test_a_baseline_that_only_a_better_candidate_could_pass_draws_a_warning(warnings):
    run(synthetic("8k", per_bin=14), "mrcr-baseline/random-needle", log_dir="a")
    assert metrics(run(mrcr(against="a")), "ratio")["pass"] == 1
    assert ["only a better candidate could pass" in each for each in warnings] == [True]


def test_sampling_settings_that_differ_are_named_before_the_first_request(baseline, served, warnings):
    seen = []
    served(
        mrcr(against="a", **WIDE), lambda request: seen.append(list(warnings)) or request.copy(), top_p=0.5
    )
    assert seen[0] == warnings
    assert ["differ in top_p (None and 0.5)" in each for each in warnings] == [True]


def test_a_gates_log_is_not_compared_with_another_baseline(baseline):
    run(mrcr(against="a", **WIDE), log_dir="b")
    shutil.rmtree("a")
    run(synthetic("8k,16k", per_bin=12), "mrcr-baseline/random-needle", log_dir="a")
    assert (
        "not one log that ran against this baseline's scores" in command("compare", "a", "b", status=1).output
    )


def test_what_cannot_follow_a_gate_refuses_it(baseline):
    gate = mrcr(against="a", **WIDE)
    assert "a gate chooses its own rows" in failure(gate, "mrcr-baseline/reader", epochs=2)
    with pytest.raises(InputError, match="Leave out its against"):
        with_retry(gate)
    arguments = given({"against": "a"} | WIDE)
    assert "a gate chooses its rows" in command("export", *arguments, "--model", "m", status=1).output
    assert json.loads(command("plan", *arguments, "--format", "json").stdout)["rows"] == 24


def test_a_gate_on_a_dead_server_gives_the_cause_and_the_command_and_claims_no_tokens(
    baseline, served, capsys
):
    log = served(mrcr(against="a", **WIDE), lambda _: nested("No such model.", 404), log_dir="b")
    *_, verdict, last = capsys.readouterr().err.strip().splitlines()
    assert re.search(r"no verdict, as (\d+) of \1 rows failed.* 404 No such model", verdict)
    assert "tokens" not in verdict
    assert last.endswith(f"inspect-tasks compare a {log.location}")
    assert "404 No such model" in command(*last.split()[-3:], status=1).stderr.splitlines()[0]


def test_a_gate_on_every_needle_counts_cached_tokens_apart_as_the_server_did(served, chat, capsys):
    def cached(request):
        return request.reply(request.copy(), prompt_tokens_details={"cached_tokens": 1000})

    run(synthetic("8k", needles=2, per_bin=14, every_needle=True), log_dir="a")
    log = served(mrcr(against="a", **WIDE), cached, log_dir="b")
    read = sum(round(request.chars / 4.9) for request in chat.requests)
    spent = f"{read:,} input tokens ({1000 * len(log.samples):,} of them from the prompt cache)"
    assert len(log.samples) < 28
    assert spent in capsys.readouterr().err
    assert spent in command("compare", "a", "b").stdout


@pytest.mark.parametrize(("before", "after", "says"), [(0, None, False), (0, 1, True), (1, 0, True)])
def test_where_a_run_samples_the_gate_says_how_often_an_unharmed_candidate_passes(
    capsys, before, after, says
):
    run(synthetic("8k", per_bin=16), "mrcr-baseline/random-needle", temperature=before, log_dir="a")
    run(mrcr(against="a", margin=0.2), temperature=after)
    said = capsys.readouterr().err
    assert bool(re.search(r"would pass about \d+ times in 10.*every_needle=true", said)) == says


def test_the_figures_of_a_gate_that_passed_agree_with_each_other_and_with_its_log(baseline, served):
    answers = in_turn(right, right, lambda request: request.copy(1))
    log = served(mrcr(against="a", margin=0.3, bin_margin=0.7), answers, log_dir="b")
    found = compared(status=0)
    assert found["rows"] == sum(each["rows"] for each in found["bins"]) == len(log.samples) < 24
    for each in found["bins"]:
        assert 1 + each["difference"] == pytest.approx(metrics(log, "ratio")[each["bin"]])


def test_a_bound_never_reads_as_the_margin_that_it_passed(baseline):
    run(synthetic("8k,16k", per_bin=12), log_dir="b")
    low = compared("--margin", 0.5, status=0)["low"]
    margin = -low + 0.00004
    screen = command("compare", "a", "b", "--margin", margin, "--bin-margin", 0.9).stdout
    assert float(re.search(r"interval \[(\S+),", screen)[1]) > -margin
    assert f"[{low:+.3f}," not in screen


def test_the_plain_display_shows_no_verdict_before_there_is_one(baseline):
    shown = cli("eval", "inspect_tasks/mrcr", "-Tagainst=a", *given(WIDE), "--model", "mrcr-baseline/reader")
    assert re.search(r"The gate ran \d+ of 24", shown)
    assert "undecided" not in shown


def test_an_address_from_the_environment_is_named_as_the_report_names_it():
    from_the_environment = Address(given=None, used="http://one/v1")
    for other in (Address("http://two/v1", used=None), Address("http://two/v1", "http://two/v1")):
        assert from_the_environment.differences(other) == ["base_url (http://one/v1 and http://two/v1)"]
    assert from_the_environment.differences(Address("http://one/v1", used=None)) == []


def test_no_row_that_an_earlier_try_of_a_gate_holds_is_paid_for_again(baseline, served, chat):
    """Rows that fail make a gate run further ones, which it does not need once those have succeeded."""
    failing = in_turn(nested("No such field."))
    first = served(mrcr(against="a", **WIDE), failing, log_dir="b", fail_on_error=False)
    paid = chat.requests[1:]
    chat.behaviour, chat.requests = right, []
    time.sleep(1)
    (resumed,) = eval_retry(first.location, log_dir="b")
    assert len(resumed.samples) < len(first.samples) < 24
    served(mrcr(against="a", skip=resumed.location, **WIDE), log_dir="b")
    assert len(set(prefixes(paid + chat.requests))) == len(paid + chat.requests) == 24
    assert compared("--margin", 0.25, status=0)["rows"] == 24


def test_a_gate_whose_log_lies_in_its_baselines_folder_resumes(baseline, served, chat):
    first = served(mrcr(against="a", **WIDE), lambda _: nested("No such model.", 404), log_dir="a")
    chat.behaviour = right
    (resumed,) = eval_retry(first.location, log_dir="a")
    assert metrics(resumed, "ratio")["pass"] == 1
    assert compared(candidate=resumed.location, status=0)["verdict"] == "pass"
