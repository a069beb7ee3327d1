"""Searches, skipped rows and combined logs, through whole runs."""

from pathlib import Path

import pytest
from inspect_ai import eval
from inspect_ai.log import list_eval_logs

from inspect_tasks.mrcr import mrcr
from inspect_tasks.retry import retry
from support.chat import nested
from support.commands import cli, killed_mrcr_run
from support.evals import command, failure, metrics, quiz, report, run, scripted, synthetic
from support.rows import deepmind_record, save

SEARCH = {"source": "synthetic", "needles": 4, "max_context": "32k", "per_bin": 14, "threshold": 0.5}
RANDOM = "mrcr-baseline/random-needle"


def good_to_8k(request):
    return request.copy(request.chars > 40_000)


def prefixes(requests):
    return sorted(request.copy()[:10] for request in requests)


def test_a_search_finds_the_length_and_the_rest_makes_it_a_full_run(served, chat, capsys):
    log = served(mrcr(**SEARCH), good_to_8k)
    assert metrics(log, "ratio")["effective@4n"] == 8192
    assert len(chat.requests) == 16
    assert "is 8k tokens (4k-8k is at or above 0.5; 8k-16k is below 0.5). The risk" in capsys.readouterr().err
    (found,) = report()["runs"]
    assert found["search"] is True
    assert found["effective_context"] == {"4": 8192}
    assert found["warnings"][0]["kind"] == "search"
    served(mrcr(**SEARCH | {"threshold": None, "skip": log.location}))
    assert len(set(prefixes(chat.requests))) == len(chat.requests) == 42
    (found,) = report("logs", "--combine")["runs"]
    assert found["search"] is False
    assert found["scored"] == 42
    assert found["partial"] is False
    assert found["warnings"] == []


def test_a_search_has_no_area_or_mean_to_128k_and_a_length_that_no_bin_ends_is_a_lower_bound(capsys):
    run(synthetic("8k,16k,32k,64k,128k", threshold=0.5))
    assert "at least 128k tokens" in capsys.readouterr().err
    (found,) = report()["runs"]
    assert found["auc"] == {"4": {}}
    assert found["to_128k"] == {}
    assert found["effective_context_exact"] == {"4": False}


@pytest.mark.parametrize(
    ("answer", "on_overflow", "said"),
    [
        (lambda _: nested("The prompt is too long."), "unscored", "8k-16k is below"),
        (lambda _: nested("Flagged by moderation."), "zero", "8k-16k is below"),
        (lambda _: nested("No such field."), "zero", "8k-16k is undecided"),
        (lambda request: request.reply("No.", prompt_tokens=2000), "zero", "8k-16k is undecided"),
    ],
    ids=["overflow", "blocked", "missing", "doubtful"],
)
def test_a_search_takes_each_row_by_its_standing(served, capsys, answer, on_overflow, said):
    task = mrcr(**SEARCH | {"per_bin": 3, "on_overflow": on_overflow})
    log = served(task, lambda request: answer(request) if request.chars > 40_000 else request.copy())
    assert said in capsys.readouterr().err
    assert metrics(log, "ratio")["effective@4n"] == report()["runs"][0]["effective_context"]["4"] == 8192


def test_each_model_of_one_command_has_its_own_search_for_each_needle_count():
    task = mrcr(**SEARCH | {"needles": "2,4", "max_context": "16k", "per_bin": 3})
    logs = eval(task, ["mrcr-baseline/reader", "mrcr-baseline/random-reply"])
    found = {
        log.eval.model[14:]: [len(log.samples), *(metrics(log, "ratio")[f"effective@{n}n"] for n in (2, 4))]
        for log in logs
    }
    assert found == {"reader": [12, 16384, 16384], "random-reply": [6, 0, 0]}


def test_a_search_works_where_rows_share_conversations():
    records = [deepmind_record(n // 2, n % 2 + 1, 5000 * (1 + n // 12)) for n in range(24)]
    log = run(mrcr(save(records, Path("rows.csv")), threshold=0.5))
    assert metrics(log, "ratio")["effective@2n"] == 16384
    assert len(log.samples) == 16


def test_a_killed_search_resumes_to_the_same_answer_from_the_same_rows(served, chat):
    served(mrcr(**SEARCH), good_to_8k, log_dir="unbroken")
    unbroken = prefixes(chat.requests)
    answered = killed_mrcr_run(chat, good_to_8k, SEARCH, after=11)
    assert "is 8k tokens" in cli("eval-retry", list_eval_logs("logs")[0].name)
    assert prefixes(answered + chat.requests) == unbroken
    assert [(found["effective_context"], found["partial"]) for found in report()["runs"]] == [
        ({"4": 8192}, False)
    ]


def test_a_run_extended_with_skip_and_combined_equals_one_run():
    whole = {"source": "synthetic", "needles": 4, "per_bin": 2}
    first = run(mrcr(**whole, max_context="32k"), RANDOM)
    assert len(run(mrcr(**whole, skip=first.location), RANDOM).samples) == 4
    run(mrcr(**whole), RANDOM, log_dir="one")
    (combined,), (one,) = report("logs", "--combine")["runs"], report("one")["runs"]
    assert "128k" in one["auc"]["4"]
    assert [combined[name] for name in ("cells", "auc", "mean")] == [
        one[name] for name in ("cells", "auc", "mean")
    ]


def test_combining_takes_a_row_from_the_later_log_and_names_the_setting_that_keeps_logs_apart(served):
    served(synthetic(per_bin=2), lambda request: request.copy(1))
    served(synthetic(per_bin=1), lambda request: request.copy())
    served(synthetic(per_bin=1), temperature=0.5)
    assert "differ in temperature" in command("report", "logs", "--combine").stderr
    assert sorted(
        (found["scored"], found["outcomes"]["exact"]) for found in report("logs", "--combine")["runs"]
    ) == [(1, 1), (2, 1)]


def test_bad_searches_and_skips_are_refused_before_any_request():
    log, other, model = run(synthetic()).location, run(quiz(), scripted("4")).location, scripted("?")
    for arguments, said in (
        ({"threshold": 0}, "above 0, up to 1"),
        ({"threshold": 80}, "above 0, up to 1"),
        ({"threshold": 0.8, "skip": log}, "with skip"),
        ({"skip": log}, "nothing to run"),
        ({"skip": log, "seed": 1}, "other data, synthetic, seed 0"),
        ({"skip": other}, "not of MRCR"),
        ({"skip": "logs"}, "needs log files"),
    ):
        with pytest.raises(ValueError, match=said):
            synthetic(**arguments)
    with pytest.raises(ValueError, match="Leave out its threshold"):
        retry("mrcr", SEARCH)
    assert "--epochs" in failure(synthetic(threshold=0.8), model, epochs=2)
    assert "another model" in failure(synthetic(per_bin=2, skip=log), model)
    assert model.api.requests == []
