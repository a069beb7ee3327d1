"""Logs that were scored again, that hold a user's own metadata or scorers, or that cannot be read."""

from pathlib import Path

import pytest
from inspect_ai import eval, score
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, match, mean, scorer

from inspect_tasks import with_retry
from inspect_tasks.scorers import outcome, ratio, retry_reward
from support.chat import nested
from support.commands import cli
from support.evals import command, failure, learner, only_log, quiz, report, run, scripted, synthetic


def appended(log, *scorers):
    write_eval_log(score(read_eval_log(log.location), list(scorers), action="append"), log.location)


@scorer(metrics=[mean()], name="ratio")
def own_ratio():
    async def grade(state, target):
        return Score(value=0.25)

    return grade


def test_the_latest_of_our_scores_are_reported_and_never_a_namesakes():
    task = synthetic()
    log = run(task, scripted("No."))
    log.samples[0].output = ModelOutput.from_content("m", task.dataset[0].target)
    write_eval_log(log, log.location)
    appended(log, own_ratio())
    assert report()["runs"][0]["mean"] == 0
    appended(log, ratio(), outcome())
    appended(log, own_ratio())
    (found,) = report()["runs"]
    assert (found["mean"], found["outcomes"]["exact"]) == (1, 1)


def test_an_appended_choice_on_overflow_is_the_runs(served):
    answers = iter([lambda request: request.copy(), lambda _: nested("The prompt is too long.")])
    log = served(synthetic(per_bin=2), lambda request: next(answers)(request))
    assert report()["runs"][0]["mean"] == 0.5
    appended(log, ratio("unscored"))
    assert report()["runs"][0]["mean"] == 1


def test_an_appended_reward_is_reported_also_where_answers_are_long():
    log = run(with_retry(quiz()), learner(wrong="Long. " * 2000))
    options = ["--scorer", "inspect_tasks/retry_reward", "-S", "retry_penalty=0.5", "--model", "none/none"]
    cli("score", log.location, *options, "--action", "append", "--overwrite")
    (found,) = report()["runs"]
    assert (found["mean"], found["settings"]["retry_penalty"]) == (0.5, 0.5)
    appended(log, match(), retry_reward(0.25))
    assert report()["runs"][0]["mean"] == 0.25


@pytest.mark.parametrize("value", ["x", 2, {"threshold": 0.5, "base": "b"}, {"threshold": 0.5}])
@pytest.mark.parametrize(
    "task",
    [synthetic, lambda: synthetic(threshold=0.8), lambda: with_retry(synthetic())],
    ids=["mrcr", "search", "retry"],
)
def test_a_users_metadata_named_retry_or_search_changes_no_figure(task, value):
    run(task(), log_dir="plain")
    run(task(), metadata={"retry": value, "search": value})
    own_fields = dict.fromkeys(["log", "logs", "metadata"])
    own, plain = (report(place)["runs"][0] | own_fields for place in ("logs", "plain"))
    assert own == plain


def test_such_a_log_can_be_scored_again():
    log = run(synthetic(), metadata={"retry": 1})
    cli("score", log.location, "--action", "append", "--overwrite", "--model", "none/none")
    assert "ratio1" in only_log().samples[0].scores


def test_metadata_named_mrcr_is_a_retrys_own_business_and_is_refused_in_mrcr_before_any_request():
    run(with_retry(quiz(metadata={"mrcr": "no"})), learner())
    assert report()["runs"][0]["mean"] == 1
    model = scripted("No.")
    assert "Rename it" in failure(synthetic(), model, metadata={"mrcr": "yes"})
    assert model.api.requests == []


def test_a_fault_in_the_report_is_not_passed_off_as_a_bad_log(monkeypatch):
    run(synthetic())
    monkeypatch.setattr("inspect_tasks.results.mrcr.MrcrRow.score", lambda *_: {}["fault"])
    with pytest.raises(KeyError):
        report()


@pytest.mark.parametrize("level", ["[", '{"a":'])
def test_a_deeply_nested_json_log_gets_one_line(level):
    path = Path("logs/2026-01-01T00-00-00_mrcr_abc.json")
    path.parent.mkdir()
    path.write_text('{"version":2,"eval":' + level * 1_000_000)
    for place in (path, "logs"):
        skipped, _ = command("report", place, status=1).stderr.splitlines()
        assert skipped.startswith(f"Skipped {path}: it cannot be read (ValueError: recursion limit")
    with pytest.raises(ValueError, match="recursion limit"):
        synthetic(skip=path)


def test_a_json_log_is_reported():
    eval(synthetic(), "mrcr-baseline/reader", log_format="json")
    assert report()["runs"][0]["mean"] == 1


@pytest.mark.parametrize("bin", ["8k", "64k"])
def test_joined_user_turns_are_sent_and_reported_under_a_retry(served, chat, bin):
    for joined in (False, True):
        chat.requests.clear()
        served(with_retry(synthetic(bin, join_user_turns=joined)), lambda _: "No.")
        assert [request.messages[1][0] for request in chat.requests] == [
            "assistant" if joined else "user"
        ] * 3
    runs = report("logs", "--combine")["runs"]
    assert [each["settings"].get("join_user_turns") for each in runs] == [None, True]
