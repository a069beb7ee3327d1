"""A base that is given its scorers as a dict, whose keys name the scores."""

import pytest
from inspect_ai import score
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import match

from inspect_tasks import with_retry
from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from support.evals import quiz, report, reward, run, scripted


def named():
    """By itself, Inspect would call the first of these `match`."""
    return {"strict": match("exact"), "match": match("any")}


def wrapped(**options):
    return with_retry(quiz(scorer=named()), **options)


def with_the_solver(**options):
    return quiz(solver=retry(**options), scorer=named() | {"retry_reward": retry_reward()})


def wordy():
    return scripted("4 it is", "4 it is, surely", "4, I say")


@pytest.mark.parametrize("make", [wrapped, with_the_solver])
@pytest.mark.parametrize(("key", "earned", "attempts"), [("match", 1, 1), ("strict", 0, 3), (None, 0, 3)])
def test_score_key_means_the_score_that_the_base_gave_that_name(make, key, earned, attempts):
    log = run(make(score_key=key), wordy())
    assert list(log.samples[0].scores) == ["strict", "match", "retry_reward"]
    found = reward(log)
    assert (found["reward"], found["attempts_used"]) == (earned, attempts)
    assert (found["final_strict"], found["final_match"]) == (0, 1)
    assert report(log.location)["runs"][0]["mean"] == earned


def test_a_verifier_can_be_a_named_score():
    found = reward(run(wrapped(score_key="strict", verifier="match"), wordy()))
    assert (found["reward"], found["attempts_used"], found["stop"]) == (0, 1, "accepted")


def test_the_reward_stays_when_the_log_is_scored_again():
    log = read_eval_log(run(wrapped(score_key="match"), wordy()).location)
    again = score(log, named() | {"retry_reward": retry_reward()}, action="overwrite", model=wordy())
    assert reward(again)["reward"] == 1
