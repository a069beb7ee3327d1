from pathlib import Path

import pytest
from inspect_ai import task_with
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import match, mean

from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from support.commands import cli
from support.evals import learner, only_log, quiz, run, synthetic, values

OWN_SCORERS = """
from inspect_ai import Task, task, task_with
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer

@scorer(metrics=[mean()])
def ratio():
    async def score(state, target):
        return Score(value=0.25)
    return score

@scorer(metrics=[mean()], name="outcome")
def own_outcome():
    async def score(state, target):
        return Score(value=0.75)
    return score

@task
def plain():
    return Task([Sample("?")], scorer=[own_outcome(), ratio()])

@task
def around_mrcr():
    from inspect_tasks.mrcr import mrcr
    return task_with(mrcr("synthetic", num_examples=1), scorer=[own_outcome(), ratio()])
"""


def scored_again(log):
    cli("score", log.location, "--action", "overwrite", "--output-file", "again.eval", "--model", "none/none")
    return read_eval_log("again.eval")


@pytest.mark.parametrize("task", ["plain", "around_mrcr"])
def test_a_users_scorers_of_the_same_names_are_not_hidden(task):
    Path("own.py").write_text(OWN_SCORERS)
    cli("eval", f"own.py@{task}", "--model", "mrcr-baseline/reader")
    scores = scored_again(only_log()).samples[0].scores
    assert {name: score.value for name, score in scores.items()} == {"outcome": 0.75, "ratio": 0.25}


def test_the_scorers_are_found_in_a_task_made_of_the_parts_or_with_other_metrics():
    parts = run(quiz(solver=retry(), scorer=[match(), retry_reward(0.5)]), learner())
    assert values(scored_again(parts), "retry_reward")["q"]["reward"] == 0.5
    Path("again.eval").unlink()
    other_metrics = run(task_with(synthetic(), metrics=[mean()]))
    assert list(values(scored_again(other_metrics), "outcome").values()) == ["exact"]
