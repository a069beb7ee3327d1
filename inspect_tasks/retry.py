"""Retry: further attempts at any Inspect task, with feedback and a penalty.

inspect eval inspect_tasks/retry.py -T base=inspect_evals/gsm8k -T retry_penalty=0.5 --model openai/gpt-5.2
inspect eval inspect_tasks/retry.py -T base=my_tasks/quiz.py@quiz -T mode=resample --model openai/gpt-5.2
"""

from typing import Any

from inspect_ai import Task, task

from inspect_tasks.core.arguments import check_unknown, number
from inspect_tasks.solvers.attempts.settings import DEFAULT_FEEDBACK, Feedback, Settings
from inspect_tasks.wrapper.bases import Base, load_base
from inspect_tasks.wrapper.task import with_retry


@task
def retry(
    base: Base | None = None,
    base_kwargs: dict[str, Any] | None = None,
    max_attempts: int = 3,
    accept_threshold: float = 1.0,
    retry_penalty: float = 1.0,
    feedback: Feedback = DEFAULT_FEEDBACK,
    score_key: str | None = None,
    mode: str = "feedback",
    base_env: Base | None = None,
    **unknown: object,
) -> Task:
    """A task in which the model gets further attempts at another.

    Args:
        base: `mrcr`, `package/task`, a bare name that one installed package has, `file.py` or
            `file.py@task`; from Python also a `Task` or a task function.
        base_kwargs: Arguments for the base.
        max_attempts: Attempts in all.
        accept_threshold: Stop once the deciding score is at least this.
        retry_penalty: What each attempt after the first multiplies the reward by, from 0 to 1.
        feedback: A user message; from Python also a function of the state and the list of scores.
        score_key: The score that decides: `scorer`, `key` or `scorer.key`. The default is the first scorer.
        mode: `feedback`, or `resample` for independent attempts with no history.
        base_env: Another name for `base`.
        **unknown: Refused if close to one of these names, and otherwise ignored with a warning.
    """
    check_unknown(retry, unknown)
    # Checked first, as building the base may mean a long download.
    settings = Settings.parse(max_attempts, accept_threshold, feedback, score_key, mode)
    penalty = number("retry_penalty", retry_penalty, 0, 1)
    return with_retry(load_base(base, base_env, base_kwargs), retry_penalty=penalty, **vars(settings))
