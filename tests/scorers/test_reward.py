import math
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai import Epochs, score
from inspect_ai.dataset import Sample
from inspect_ai.log import headline_metric, read_eval_log, write_eval_log
from inspect_ai.scorer import Score, accuracy, includes, match, mean, scorer, stderr
from inspect_ai.solver import generate

from inspect_tasks import with_retry
from inspect_tasks.scorers import retry_reward
from inspect_tasks.scorers.deciding_score import deciding_score
from inspect_tasks.solvers import retry
from support.evals import FEEDBACK, failure, learner, metrics, quiz, report, reward, run, scripted, texts


def giving(*values, by_key=True):
    remaining = iter(values)

    @scorer(
        metrics={"a": [accuracy()]} if by_key and isinstance(values[0], dict) else [accuracy()], name="given"
    )
    def given_values():
        async def grade(state, target):
            value = next(remaining)
            return None if value is None else Score(value=value)

        return grade

    return given_values()


def anything():
    numbers = count()
    return scripted(lambda *_: f"Hm {next(numbers)}.")


def test_the_final_attempt_counts_even_if_an_earlier_was_better():
    log = run(with_retry(quiz(scorer=giving(0.9, "P", 0.4)), retry_penalty=0.5), anything())
    assert log.samples[0].scores["retry_reward"].value == {
        "reward": 0.1,
        "raw_final_score": 0.4,
        "attempts_used": 3,
        "first_score": 0.9,
        "final_given": 0.4,
    }
    spent = {"tokens": 10, "input_tokens": 9, "output_tokens": 1, "feedback_tokens": 0, "tool_calls": None}
    spent |= {
        "has_answer": False,
        "doubtful": False,
        "keeps_grades_of": None,
        "check_tokens": 0,
        "check_usage": [],
        "explanation_withheld": False,
        "model": log.eval.model,
        "feedback_usage": [],
    }
    usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
    spent["usage"] = [{"model": log.eval.model, "requests": 1, "usage": usage}]
    assert reward(log)["attempts"] == [
        {
            "score": score,
            "scores": {"given": score},
            "verified": score,
            "answer": f"Hm {number}.",
            "feedback": told,
        }
        | spent
        for number, (score, told) in enumerate([(0.9, FEEDBACK), (0.5, FEEDBACK), (0.4, None)])
    ]
    assert reward(log)["stop"] == "exhausted"
    assert headline_metric(log).metric.value == 0.1


def test_each_attempt_is_a_span_with_its_score():
    events = run(with_retry(quiz()), learner()).samples[0].events
    spans = {event.id: event.name for event in events if event.event == "span_begin"}
    shown = [(spans[event.span_id], event.data) for event in events if event.event == "info"]
    assert shown == [("attempt 1", "Attempt 1: score 0"), ("attempt 2", "Attempt 2: score 1")]


def test_the_threshold_accepts_an_equal_score():
    log = run(with_retry(quiz(scorer=giving(0.2, 0.7)), accept_threshold=0.7), anything())
    assert [metrics(log, "retry_reward")[f"solved@{k}"] for k in (1, 2, 3)] == [0, 1, 1]


@pytest.mark.parametrize("ungraded", [math.nan, None])
def test_a_later_attempt_that_cannot_be_graded_leaves_the_one_before_final(ungraded):
    base = quiz(dataset=[Sample(f"{n}?", id=n) for n in range(4)], scorer=giving(1, *[0, ungraded] * 3))
    model = scripted("Right.", *["First.", "Second."] * 3)
    log = run(with_retry(base, retry_penalty=0.5), model, max_samples=1)
    found = metrics(log, "retry_reward")
    assert [found[name] for name in ("mean_of_scored", "at_most", "scored", "solved@1")] == [0.25, 1, 4, 0.25]
    assert metrics(log, "given")["accuracy"] == 0.25
    last = log.samples[-1]
    assert (last.output.completion, last.scores["retry_reward"].metadata["stop"]) == ("First.", "unscored")
    (own,) = report()["runs"]
    assert (own["mean"], own["mean_of_scored"], own["tokens"]) == (None, 0.25, 70)


def test_the_report_reads_a_log_that_ends_with_an_ungraded_attempt_by_the_one_before():
    log = run(with_retry(quiz(scorer=giving(0.5, 1))), anything())
    log.samples[0].scores["retry_reward"].metadata["attempts"][-1]["score"] = None
    write_eval_log(log)
    (own,) = report()["runs"]
    assert (own["mean"], own["scored"], own["tokens"]) == (0.5, 1, 20)


def test_a_first_attempt_that_cannot_be_graded_has_no_reward():
    model = anything()
    log = run(with_retry(quiz(scorer=giving(math.nan))), model)
    assert (reward(log)["stop"], len(model.api.requests)) == ("unscored", 1)
    assert math.isnan(reward(log)["reward"])


@pytest.mark.parametrize("metrics_on", ["scorer", "task"])
def test_the_standard_error_is_clustered_as_the_bases_is(metrics_on):
    rows = [Sample(f"{n}?", target="45"[n // 8 % 2], metadata={"text": n // 8}) for n in range(40)]
    clustered = [mean(), stderr(cluster="text")]
    base = quiz(dataset=rows, metrics=clustered)
    if metrics_on == "scorer":
        base = quiz(dataset=rows, scorer=scorer(clustered, name="match")(lambda: match())())
    log = run(with_retry(base, max_attempts=1), scripted(lambda *_: "4"), epochs=2)
    assert metrics(log, "retry_reward")["stderr"] == pytest.approx(metrics(log, "match")["stderr"])
    assert metrics(log, "retry_reward")["stderr"] == pytest.approx(0.245, abs=0.001)
    (own,) = report()["runs"]
    assert own["high"] - own["low"] > 0.6


@pytest.mark.parametrize(
    ("value", "kind"), [({"a": 1, "b": "x"}, "dict"), ([1, 0], "list"), ("good", "label")]
)
def test_a_deciding_score_that_is_no_number_is_an_error_that_lists_the_keys(value, kind):
    message = failure(with_retry(quiz(scorer=[giving(value, by_key=False), match()])), anything())
    assert "not a number" in message
    assert ("given.a, given.b, match." if kind == "dict" else "are: match.") in message


@pytest.mark.parametrize(
    ("key", "expected"),
    [(None, 1), ("one", 1), ("b", 0.5), ("two.a", 0.25), ("three.a", 0), ("three", 0.75), ("none.x", None)],
)
def test_score_key_names_a_scorer_a_key_or_both(key, expected):
    values = {"one": "C", "two": {"a": 0.25, "b": "P"}, "three": {"a": False, "three": 0.75}, "none": None}
    assert deciding_score(values, key) == expected


@pytest.mark.parametrize(
    ("key", "message"), [("a", "ambiguous.*x.a, y.a"), ("z", "names no score.*x.a, y.a")]
)
def test_a_score_key_must_name_exactly_one(key, message):
    with pytest.raises(ValueError, match=message):
        deciding_score({"x": {"a": 1}, "y": {"a": 0}}, key)


@given(
    st.text("abcdgo xyz", min_size=1)
    | st.lists(st.floats(0, 1))
    | st.dictionaries(st.text(), st.floats(0, 1))
)
def test_what_is_no_number_never_counts_as_one(value):
    with pytest.raises(ValueError, match="not a number"):
        deciding_score({"scorer": value}, None)


def test_dict_keys_may_differ_between_samples():
    base = quiz(dataset=[Sample("1"), Sample("2")], scorer=giving({"a": 1, "b": 0.5}, {"a": 1, "c": "x"}))
    found = metrics(run(with_retry(base, score_key="a"), anything()), "retry_reward")
    assert found["final_given_a"] == 1
    assert found["final_given_b"] == 0.5
    assert "final_given_c" not in found


@pytest.mark.parametrize("reducer", ["mean", "pass_at_2", "at_least_2", "max"])
def test_no_reducer_garbles_the_metrics(reducer):
    task = with_retry(quiz(), retry_penalty=0.5)
    log = run(task, scripted("4", "5", "4"), epochs=Epochs(2, reducer), max_samples=1)
    assert metrics(log, "retry_reward") == {
        "reward": 0.75,
        "stderr": 0,
        "raw_final_score": 1,
        "attempts_used": 1.5,
        "first_score": 0.5,
        "final_match": 1,
        "solved@1": 0.5,
        "solved@2": 1,
        "solved@3": 1,
        "scored": 1,
    }


@pytest.mark.parametrize(("action", "name"), [("overwrite", "retry_reward"), ("append", "retry_reward1")])
def test_scoring_again_grades_the_final_attempt_anew(action, name, warnings):
    log = read_eval_log(run(with_retry(quiz(), retry_penalty=0.5), learner()).location)
    same = score(log, [match(), retry_reward(0.5)], action=action)
    assert same.samples[0].scores[name] == log.samples[0].scores["retry_reward"]
    assert warnings == []
    stricter = score(log, [match("exact"), retry_reward(0.5)], action=action)
    assert stricter.samples[0].scores[name].value["reward"] == 0
    assert "when graded again" in warnings[0]
    assert score(log, retry_reward(0.1), action=action).samples[0].scores[name].value["reward"] == 0.1


def test_a_solver_that_replaces_the_loop_is_an_error():
    assert "--solver replaces the loop" in failure(with_retry(quiz()), learner(), solver=generate())


def test_the_solver_works_alone():
    log = run(quiz(scorer=[match("exact"), includes()]), learner(), solver=retry(score_key="includes"))
    assert texts(log.samples[0].messages) == ["What is 2+2?", "ANSWER: 5", FEEDBACK, "ANSWER: 4"]
    assert metrics(log, "includes")["accuracy"] == 1


def test_the_parts_compose():
    log = run(quiz(solver=retry(generate(), max_attempts=2), scorer=[match(), retry_reward(0.5)]), learner())
    assert reward(log)["reward"] == 0.5
    assert reward(log)["final_match"] == 1


def test_the_loop_runs_without_final_scoring():
    assert run(with_retry(quiz()), learner(), score=False).samples[0].output.completion == "ANSWER: 4"


@pytest.mark.parametrize("asynchronous", [False, True])
def test_feedback_may_be_a_function_of_the_state_and_scores(asynchronous):
    def write(state, scores):
        return f"{state.output.completion} got {scores[0].value} {{braces}}"

    async def write_later(state, scores):
        return write(state, scores)

    model = scripted("5", "4")
    run(with_retry(quiz(), feedback=write_later if asynchronous else write), model)
    assert model.api.requests[1][-1].text == "5 got I {braces}"
