"""A retry reads a base's scores, and clusters its error, as the base's own metrics do."""

import pytest
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, grouped, mean, metric, scorer, stderr, value_to_float

from inspect_tasks import with_retry
from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from support.evals import failure, learner, metrics, quiz, report, reward, run, scripted

TWO_POINTS = value_to_float(correct=2, partial=1, incorrect=0)
PASS_OR_FAIL = value_to_float(correct="pass", incorrect="fail")


def grading(wrong, right, own_metrics):
    @scorer(metrics=own_metrics, name="own")
    def own():
        async def score(state, target):
            return Score(value=right if target.text in state.output.completion else wrong)

        return score

    return own()


@metric
def pass_rate():
    def compute(scores):
        return sum(each.value == "pass" for each in scores) / len(scores)

    return compute


SCALES = {
    "two points": lambda: (quiz(scorer=grading(1, 2, [accuracy(TWO_POINTS)])), 0.5),
    "pass and fail": lambda: (quiz(scorer=grading("fail", "pass", [accuracy(PASS_OR_FAIL)])), 0),
    "a metric of the task's": lambda: (quiz(scorer=grading(1, 2, []), metrics=[accuracy(TWO_POINTS)]), 0.5),
    "a user's metric": lambda: (quiz(scorer=grading("fail", "pass", [pass_rate()])), 0),
    "a dict's key": lambda: (quiz(scorer=grading({"a": 1}, {"a": 2}, {"a": [accuracy(TWO_POINTS)]})), 0.5),
    "its own conversion": lambda: (quiz(scorer=grading("P", "C", [accuracy(lambda g: float(g == "C"))])), 0),
    "C means wrong": lambda: (quiz(scorer=grading("C", "A", [accuracy(value_to_float("A", "C"))])), 0),
}


@pytest.mark.parametrize("name", SCALES)
def test_a_score_is_read_on_the_scale_of_the_bases_metric(name):
    base, first = SCALES[name]()
    key = "a" if "dict" in name else None
    found = reward(run(with_retry(base, retry_penalty=0.5, score_key=key, accept_threshold=1), learner()))
    assert (found["first_score"], found["attempts_used"], found["reward"]) == (first, 2, 0.5)
    assert [each["mean"] for each in report()["runs"][0]["attempts"]] == [0, 1, 1]


def test_the_solver_by_itself_and_a_verifier_have_their_scorers_scale_too():
    two_points = grading(1, 2, [accuracy(TWO_POINTS)])
    alone = run(quiz(solver=retry(), scorer=[two_points, retry_reward()]), learner())
    assert (reward(alone)["first_score"], reward(alone)["reward"]) == (0.5, 1)
    assert reward(run(with_retry(quiz(), verifier=two_points), learner()))["attempts_used"] == 2


@pytest.mark.parametrize("wrong", [2, -1])
def test_a_score_outside_0_to_1_needs_a_threshold(wrong):
    def base():
        return quiz(scorer=grading(wrong, 10, [mean()]))

    model = learner()
    assert "Set accept_threshold" in failure(with_retry(base()), model)
    assert len(model.api.requests) == 1
    assert reward(run(with_retry(base(), accept_threshold=10), learner()))["attempts_used"] == 2


def test_a_threshold_of_1_that_was_given_holds_for_any_scale():
    task = with_retry(quiz(scorer=grading(-1, 3, [mean()])), accept_threshold=1)
    assert reward(run(task, learner()))["attempts_used"] == 2


@pytest.mark.parametrize("place", ["the scorer", "the task"])
def test_the_rewards_error_is_clustered_as_one_inside_grouped_is(place):
    dataset = [
        Sample(f"Passage {n // 10}", target="4", metadata={"passage": n // 10, "kind": "all alike"})
        for n in range(40)
    ]
    clustered = [accuracy(), grouped(stderr(cluster="passage"), "kind")]
    own, of_the_task = (clustered, None) if place == "the scorer" else ([accuracy()], clustered)
    base = quiz(dataset=dataset, scorer=grading(0, 1, own), metrics=of_the_task)
    log = run(with_retry(base), scripted(lambda messages, _: "4" if messages[0].text[-1] in "01" else "5"))
    assert metrics(log, "retry_reward")["stderr"] == pytest.approx(0.289, abs=0.001)
