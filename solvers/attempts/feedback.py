"""What the model is told between attempts."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self

from inspect_ai.scorer import Score
from inspect_ai.solver import TaskState

from inspect_tasks.inputs.arguments import InputError, refusal
from inspect_tasks.inputs.python_files import calling, function_in, running, split_reference
from inspect_tasks.logs.names import INCORRECT, REVISE

FeedbackFunction = Callable[[TaskState, list[Score]], str | Awaitable[str]]
Feedback = str | FeedbackFunction
"""A text, or a function of the state and the scores of the attempt that failed."""


@dataclass(frozen=True)
class FeedbackWriter:
    """Writes the feedback on an attempt, from either a fixed text or a function."""

    text: str | None = None
    function: FeedbackFunction | None = None
    argument: str = "feedback"
    """The argument that gave the function."""
    explains: bool = False
    """Whether the explanation of the score that turned the attempt down is added."""
    source: str | None = None
    """What the log calls the function, or `explanation`."""

    @classmethod
    def parse(cls, feedback: object, feedback_from: object, stop_early: bool) -> Self:
        if feedback_from in (None, "explanation"):
            return cls._from_feedback(feedback, explains=feedback_from is not None, stop_early=stop_early)
        reference = split_reference(feedback_from) if isinstance(feedback_from, str) else None
        if reference is None:
            raise refusal("feedback_from", feedback_from, "explanation, or file.py@function")
        if feedback is not None:
            raise InputError("feedback_from names a function that writes the feedback. Leave out feedback.")
        path, name = reference
        with running("feedback_from", path) as module:
            function = _checked("feedback_from", function_in(module, "feedback_from", name))
        return cls(function=function, argument="feedback_from", source=str(feedback_from))

    @classmethod
    def _from_feedback(cls, feedback: object, explains: bool, stop_early: bool) -> Self:
        """The writer of the text or function that the argument `feedback` gives."""
        if callable(feedback):
            name = getattr(feedback, "__name__", type(feedback).__name__)
            source = f"{name} and explanation" if explains else name
            return cls(function=_checked("feedback", feedback), explains=explains, source=source)
        default = INCORRECT if stop_early else REVISE
        text = default if feedback is None else _text(feedback)
        return cls(text=text, explains=explains, source="explanation" if explains else None)

    async def write(self, state: TaskState, scores: list[Score]) -> str:
        """The feedback on an attempt, without any explanation. A function is shown the scores."""
        if self.function is None:
            return str(self.text)
        with calling(f"{self.argument} function {self.source}"):
            written = self.function(state, scores)
            text = await written if inspect.isawaitable(written) else written
        if not isinstance(text, str) or not text.strip():
            raise InputError(
                f"The {self.argument} function must return a text that is not empty, not {text!r:.100}."
            )
        return text


def explanation_of(score: Score | None) -> str:
    return (score.explanation or "").strip() if score else ""


def without_stock_texts(feedback: str) -> str:
    return feedback.replace(INCORRECT, "").replace(REVISE, "")


def _checked(argument: str, function: FeedbackFunction) -> FeedbackFunction:
    """The function, once it is known to take the state and the scores."""
    try:
        inspect.signature(function).bind("state", "scores")
    except TypeError as error:
        raise InputError(f"The {argument} function must take the state and the scores: {error}.") from None
    return function


def _text(value: object) -> str:
    """The argument `feedback` as a plain text, put together again if the command line split it."""
    if isinstance(value, str) and value.strip():
        return value
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        # -T splits text at its commas, quoted or not. A part that starts with a space shows that this
        # happened, since the members of a YAML list have none.
        was_split = any(part.startswith(" ") for part in value[1:])
        if was_split:
            return ",".join(value)
    raise InputError(
        f"feedback must be a text that is not empty, but it arrived as {value!r}. Inspect reads -T and -S "
        """values as YAML, so quote the text twice: -T 'feedback="Wrong: try again"'. If it has commas """
        "and no space after any, put it in a file for --task-config or --solver-config."
    )
