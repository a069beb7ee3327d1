"""What a retry writes into a log. The loop, the reward and the report share these records."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self, TypedDict

from inspect_ai.log import EvalLog
from inspect_ai.scorer import Value
from inspect_ai.solver import TaskState
from pydantic import BaseModel

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs import older
from inspect_tasks.logs.names import RETRY_LOOP, SCORE_KEY

Mode = Literal["feedback", "resample"]
Stop = Literal["accepted", "exhausted", "limit", "overflow", "unscored", "blocked", "error"]

RETRY_WARNINGS = {
    "overflow": "A first attempt was refused as too long, and is scored as an empty response.",
    "blocked": "A first attempt was blocked by the provider's filter, and is scored on what the model "
    "had written, if anything.",
    "output_cut": "The output limit, or a full context window, truncated an attempt. It was graded as it "
    "stood, so a retry may gain just by being shorter. Raise --max-tokens, which reasoning uses too.",
    "leak": "The feedback holds the target, so a model that only copies it passes.",
    "unexplained": "feedback_from=explanation found no explanation of a miss, or one that gives away the "
    "target, so the model got only the fixed feedback. Use a verifier that sets Score.explanation, and does "
    "not know the answer.",
    "sandbox": "Attempts share one sandbox. What an earlier attempt left there reaches the next, and so can "
    "what a check's command left outside the working directory, such as hidden tests. To rule that out, use "
    "--epochs.",
    "uncopied": "mode=resample cannot restore a value in the store or the metadata, so attempts are not "
    "independent. Use --epochs.",
    **older.FORMER_WARNINGS,
}

_KEY = "retry:attempts"


class BaseRecord(BaseModel):
    """In the loop's step of the log's plan, and in the metadata, which a user's may replace: the base."""

    base: str
    base_version: int | str
    scorers: list[str] | None = None
    """With their packages, which the log leaves out."""
    release: str | None = None
    """The version of this package."""
    passed_on: list[str] = []
    """The names of the task's arguments that went to the base, apart from those in `base_kwargs`."""

    @classmethod
    def of(cls, header: EvalLog) -> Self | None:
        """A log's record; None for another task."""
        in_the_plan = (step.params.get("base") for step in header.plan.steps if step.solver == RETRY_LOOP)
        stored = next(in_the_plan, None) or older.base_fields(header.eval)
        return cls(**stored) if stored else None


class ModelUse(TypedDict):
    """Some calls to one model, from which the report reckons their dollars."""

    model: str
    requests: int
    usage: dict[str, Any] | None
    """The fields of Inspect's `ModelUsage`, summed over the calls; None if the server reported none."""


@dataclass
class Attempt:
    """The record of one attempt."""

    score: float | None
    """The deciding score; None if the attempt could not be graded."""
    answer: str
    """The deciding score's answer, or the whole response if it gives none."""
    tokens: int
    """What its outputs cost when they were made, also if they now came from Inspect's cache."""
    usage: list[ModelUse] | None = None
    """The same by model; None where the log does not tell."""
    model: str | None = None
    """The model that gave its answer."""
    scores: dict[str, float | None] = field(default_factory=dict)
    verified: float | None = None
    """The verifier's score, which is the deciding score where no verifier is given."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    feedback: str | None = None
    """What the model was told after this attempt."""
    feedback_tokens: int = 0
    """What it cost to decide whether to go on after this attempt, and to write the feedback."""
    feedback_usage: list[ModelUse] = field(default_factory=list)
    check_tokens: int | None = None
    """What the verifier's check on it cost, or else the deciding score, also where that decided nothing."""
    check_usage: list[ModelUse] = field(default_factory=list)
    tool_calls: str | None = None
    """A hash of the attempt's tool calls, if it made any."""
    has_answer: bool = True
    """False where the deciding score gave no answer, so that `answer` is the whole response."""
    explanation_withheld: bool = False
    """Whether the feedback lacks the explanation that was asked for, as that would give away the target."""
    doubtful: bool = False
    """Whether the base found the set-up at fault, so that the score says nothing of the model."""
    keeps_grades_of: int | None = None
    """The number of the earlier attempt that it repeats exactly, and whose grades it has."""


@dataclass
class History:
    """In a sample's store, and in its reward's metadata: its attempts, and their settings."""

    max_attempts: int
    accept_threshold: float
    score_key: str | None
    mode: Mode
    attempts: list[Attempt] = field(default_factory=list)
    stop: Stop = "limit"
    """Why the loop ended. A time limit cancels it with no chance to say why, so that is the default."""
    final: dict[str, Value | None] | None = None
    """Each scorer's value for the final attempt; None if a limit came before the loop could grade it."""
    rescaled: dict[str, Value] = field(default_factory=dict)
    """Those values as their scorers gave them, where the scale of the base's metric has changed them."""
    scorers_read_messages: bool = False
    tools: bool = False
    solved_if: str | None = None
    """The argument `solved`. With it, each attempt's score is 1 or 0."""
    decided_by: str | None = None
    """The scorer that gives the deciding score."""
    judges: list[str] = field(default_factory=list)
    """The models that it called."""
    verifier: str | None = None
    verifier_reads_target: bool = False
    stop_early: bool = True
    feedback: str | None = None
    feedback_from: str | None = None
    unfinished_tokens: int = 0
    """What a later attempt spent that was cut short, or could not be graded."""
    unfinished_usage: list[ModelUse] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    base_url: str | None = None
    cluster_key: str | None = None
    """The field of the sample's metadata by which the base clusters its standard error."""
    retry_penalty: float = 1.0
    """The loop does not know it. The reward sets it, in the copy that is its score's metadata."""

    def accepts(self, score: float | None) -> bool:
        """Whether a deciding score counts as solved."""
        return score is not None and score >= (1 if self.solved_if else self.accept_threshold)

    def passes(self, verified: float | None) -> bool:
        """Whether a verifier's score reaches the threshold, which ends the loop."""
        return verified is not None and verified >= self.accept_threshold

    @property
    def what_is_solved(self) -> str:
        """A sentence or two on what counts as solved."""
        name = self.score_key or self.decided_by or next(iter(self.attempts[0].scores), None)
        score = f"its score {name}" if name else "its score"
        if self.solved_if is None:
            rule = f"{score} is at least {self.accept_threshold:g}"
        elif self.solved_if.endswith("()"):
            rule = f"the function {self.solved_if.removesuffix('()')} says so"
        else:
            rule = f"{score} is {self.solved_if.replace(',', ' or ')}"
        judged = f" That score comes from a model, {listing(self.judges)}, whose mistakes count as gains too."
        return f"An attempt counts as solved if {rule}.{judged if self.judges else ''}"

    @property
    def is_unfinished(self) -> bool:
        """Whether an attempt failed or could not be graded, where the loop would have had one."""
        if self.attempts[0].score is None:
            return True
        return self.stop in ("error", "unscored") and len(self.attempts) < self.max_attempts

    def is_known(self, by: int) -> bool:
        """Whether the result after this many attempts is known. It is not from a failed attempt on."""
        latest = self.attempts[:by][-1]
        if latest.score is None or latest.doubtful:
            return False
        return by <= len(self.attempts) or not self.is_unfinished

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

    def usage_of(self, number: int) -> list[ModelUse] | None:
        """What `spent` counts more for so many attempts than for one less; None if the log does not tell."""
        if self.attempts[0].usage is None:
            return None
        made = len(self.attempts)
        decision = self.attempts[number - 2].feedback_usage if 1 < number <= made + 1 else []
        if number <= made:
            return decision + (self.attempts[number - 1].usage or [])
        return decision + (self.unfinished_usage if number == made + 1 else [])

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
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        own = cls(**{name: value for name, value in fields.items() if name in cls.__dataclass_fields__})
        return replace(own, attempts=[Attempt(**attempt) for attempt in fields["attempts"]])
