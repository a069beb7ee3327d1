"""What an attempt costs, with Inspect's cache and with a judge."""

import pytest
from inspect_ai.dataset import Sample
from inspect_ai.log import write_eval_log
from inspect_ai.model import ModelCost, ModelInfo, set_model_info
from inspect_ai.scorer import match, model_graded_qa
from inspect_ai.solver import generate

from inspect_tasks import with_retry
from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from support.evals import command, quiz, report, reward, run, scripted, synthetic

RANDOM = "mrcr-baseline/random-needle"


def attempts(log, field):
    scores = [sample.scores["retry_reward"] for sample in log.samples]
    return [[attempt[field] for attempt in score.metadata["attempts"]] for score in scores]


def spent(log):
    (found,) = report(log.location)["runs"]
    return [attempt["spent"] for attempt in found["attempts"]]


def failing_judge():
    """Each of its grades costs 10 tokens, as each attempt does."""
    return model_graded_qa(model=scripted(lambda *_: "GRADE: I"))


def test_with_the_cache_all_arms_share_one_first_attempt_and_count_its_tokens():
    questions = [Sample(f"Question {number}", target="none", id=number) for number in (1, 2)]
    model = scripted(*map(str, range(100)))
    arms = [{}, {"mode": "resample"}, {"mode": "resample", "stop_early": False}]
    logs = [run(with_retry(quiz(dataset=questions), **arm), model, cache=True, max_samples=1) for arm in arms]
    assert [attempts(log, "answer") for log in logs] == [
        [["0", "1", "2"], ["3", "4", "5"]],
        [["0", "6", "7"], ["3", "8", "9"]],
        [["0", "6", "7"], ["3", "8", "9"]],
    ]
    assert [spent(log) for log in logs] == [[10, 20, 30]] * 3
    assert attempts(logs[2], "input_tokens") == [[9, 9, 9]] * 2
    assert attempts(logs[2], "output_tokens") == [[1, 1, 1]] * 2


def test_limits_count_only_what_was_paid_and_the_cost_what_it_took_to_make():
    model = scripted(lambda *_: "5")
    prices = ModelCost(input=1e6, output=1e6, input_cache_write=0, input_cache_read=0)
    set_model_info(str(model), ModelInfo(cost=prices))
    run(with_retry(quiz(), max_attempts=1), model, cache=True)
    log = run(with_retry(quiz()), model, cache=True, token_limit=25)
    assert reward(log)["stop"] == "exhausted"
    (found,) = report(log.location)["runs"]
    assert found["tokens"] == 30
    assert (found["cost"], found["paid"]) == (30, 20)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (lambda: with_retry(quiz()), {"cache": True}),
        (lambda: with_retry(quiz(solver=generate(cache=True))), {}),
        (lambda: with_retry(quiz(scorer=model_graded_qa()), max_attempts=1), {"cache": True}),
        (synthetic, {"cache": True}),
    ],
    ids=["retry", "the solver's cache", "a judge", "mrcr"],
)
def test_a_runs_dollars_do_not_depend_on_which_came_first(served, task, options):
    for _ in range(2):
        served(task(), lambda _: "GRADE: I", model="openai/gpt-4o", **options)
    first, second = report()["runs"]
    assert second["cost"] == pytest.approx(first["cost"]) == first["paid"]
    assert second["paid"] < first["paid"]
    assert "the cache gave the rest" in command("report", second["log"]).stdout


def test_a_cached_judge_costs_what_it_did():
    task = with_retry(quiz(scorer=failing_judge()))
    model = scripted(lambda messages, _: f"5{len(messages)}")
    assert [spent(run(task, model, cache=True)) for _ in range(2)] == [[10, 30, 50]] * 2


def test_the_guessing_baseline_draws_anew_after_a_cached_attempt():
    task = with_retry(synthetic(per_bin=4), mode="resample", stop_early=False)
    uncached = attempts(run(task, RANDOM), "answer")
    run(with_retry(synthetic(per_bin=4), max_attempts=1), RANDOM, cache=True)
    assert attempts(run(task, RANDOM, cache=True), "answer") == uncached


def test_an_old_log_that_counted_cached_attempts_as_free_draws_a_warning():
    log = run(with_retry(quiz()), scripted("5", "4"), cache=True)
    assert report()["runs"][0]["warnings"] == []
    log.samples[0].scores["retry_reward"].metadata["attempts"][0]["tokens"] = 0
    write_eval_log(log)
    assert [warning["kind"] for warning in report()["runs"][0]["warnings"]] == ["uncounted"]


WAYS_TO_NAME_THE_JUDGE = {
    "the deciding score": lambda **options: with_retry(quiz(scorer=failing_judge()), **options),
    "a verifier of the base": lambda **options: with_retry(
        quiz(scorer=[match(), failing_judge()]), verifier="model_graded_qa", **options
    ),
    "a verifier of its own": lambda **options: with_retry(quiz(), verifier=failing_judge(), **options),
    "the solver alone": lambda **options: quiz(
        solver=retry(generate(), **options), scorer=[failing_judge(), failing_judge(), retry_reward()]
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_NAME_THE_JUDGE)
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"max_attempts": 3}, [10, 30, 50]),
        ({"max_attempts": 2}, [10, 30]),
        ({"stop_early": False, "mode": "resample"}, [10, 20, 30]),
        ({"stop_early": False, "feedback_from": "explanation"}, [10, 30, 50]),
    ],
)
def test_a_judge_that_decides_something_is_a_cost_however_it_is_named(way, options, expected):
    task = WAYS_TO_NAME_THE_JUDGE[way](**options)
    assert spent(run(task, scripted("5", "6", "7"))) == expected
