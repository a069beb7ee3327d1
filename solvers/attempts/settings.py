"""The retry loop's arguments, checked."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self, get_args

from inspect_ai.scorer import Score
from inspect_ai.solver import TaskState

from inspect_tasks.core.arguments import InputError, integer, number, one_of, refusal
from inspect_tasks.state.retry import Mode

DEFAULT_FEEDBACK = "Incorrect response. Try again!"

Feedback = str | Callable[[TaskState, list[Score]], str | Awaitable[str]]
"""A text, or a function of the state and the scores of the attempt that failed."""


@dataclass(frozen=True)
class Settings:
    max_attempts: int
    accept_threshold: float
    feedback: Feedback
    score_key: str | None
    mode: Mode

    @classmethod
    def parse(
        cls, max_attempts: object, accept_threshold: object, feedback: object, score_key: object, mode: object
    ) -> Self:
        if score_key is not None and not (isinstance(score_key, str) and score_key):
            raise refusal("score_key", score_key, "one name: scorer, key or scorer.key")
        return cls(
            max_attempts=integer("max_attempts", max_attempts, 1),
            accept_threshold=number("accept_threshold", accept_threshold),
            feedback=_feedback(feedback),
            score_key=score_key,
            mode=one_of("mode", mode, get_args(Mode)),
        )


def _feedback(value: object) -> Feedback:
    if callable(value) or (isinstance(value, str) and value.strip()):
        return value
    # -T splits text at its commas, quoted or not. A part that starts with a space shows that this
    # happened, since the members of a YAML list have none.
    texts = isinstance(value, list) and all(isinstance(part, str) for part in value)
    if isinstance(value, list) and texts and any(part.startswith(" ") for part in value[1:]):
        return ",".join(value)
    raise InputError(
        f"feedback must be a text that is not empty, but it arrived as {value!r}. Inspect reads -T and -S "
        """values as YAML, so quote the text twice: -T 'feedback="Wrong: try again"'. If it has commas """
        "and no space after any, put it in a file for --task-config or --solver-config."
    )
