"""The retry loop's arguments, checked."""

from typing import Any, get_args

from inspect_ai.scorer import Scorer

from inspect_tasks.inputs.arguments import InputError, flag, integer, number, one_of, refusal
from inspect_tasks.logs.retry_records import Mode
from inspect_tasks.scorers.deciding_score import UnsuitableBase
from inspect_tasks.scorers.solved import Solved, SolvedRule
from inspect_tasks.solvers.attempts.feedback import Feedback, FeedbackWriter
from inspect_tasks.solvers.attempts.verifier import Verifier


class Settings:
    def __init__(
        self,
        max_attempts: int,
        accept_threshold: float | None,
        feedback: Feedback | None,
        score_key: str | None,
        mode: str,
        verifier: str | Scorer | None,
        stop_early: bool,
        feedback_from: str | None,
        solved: Solved | None,
    ) -> None:
        if solved is not None and accept_threshold is not None and verifier is None:
            raise InputError(
                "With solved, accept_threshold applies only to a verifier. Leave one of them out."
            )
        if score_key is not None and not (isinstance(score_key, str) and score_key):
            raise refusal("score_key", score_key, "one name: scorer, key or scorer.key")
        if feedback_from is not None and mode == "resample":
            raise InputError("feedback_from cannot be used with mode=resample, which gives no feedback.")
        self.max_attempts = integer("max_attempts", max_attempts, 1)
        self.threshold_was_given = accept_threshold is not None
        self.accept_threshold = (
            number("accept_threshold", accept_threshold) if self.threshold_was_given else 1.0
        )
        self.stop_early = flag("stop_early", stop_early)
        self.feedback = FeedbackWriter.parse(feedback, feedback_from, self.stop_early)
        self.score_key = score_key
        self.mode: Mode = one_of("mode", mode, get_args(Mode))
        self.verifier = None if verifier is None else Verifier.parse(verifier)
        self.solved = None if solved is None else SolvedRule.parse(solved)

    @property
    def uses_the_check(self) -> bool:
        """Whether the check on an attempt can stop the loop or shape the feedback."""
        may_shape_feedback = self.feedback.explains or self.feedback.function is not None
        return self.stop_early or (self.mode == "feedback" and may_shape_feedback)

    def check_the_scale(self, score: float | None) -> None:
        """Refuse a score for which the default threshold would not mean a right answer."""
        if score is not None and not (0 <= score <= 1 or self.threshold_was_given):
            raise UnsuitableBase(
                f"An attempt scored {score:g}, but the default accept_threshold of 1 is meant for scores "
                "from 0 to 1. Set accept_threshold to the score that counts as solved, or if lower is "
                "better, pass a bound such as -T solved='<=2'."
            )

    def for_the_log(self) -> dict[str, Any]:
        """The settings as plain values, which a log can hold."""
        gives_feedback = self.mode == "feedback"
        plain = {
            name: value for name, value in vars(self).items() if name not in ("threshold_was_given", "solved")
        }
        return plain | {
            "solved_if": self.solved.text if self.solved else None,
            "feedback": self.feedback.text if gives_feedback else None,
            "feedback_from": self.feedback.source if gives_feedback else None,
            "verifier": self.verifier.name if self.verifier else None,
        }
