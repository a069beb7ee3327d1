"""Grading an attempt inside the loop."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import wraps
from weakref import WeakKeyDictionary

from inspect_ai.scorer import Score, Scorer, Target, Value
from inspect_ai.solver import TaskState
from inspect_ai.util import registry_info, suspend_limits

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.internals.scoring import cluster_key, running_scorers
from inspect_tasks.logs.retry_records import Attempt
from inspect_tasks.scorers.deciding_score import deciding_score, named_numbers, scorer_of
from inspect_tasks.scorers.scales import on_its_scale, registered_name
from inspect_tasks.scorers.solved import SolvedRule
from inspect_tasks.solvers.attempts.metering import ANSWER_CHARS, Meter, Spent
from inspect_tasks.solvers.attempts.watching import scored

Scores = dict[str, Score | None]
"""Each scorer's result, under the name that the log gives it."""


@dataclass(frozen=True)
class Graded:
    scores: Scores = field(default_factory=dict)
    values: dict[str, Value | None] = field(default_factory=dict)
    """Each score's value, on the scale of its scorer's metric."""
    spent: dict[str, Spent] = field(default_factory=dict)
    """What each scorer spent."""
    read_target: set[str] = field(default_factory=set)
    """The scorers that looked at the target."""

    @property
    def rescaled(self) -> dict[str, Value]:
        """The values as their scorers gave them, where their scale has changed them."""
        return {
            name: own.value for name, own in self.scores.items() if own and own.value != self.values[name]
        }

    def add_to(self, attempt: Attempt, score_key: str | None, solved: SolvedRule | None) -> None:
        """Give an attempt's record these scores, and the answer of the deciding one."""
        attempt.score = (
            solved.score(self.scores, score_key) if solved else deciding_score(self.values, score_key)
        )
        attempt.scores = named_numbers(self.values)
        deciding = self.scores.get(scorer_of(self.values, score_key))
        attempt.has_answer = bool(deciding and deciding.answer)
        if deciding and deciding.answer:
            attempt.answer = _unrounded(deciding.answer[:ANSWER_CHARS], response=attempt.answer)


def _unrounded(answer: str, response: str) -> str:
    """An answer, with the digits that `match(numeric=True)` rounds off a whole number but grades it by."""
    if not re.fullmatch(r"-?\d(\.\d{1,4})?e\+\d+", answer):
        return answer
    written = (number.replace(",", "") for number in reversed(re.findall(r"-?\d[\d,]{0,200}", response)))
    return next((number for number in written if f"{float(number):.5g}" == answer), answer)


class Grader:
    """Grades attempts with a base task's scorers."""

    def __init__(self, scorers: Sequence[Scorer], names: Sequence[str], reward: Scorer | None = None) -> None:
        """With the task's `reward`, Inspect's scoring of a sample's end can reuse the loop's last grades.

        A model grader that is asked twice costs twice, and may contradict itself.
        """
        self.base = _by_log_name(scorers, names)
        self.cluster_key = cluster_key(scorers)
        self.reward = reward
        self._with_the_reward = _by_log_name([*scorers, reward] if reward else scorers, names)
        self._final: WeakKeyDictionary[TaskState, Scores] = WeakKeyDictionary()

    @classmethod
    def of_the_running_task(cls) -> "Grader":
        """The grader for the solver by itself, whose task's scorers are not its own to wrap."""
        every = running_scorers()
        names = [name for name in every if not registered_name(every[name]).endswith("retry_reward")]
        if not names:
            raise InputError("The retry solver needs the task's scorer, so it cannot run under --no-score.")
        return cls([every[name] for name in names], names)

    async def grade(self, state: TaskState, verifier: str | None) -> Graded:
        """Run each of the base's scorers on the attempt.

        They run outside the limits, as in the bare task, but for one that `verifier` names.
        """
        graded = Graded()
        verifying_scorer = verifier.partition(".")[0] if verifier else None
        from_solver = state.scores
        # As at the end of a sample, each scorer sees the scores before its own.
        so_far = dict(from_solver or {})
        state.scores = so_far
        try:
            for name, scorer in self.base.items():
                meter = Meter(state)
                with nullcontext() if name == verifying_scorer else suspend_limits():
                    result, has_read_target = await scored(scorer, state)
                if has_read_target:
                    graded.read_target.add(name)
                graded.scores[name] = result
                graded.values[name] = on_its_scale(result, scorer, state) if result else None
                graded.spent[name] = meter.read()
                if result is not None:
                    so_far[name] = result
        finally:
            state.scores = from_solver
        return graded

    def settle(self, state: TaskState, scores: Scores) -> None:
        """Make these the sample's final scores."""
        self._final[state] = dict(scores)

    async def keep_despite_error(self, state: TaskState) -> None:
        """Leave the settled scores and the reward on the state of a sample that failed.

        Inspect runs no scorer on such a sample, but counts the scores that its solver left.
        """
        if self.reward:
            final = self._final.setdefault(state, {})
            state.scores = (state.scores or {}) | {name: score for name, score in final.items() if score}
            if reward := await self.reward(state, state.target):
                *_, name = self._with_the_reward
                final[name] = state.scores[name] = reward

    def scorers(self) -> dict[str, Scorer]:
        """The base's scorers and the reward, with their names and metrics, reusing the settled scores."""
        return {name: self._reusing(name, scorer) for name, scorer in self._with_the_reward.items()}

    def _reusing(self, name: str, scorer: Scorer) -> Scorer:
        """The scorer, changed to return the sample's settled score if there is one."""

        @wraps(scorer)
        async def reuse(state: TaskState, target: Target) -> Score | None:
            final = self._final.get(state, {})
            if name not in final:
                return await scorer(state, target)
            # Under `score_on_error`, Inspect objects to finding the score there already.
            if state.scores and state.scores.get(name) is final[name]:
                state.scores.pop(name, None)
            return final.pop(name)

        return reuse


def _by_log_name(scorers: Sequence[Scorer], given: Sequence[str]) -> dict[str, Scorer]:
    """Scorers by their names in a log: those given, and then their own, with a number if that is taken."""
    named = dict(zip(given, scorers, strict=False))
    for scorer in scorers[len(given) :]:
        own = registry_info(scorer).name.split("/", 1)[-1]
        numbered = (f"{own}{number or ''}" for number in range(len(scorers)))
        named[next(name for name in numbered if name not in named)] = scorer
    return named
