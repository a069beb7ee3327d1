"""A coding task with hidden tests as its score, and public tests that a retry may use as its verifier.

It runs the model's code in the `local` sandbox, which is this machine. With a real model, use `docker`.
"""

import sys

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, accuracy, scorer
from inspect_ai.solver import TaskState
from inspect_ai.util import sandbox

PROBLEM = Sample(
    "Write a Python function `leap(year)` that tells whether a year is a leap year. Reply with code only.",
    metadata={
        "public": "assert leap(2024) and not leap(1900), 'leap(2024) is True and leap(1900) is False'",
        "hidden": "assert leap(2000) and leap(2024) and not leap(2100) and not leap(2023)",
    },
)


def _passes(tests: str) -> Scorer:
    """A scorer that runs the model's code with the tests that the sample's metadata has under this name."""

    async def score(state: TaskState, target: Target) -> Score:
        code = state.output.completion.strip().removeprefix("```python").removesuffix("```")
        result = await sandbox().exec([sys.executable], input=f"{code}\n{state.metadata[tests]}", timeout=30)
        last_error_line = result.stderr.strip().rpartition("\n")[2]
        return Score(value=result.success, explanation=last_error_line)

    return score


@scorer(metrics=[accuracy()])
def hidden_tests() -> Scorer:
    return _passes("hidden")


@scorer(metrics=[accuracy()])
def public_tests() -> Scorer:
    return _passes("public")


@task
def coding() -> Task:
    return Task([PROBLEM], scorer=hidden_tests(), sandbox="local")
