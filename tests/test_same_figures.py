"""A log's means and ranges are the report's, after any of Inspect's commands."""

import math
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from inspect_ai import Epochs, eval_retry, eval_set, score
from inspect_ai.dataset import Sample
from inspect_ai.log import (
    ConfigUpdate,
    ConfigValueChange,
    ProvenanceData,
    merge_eval_log_shards,
    read_eval_log,
    write_eval_log,
)
from inspect_ai.model import get_model
from inspect_ai.scorer import Score, accuracy, choice, scorer
from inspect_ai.solver import multiple_choice

from inspect_tasks import mrcr, retry, with_retry
from inspect_tasks.logs.reading import read_header, read_log
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.scorers import retry_reward
from support.chat import nested
from support.commands import cli
from support.evals import learner, metrics, quiz, report, reward, run, synthetic
from support.sizes import scaled

ANSWERS = {
    "right": lambda request: request.copy(),
    "wrong": lambda request: request.copy(1),
    "failed": lambda _: nested("No such field."),
    "truncated": lambda request: request.reply("No.", prompt_tokens=2000),
    "refused": lambda _: nested("The prompt is too long."),
}
RANGE = ("at_least", "at_most", "mean_of_scored")


def by_epoch(*kinds):
    """Answers the n-th request for a row in the n-th way."""
    asked = Counter()

    def answer(request):
        question = request.messages[-1]
        asked[question] += 1
        return ANSWERS[kinds[(asked[question] - 1) % len(kinds)]](request)

    return answer


def stub():
    return get_model("openai-api/stub/m", memoize=False)


def figures(found, name, suffix=""):
    """A mean of a log and its range, as the report's JSON has them."""
    mean = found[name]
    return [None if math.isnan(mean) else mean, *(found.get(each + suffix) for each in RANGE)]


def reported(found):
    return pytest.approx([found[name] for name in ("mean", *RANGE)])


def assert_agrees(log):
    """Compare each of a log's means and ranges with the report's."""
    (found,) = report(log.location)["runs"]
    if log.results is None:
        assert found["mean"] is None
    elif found["task"] == "retry":
        logged = metrics(log, "retry_reward")
        assert figures(logged, "reward") == reported(found)
        for each in found["attempts"]:
            k = each["attempt"]
            assert figures(logged, f"solved@{k}", f"@{k}") == reported(each)
        if found["mean"] is None:
            assert all(math.isnan(value) for name, value in logged.items() if name.startswith("final_"))
    else:
        logged = metrics(log, "ratio")
        assert figures(logged, "mean") == reported(found)
        assert figures(metrics(log, "lenient_ratio"), "mean")[0] == pytest.approx(found["lenient"])
        assert logged["scored"] == found["scored"]
        for cell in found["cells"]:
            if cell["bin"] in logged:
                assert figures(logged, cell["bin"], "@" + cell["bin"].split("-")[1]) == reported(cell)
            else:
                # A shard that failed throughout leaves no trace of its bins. Refusals can empty one too.
                assert log.eval.shards or cell["standings"]["refused"] == cell["selected"]


def scored_again(log, task):
    again = score(read_eval_log(log.location), task.scorer, action="overwrite")
    again.location = "again.eval"
    write_eval_log(again, again.location)
    return again


@pytest.mark.parametrize("name", ["mrcr", "retry"])
@pytest.mark.parametrize("seed", range(scaled(20)))
def test_any_run_has_the_reports_figures_after_any_command(served, chat, seed, name):
    chance = Random(f"{name} {seed}")
    weights = [5, 3, *(chance.choice([0, 0.3, 3]) for _ in range(3))]
    chat.behaviour = lambda request: chance.choices(list(ANSWERS.values()), weights)[0](request)
    given = {"source": "synthetic", "needles": 2, "bins": "8k,16k", "per_bin": 3}
    given["on_overflow"] = chance.choice(["zero", "unscored"])
    task = mrcr(**given) if name == "mrcr" else retry("mrcr", max_attempts=2, retry_penalty=0.5, **given)
    epochs = Epochs(chance.choice([1, 2, 3]), chance.choice([None, [], "max", ["mean", "median"]]))
    options = {"epochs": epochs, "fail_on_error": False, "max_samples": 1}
    if seed % 2:
        log = served(task, **options)
    else:
        cut = chance.randrange(1, 6)
        for shard, limit in enumerate([(0, cut), (cut, 6)]):
            assert_agrees(served(task, limit=limit, log_dir=f"run.shards/{shard}", **options))
        task.epochs, task.epochs_reducer = epochs.epochs, epochs.reducer
        merge_eval_log_shards("run.eval", task, sample_count=6)
        log = read_eval_log("run.eval")
    assert_agrees(log)
    assert_agrees(scored_again(log, task))
    if seed % 2:
        assert_agrees(*eval_retry(log, max_samples=1))


@pytest.mark.parametrize(("fault", "mean_of_scored"), [("truncated", 1 / 3), ("failed", 1)])
def test_unknown_later_epochs_leave_no_mean_after_any_command(served, chat, fault, mean_of_scored):
    task = synthetic(per_bin=2)
    log = served(task, by_epoch("right", fault, fault), epochs=3, max_samples=1, fail_on_error=False)
    chat.behaviour = ANSWERS[fault]
    for each in (log, scored_again(log, task), *eval_retry(log)):
        assert figures(metrics(each, "ratio"), "mean") == pytest.approx([None, 1 / 3, 1, mean_of_scored])
        assert metrics(each, "outcome") == metrics(log, "outcome")


@pytest.mark.parametrize(("fault", "mean"), [("failed", None), ("refused", 1)])
def test_inspect_score_tells_a_failed_row_from_a_refusal_that_is_left_out(served, fault, mean):
    task = synthetic("8k,16k,32k", on_overflow="unscored")
    log = served(task, lambda request: ANSWERS[fault if request.chars > 90_000 else "right"](request))
    cli("score", log.location, "--action", "overwrite", "--output-file", "again.eval")
    assert figures(metrics(read_eval_log("again.eval"), "ratio"), "mean")[0] == mean


def test_a_run_with_no_reducer_has_its_metrics(served):
    log = served(synthetic(per_bin=2), by_epoch("right", "refused"), epochs=Epochs(2, []), max_samples=1)
    assert metrics(log, "ratio")["mean"] == 0.5


def test_a_run_under_skip_has_no_mean_of_its_own_and_ends_with_the_whole_runs(served, capsys):
    first = served(synthetic(per_bin=2), ANSWERS["right"])
    rest = served(synthetic("8k,16k", per_bin=2, skip=first.location), ANSWERS["refused"])
    assert capsys.readouterr().err.endswith("the run has 4 rows and a mean of 0.500.\n")
    assert figures(metrics(rest, "ratio"), "mean") == [None, 0, 0.5, 0]
    assert metrics(rest, "ratio")["8k-16k"] == 0
    assert_agrees(rest)
    (alone,) = report(rest.location)["runs"]
    assert alone["partial"]
    assert "Add those logs" in alone["warnings"][-1]["message"]
    assert "failed" not in [each["kind"] for each in alone["warnings"]]
    (whole,) = report()["runs"]
    assert (whole["mean"], whole["partial"]) == (0.5, False)


def test_logs_are_linked_by_their_ids_and_not_by_their_names(served):
    other, first = served(synthetic(per_bin=2), log_dir="a"), served(synthetic(per_bin=2), log_dir="b")
    Path("logs").mkdir()
    shutil.copy(other.location, "logs/run.eval")
    shutil.copy(first.location, "logs/rerun.eval")
    served(synthetic(per_bin=3, skip="logs/rerun.eval"))
    Path("logs/rerun.eval").rename("logs/renamed.eval")
    assert sorted(each["scored"] for each in report()["runs"]) == [2, 3]
    assert [each["log"] for each in report()["runs"] if each["scored"] == 2] == [str(Path("logs/run.eval"))]


def test_all_of_a_retrys_means_follow_one_rule(served):
    task = retry("mrcr", source="synthetic", needles=2, bins="8k,16k,32k", per_bin=1)
    log = served(task, lambda request: ANSWERS["failed" if request.chars > 90_000 else "right"](request))
    found = metrics(log, "retry_reward")
    means = ["reward", "final_ratio", "raw_final_score", "first_score", "attempts_used", "solved@1"]
    assert all(math.isnan(found[name]) for name in means)


def test_a_row_that_failed_at_its_second_attempt_is_unknown_to_the_bases_metrics_too(served):
    task = retry("mrcr", source="synthetic", needles=2, bins="8k", per_bin=2)
    answers = iter(["right", "wrong", "failed"])
    log = served(task, lambda request: ANSWERS[next(answers)](request), max_samples=1)
    for each in (log, scored_again(log, task)):
        assert figures(metrics(each, "ratio"), "mean") == [None, 0.5, 1, 1]


@scorer(metrics=[accuracy()])
def never_says_five():
    async def grade(state, target):
        return Score(value=int(all("5" not in message.text for message in state.messages)))

    return grade


@pytest.mark.parametrize("kind", ["choices", "messages"])
def test_the_loops_grade_stays_where_a_log_cannot_be_graded_as_the_attempt_was(kind):
    question = Sample("What is 2+2?", choices=["5", "4"], target="B")
    base = quiz(dataset=[question], solver=multiple_choice(), scorer=choice())
    model = learner("ANSWER: A", "ANSWER: B")
    if kind == "messages":
        base, model = quiz(scorer=never_says_five()), learner()
    log = run(with_retry(base), model)
    again = score(log, [*base.scorer, retry_reward()], action="overwrite")
    assert reward(log)["reward"] == reward(again)["reward"] == 1


def test_the_report_shows_what_inspect_ctl_changed():
    log = read_eval_log(run(synthetic(), token_limit=99_999, max_connections=2).location)
    changes = [
        ConfigValueChange(config="eval", name="token_limit", value=88_888),
        ConfigValueChange(config="generate", name="max_connections", value=7),
    ]
    log.config_updates = [ConfigUpdate(changes=changes, scope="task", provenance=ProvenanceData(author="me"))]
    write_eval_log(log)
    (found,) = report()["runs"]
    assert found["settings"]["token_limit"] == 88_888
    assert MrcrRun([read_log(log.location, read_header(log.location))]).connections == "7"
    assert found["settings"]["changed_during_the_run"] == "token_limit"


def test_an_eval_set_runs_the_failed_rows_again(chat):
    chat.behaviour = lambda request: ANSWERS["failed" if len(chat.requests) <= 2 else "right"](request)
    done, (log,) = eval_set(synthetic(per_bin=4), "logs", model=stub(), max_samples=1)
    assert (done, metrics(log, "ratio")["mean"], len(chat.requests)) == (True, 1, 6)


def test_an_eval_set_that_is_extended_counts_each_row_once(chat):
    for limit in (2, 3):
        _, (log,) = eval_set(synthetic(per_bin=4), "logs", model=stub(), limit=limit)
    assert (metrics(log, "ratio")["mean"], metrics(log, "ratio")["scored"]) == (1, 3)


def test_a_run_with_failed_rows_ends_with_the_command_that_runs_them(served, chat, capsys):
    task = synthetic(per_bin=3)
    served(task, lambda request: ANSWERS["failed" if len(chat.requests) == 1 else "right"](request))
    (line,) = re.findall(
        r"1 of the samples of .* failed\. To run them again: (.*)\n$", capsys.readouterr().err
    )
    cli(*shlex.split(line)[1:])
    assert (report()["runs"][0]["mean"], len(chat.requests)) == (1, 4)
