"""Retry: further attempts at any Inspect task, with feedback and a penalty.

inspect eval inspect_tasks/retry.py -T base=inspect_evals/gsm8k -T retry_penalty=0.5 --model openai/gpt-5.4
inspect eval inspect_tasks/retry.py -T base=my_tasks/quiz.py@quiz -T mode=resample --model openai/gpt-5.4
"""

from typing import Any

from inspect_ai import Task, task
from inspect_ai.scorer import Scorer

from inspect_tasks.inputs.arguments import argument_names
from inspect_tasks.retry_task.base_arguments import BaseArguments
from inspect_tasks.retry_task.bases import Base, load_base
from inspect_tasks.retry_task.task import wrap
from inspect_tasks.scorers.reward import retry_reward
from inspect_tasks.scorers.solved import Solved
from inspect_tasks.solvers.attempts.feedback import Feedback
from inspect_tasks.solvers.attempts.settings import Settings


@task
def retry(
    base: Base | None = None,
    base_kwargs: dict[str, Any] | None = None,
    max_attempts: int = 3,
    accept_threshold: float | None = None,
    retry_penalty: float = 1.0,
    feedback: Feedback | None = None,
    score_key: str | None = None,
    mode: str = "feedback",
    base_env: Base | None = None,
    verifier: str | Scorer | None = None,
    stop_early: bool = True,
    feedback_from: str | None = None,
    solved: Solved | None = None,
    **for_the_base: object,
) -> Task:
    """A task in which the model gets further attempts at another.

    `base`, or `base_env`, is `mrcr`, `package/task`, a bare name that one installed package has, `file.py` or
    `file.py@task`; from Python also a `Task` or a task function. An argument that only the base has goes to
    the base, as in `-T base=mrcr -T needles=8`. `base_kwargs` is for the names that both have. The other
    arguments are `with_retry`'s.
    """
    # Checked first, as building the base may mean a long download.
    settings = Settings(
        max_attempts, accept_threshold, feedback, score_key, mode, verifier, stop_early, feedback_from, solved
    )
    reward = retry_reward(retry_penalty)
    arguments = BaseArguments(base_kwargs, for_the_base, retrys_own=argument_names(retry))
    return wrap(load_base(base, base_env, arguments), settings, reward, arguments.passed_on)
