"""What the retry loop leaves for the reward scorer, and how both find the deciding score."""

import math
from collections.abc import Collection, Mapping
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self
from weakref import WeakSet

from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, Value
from inspect_ai.solver import TaskState

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.core.for_retries import SCORE_KEY

Mode = Literal["feedback", "resample"]
Stop = Literal["accepted", "exhausted", "limit", "overflow", "unscored", "blocked", "error"]
RetryWarning = Literal[
    "overflow", "blocked", "output_cut", "range", "leak", "unexplained", "sandbox", "uncopied", "temperature"
]

WARNINGS: dict[RetryWarning, str] = {
    "overflow": "A first attempt was refused as too long, and is scored as an empty response.",
    "blocked": "A first attempt was blocked by the provider's filter, and is scored on what the model "
    "had written, if anything.",
    "output_cut": "The output limit, or a full window, ended an attempt before the model did. It was graded "
    "as it stood, so a retry may gain just by being shorter. Raise --max-tokens, which reasoning uses too.",
    "range": "The deciding score is outside 0 to 1. Check that higher is better: if not, accept_threshold "
    "and retry_penalty mean the opposite.",
    "leak": "The feedback holds the target, so a model that only copies it passes.",
    "unexplained": "feedback_from=explanation found no explanation of a miss, or one that gives away the "
    "target, so the model got only the fixed feedback. Use a verifier that sets Score.explanation, and does "
    "not know the answer.",
    "sandbox": "Attempts share one sandbox, so what an earlier one or a check's command left there, such as "
    "hidden tests, reaches the next. Have checks use write_file(), which is undone, or use --epochs.",
    "uncopied": "mode=resample cannot restore a value in the store or the metadata, so attempts are not "
    "independent. Use --epochs.",
    # Only the logs of releases up to 0.3.0 have this one.
    "temperature": "mode=resample ran at temperature 0, which the base may have set itself, so its attempts "
    "are alike. Pass --temperature.",
}

_KEY = "retry:attempts"
_LETTERS = {CORRECT: 1.0, PARTIAL: 0.5, INCORRECT: 0.0, NOANSWER: 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}

looping: ContextVar[bool] = ContextVar("retry_looping", default=False)
"""True inside the loop, where `score(state)` calls the reward scorer before there is a reward."""

graded_by_the_loop: WeakSet[TaskState] = WeakSet()
"""The running samples whose loop has ended. Under `inspect score`, a sample's state is not among them."""


@dataclass
class Attempt:
    """The record of one attempt."""

    score: float | None
    """The deciding score; None if the attempt could not be graded."""
    answer: str
    """The deciding score's answer, or the whole response if it gives none."""
    tokens: int
    """What its outputs cost when they were made, also if they now came from Inspect's cache."""
    scores: dict[str, float | None] = field(default_factory=dict)
    verified: float | None = None
    """The verifier's score, which is the deciding score where no verifier is given."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    feedback: str | None = None
    """What the model was told after this attempt."""
    feedback_tokens: int = 0
    """What it cost to decide whether to go on after this attempt, and to write the feedback."""
    tool_calls: str | None = None
    """A hash of the attempt's tool calls, if it made any."""
    has_answer: bool = True
    """False where the deciding score gave no answer, so that `answer` is the whole response."""
    explanation_withheld: bool = False
    """Whether the feedback lacks the explanation that was asked for, as that would give away the target."""


@dataclass
class History:
    """The record of one sample's attempts, with the settings that they ran under."""

    max_attempts: int
    accept_threshold: float
    score_key: str | None
    mode: Mode
    attempts: list[Attempt] = field(default_factory=list)
    stop: Stop = "limit"
    """Why the loop ended. A time limit cancels it with no chance to say why, so that is the default."""
    final: dict[str, Value | None] | None = None
    """Each scorer's value for the final attempt; None if a limit came before the loop could grade it."""
    tools: bool = False
    verifier: str | None = None
    stop_early: bool = True
    feedback: str | None = None
    feedback_from: str | None = None
    unfinished_tokens: int = 0
    """What a later attempt spent that was cut short, or could not be graded."""
    warnings: list[RetryWarning] = field(default_factory=list)
    base_url: str | None = None
    """The server's address, which releases up to 0.2.0 did not record."""
    cluster_key: str | None = None
    """The field of the sample's metadata by which the base clusters its standard error."""

    def accepts(self, score: float | None) -> bool:
        """Whether a score reaches the threshold."""
        return score is not None and score >= self.accept_threshold

    def solved(self, by: int) -> bool:
        """Whether the answer that stands after this many attempts is accepted."""
        return self.accepts(self.attempts[:by][-1].score)

    def any_solved(self, by: int) -> bool:
        """Whether any of this many attempts is accepted."""
        return any(self.accepts(attempt.score) for attempt in self.attempts[:by])

    def take_the_bases_score_key(self, state: TaskState, scorers: Collection[str]) -> None:
        """Unless the user named a score, decide on the one that the base names, if it is among these."""
        named = state.store.get(SCORE_KEY)
        if self.score_key is None and named in scorers:
            self.score_key = named

    def reward(self, penalty: float, by: int) -> float | None:
        """The reward had the loop stopped after at most this many attempts; None if that one is ungraded.

        The model sees neither number, so no attempt would have been different.
        """
        made = self.attempts[:by]
        score = made[-1].score
        return None if score is None else score * penalty ** (len(made) - 1)

    def spent(self, by: int) -> int:
        """The tokens that a loop of at most this many attempts needs.

        The check on an attempt and its feedback are a cost of the next, since after the last one there
        is nothing to decide.
        """
        attempts = sum(attempt.tokens for attempt in self.attempts[:by])
        decisions = sum(attempt.feedback_tokens for attempt in self.attempts[: by - 1])
        unfinished = self.unfinished_tokens if len(self.attempts) < by else 0
        return attempts + decisions + unfinished

    @property
    def tokens(self) -> int:
        """All the tokens of the loop, with the check on its last attempt."""
        return self.spent(self.max_attempts + 1)

    def save(self, state: TaskState) -> None:
        state.store.set(_KEY, asdict(self))

    @classmethod
    def load(cls, state: TaskState) -> Self | None:
        fields: dict[str, Any] | None = state.store.get(_KEY)
        return None if fields is None else cls.from_fields(fields)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Read a history from the store's fields, or from the reward's metadata, which holds more."""
        own = cls(**{name: value for name, value in fields.items() if name in cls.__dataclass_fields__})
        return replace(own, attempts=[Attempt(**attempt) for attempt in fields["attempts"]])


def as_number(value: object) -> float | None:
    """A score's value as a number, NaN included; None for a label, a list or a dict.

    It takes what Inspect's `value_to_float` takes, which however gives 0 for the rest.
    """
    if isinstance(value, str) and value in _LETTERS:
        return _LETTERS[value]
    if isinstance(value, str) and value.lower() in _WORDS:
        return _WORDS[value.lower()]
    try:
        return float(value) if isinstance(value, int | float | str) else None
    except ValueError:
        return None


def named_numbers(values: Mapping[str, Value | None]) -> dict[str, float | None]:
    """Every numeric score, as `scorer` or `scorer_key`; None where it is NaN."""
    return {"_".join(path): None if math.isnan(n) else n for path, n in numbers(values).items()}


def numbers(values: Mapping[str, Value | None]) -> dict[tuple[str, ...], float]:
    """Every numeric score, by its scorer and, within a dict, its key."""
    found: dict[tuple[str, ...], float | None] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            found |= {(name, key): as_number(item) for key, item in value.items()}
        else:
            found[name,] = as_number(value)
    return {path: number for path, number in found.items() if number is not None}


def deciding_score(
    values: Mapping[str, Value | None], score_key: str | None, argument: str = "score_key"
) -> float | None:
    """The score that `score_key` names, or the first; None where the attempt could not be graded.

    Args:
        values: Each scorer's value, in order; None for a scorer that gave no score.
        score_key: `scorer`, `key` or `scorer.key`.
        argument: The argument that an error names.
    """
    key = score_key or next(iter(values), "")
    found = _named(values, score_key)
    usable = listing(".".join(path) for path in numbers(values)) or "none, as no score is a number"
    if len(found) > 1:
        raise InputError(f"{argument}={key!r} is ambiguous. Use one of: {listing(map('.'.join, found))}.")
    if not found:
        # The key may belong to a scorer that gave nothing this time.
        scorer = key.partition(".")[0]
        owners = [scorer] if scorer in values else list(values)
        if not values or any(_ungraded(values[name]) for name in owners):
            return None
        raise InputError(f"{argument}={key!r} names no score. The usable keys are: {usable}.")
    (value,) = found.values()
    if _ungraded(value):
        return None
    number = as_number(value)
    if number is None:
        raise InputError(
            f"The score {key!r} is a {_kind_of(value)} ({value!r:.100}), not a number. "
            f"{argument} must name a number. The usable keys are: {usable}."
        )
    return number


def scorer_of(values: Mapping[str, Value | None], score_key: str | None) -> str:
    """The scorer that gave the score that `score_key` names; empty if none did."""
    return next((path[0] for path in _named(values, score_key)), "")


def _named(values: Mapping[str, Value | None], score_key: str | None) -> dict[tuple[str, ...], object]:
    """The values that `score_key` could mean, by their scorer and, within a dict, their key."""
    key = score_key or next(iter(values), "")
    whole: dict[tuple[str, ...], object] = {(key,): values[key]} if key in values else {}
    if whole and not (score_key and isinstance(values[key], Mapping)):
        return whole
    inner: dict[tuple[str, ...], object] = {
        (name, item): value[item]
        for name, value in values.items()
        if isinstance(value, Mapping)
        for item in value
        if key in (item, f"{name}.{item}")
    }
    return inner or whole


def _kind_of(value: object) -> str:
    if isinstance(value, Mapping):
        return "dict"
    return "label" if isinstance(value, str) else "list"


def _ungraded(value: object) -> bool:
    number = as_number(value)
    return value is None or (number is not None and math.isnan(number))
