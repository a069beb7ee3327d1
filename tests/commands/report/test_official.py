"""A score is official only where nothing departs from the publisher's run."""

from pathlib import Path

import pytest
from inspect_ai.log import write_eval_log

from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.origins import PINNED
from support.chat import in_turn, nested
from support.evals import command, report, run, synthetic, tables
from support.hub import Hub
from support.rows import deepmind_record, openai_record, save
from support.serving import Reply

RECORDS = [deepmind_record(conversation) for conversation in range(6)]
ANSWERS = {record["queries"]: record["answer"] for record in RECORDS}


@pytest.fixture
def deepminds(monkeypatch):
    monkeypatch.setattr(
        "inspect_tasks.mrcr_data.sources.deepmind.download",
        lambda url, target, approve: save(RECORDS, Path("rows.csv")).replace(target),
    )
    return lambda **arguments: mrcr("deepmind", bins="8k", **arguments)


def right(request, model="m", **usage):
    reply = request.reply(ANSWERS[request.messages[-1][1]], **usage)
    reply.body["model"] = model
    return reply


def first_then_right(reply):
    return in_turn(reply, *[right] * 5)


TOO_LONG = nested("The prompt is too long.")
DEPARTURES = {
    "--limit": ({}, {"limit": 5}, right, "only some of the rows"),
    "--sample-id": ({}, {"sample_id": "8n-8k-0001"}, right, "only some of the rows"),
    "per_bin": ({"per_bin": 5}, {}, right, "only some of the rows"),
    "num_examples": ({"num_examples": 5}, {}, right, "only some of the rows"),
    "--system-message": ({}, {"system_message": "Think."}, right, "a system message"),
    "a gateway": ({}, {}, lambda r: right(r, model="other"), "several models"),
    "a failure": ({}, {}, Reply({}, 400), "missing rows"),
    "a cut prompt": ({}, {}, lambda r: right(r, prompt_tokens=20), "doubtful rows"),
    "unscored": ({"on_overflow": "unscored"}, {}, TOO_LONG, "refused rows left out"),
}


@pytest.mark.parametrize("name", DEPARTURES)
def test_each_departure_is_named(served, deepminds, name):
    arguments, options, first_reply, reason = DEPARTURES[name]
    served(deepminds(**arguments), first_then_right(first_reply), **options)
    assert not report()["runs"][0]["official"]
    assert f"(not official: {reason})" in tables()[0].title
    if name in ("--limit", "--sample-id"):
        assert "complete" not in command("report", "logs").stdout


@pytest.mark.parametrize(
    ("arguments", "options", "first_reply"),
    [
        ({"per_bin": 6}, {"limit": 6}, right),
        ({"on_overflow": "unscored"}, {}, right),
        ({}, {}, TOO_LONG),
    ],
)
def test_these_are_no_departures(served, deepminds, arguments, options, first_reply):
    served(deepminds(**arguments), first_then_right(first_reply), **options)
    assert report()["runs"][0]["official"]
    printed = command("report", "logs").stdout
    assert "complete" in printed
    assert "answered by" not in printed


def test_a_trial_and_the_run_that_skips_it_are_official_only_together(served, deepminds):
    trial = served(deepminds(per_bin=2), right)
    rest = served(deepminds(skip=trial.location))
    assert [report(each.location)["runs"][0]["official"] for each in (trial, rest)] == [False, False]
    assert [each["official"] for each in report()["runs"]] == [True]


def test_the_report_shows_the_name_of_a_model_that_was_not_asked_for(served, deepminds):
    served(deepminds(), lambda request: right(request, model="m-2026-03-05"))
    (found,) = report()["runs"]
    assert (found["official"], found["answered_by"]) == (True, ["m-2026-03-05"])
    assert "answered by: m-2026-03-05" in " ".join(command("report", "logs").stdout.split())


def test_openais_rows_are_official_at_the_pinned_revision_and_in_whole_bins(use_hub, byte_tokens):
    save([openai_record(row) for row in range(400)], Path("pinned/8needle/8needle_1.parquet"))
    save([openai_record(0, needles=8)], Path("earlier/8needle.parquet"))
    with Hub({PINNED: Path("pinned").absolute(), "e" * 40: Path("earlier").absolute()}) as hub:
        use_hub(hub.url)
        # The bin 4k-8k has 106 rows, as six come down from the next.
        hundred = run(mrcr(needles=8, bins="8k", per_bin=100), log_dir="pinned logs")
        run(mrcr(needles=8, bins="8k", skip=hundred.location), log_dir="pinned logs")
        run(mrcr(needles=8, revision="e" * 40))
    assert not report(hundred.location)["runs"][0]["official"]
    assert report("pinned logs", "--combine")["runs"][0]["official"]
    assert "(not official: another revision)" in tables()[0].title


def test_a_source_that_this_release_does_not_know_is_not_official():
    log = run(synthetic())
    log.eval.metadata["mrcr"] |= {"data": {"source": "later"}, "rows_in_file": {"4 4k-8k": 1}}
    write_eval_log(log, log.location)
    (found,) = report()["runs"]
    assert (found["data"], found["official"]) == ("later", False)
