"""The retry loop: attempt, grade, give feedback."""

import inspect
import logging
from dataclasses import dataclass, field, replace
from typing import Literal

from inspect_ai.log import transcript
from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState
from inspect_ai.util import LimitExceededError, message_limit, span, suspend_limits

from inspect_tasks.core.arguments import InputError
from inspect_tasks.core.verdicts import Verdict, as_output, judge
from inspect_tasks.solvers.attempts.checks import check_answer_is_fresh, check_feedback_arrived
from inspect_tasks.solvers.attempts.graders import BaseGrader, Scores, TaskGrader
from inspect_tasks.solvers.attempts.limits import AttemptLimits, Limits
from inspect_tasks.solvers.attempts.replay import Replay
from inspect_tasks.solvers.attempts.settings import Settings
from inspect_tasks.solvers.attempts.snapshot import Snapshot, set_messages
from inspect_tasks.solvers.calls.guard import guarded
from inspect_tasks.state.retry import Attempt, History, Stop, deciding_score, looping

_ANSWER_CHARS = 20_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loop:
    """What all the samples of a task share."""

    steps: list[Solver]
    settings: Settings
    grader: BaseGrader | TaskGrader
    limits: Limits = field(default_factory=Limits)
    warned: set[str] = field(default_factory=set)

    def as_solver(self) -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if looping.get():
                raise InputError("The base is itself a retry. Wrap the task inside it instead.")
            token = looping.set(True)
            try:
                await _Sample(self, state, generate).run()
            finally:
                looping.reset(token)
            return state

        return solve

    def warn_once(self, kind: str, message: str) -> None:
        if kind not in self.warned:
            self.warned.add(kind)
            logger.warning(message)


class _Sample:
    def __init__(self, loop: Loop, state: TaskState, generate: Generate) -> None:
        self._loop, self._settings, self._state = loop, loop.settings, state
        own = self._settings
        self._resample = own.mode == "resample"
        self._history = History(own.max_attempts, own.accept_threshold, own.score_key, own.mode)
        self._replay = Replay(loop.steps, state, generate, self._resample)
        self._limits = AttemptLimits(loop.limits, state)
        self._tokens_before = state.token_usage
        self._feedback: str | None = None
        self._replies: set[str | None] = set()
        self._final: tuple[Snapshot, Scores] | None = None

    async def run(self) -> None:
        try:
            for number in range(1, self._settings.max_attempts + 1):
                async with span(f"attempt {number}", type="attempt"):
                    stop = await self._attempt(number)
                if stop:
                    self._history.stop = stop
                    return
        finally:
            # A limit arrives as an error or a cancellation, and goes on up so that the log shows it.
            self._finish()

    async def _attempt(self, number: int) -> Stop | None:
        refused = await self._solve(number)
        if refused and number > 1:
            return refused
        self._check_it_was_a_retry(number)
        tokens = self._state.token_usage - self._tokens_before
        # Scorers run outside the limits in the bare task too.
        with suspend_limits(), message_limit(None):
            completed, self._state.completed = self._state.completed, True
            scores = await self._loop.grader.grade(self._state)
            self._state.completed = completed
            score = self._count(number, scores, tokens)
            if refused:
                return refused
            if score is None:
                return "unscored"
            if score >= self._settings.accept_threshold:
                return "accepted"
            if number == self._settings.max_attempts:
                return "exhausted"
            self._feedback = None if self._resample else await self._write_feedback(scores)
        self._replay.prepare_next_attempt(self._feedback)
        return None

    async def _solve(self, number: int) -> Literal["overflow", "blocked"] | None:
        """Run the chain. Returns how the server refused it, if it did."""
        state = self._state
        self._tokens_before = state.token_usage
        try:
            limits = self._limits.apply(number, self._replay.added_messages)
            with guarded(get_model(), self._loop.limits.cost is not None), limits:
                await self._replay.attempt()
        except Exception as error:
            # A model that the solver made for itself is not guarded, so its refusals arrive as errors.
            calls = self._replay.model_events()
            if isinstance(error, LimitExceededError) or not (calls and calls[-1].error):
                raise
            verdict = judge(error)
            if verdict.kind == "failure":
                raise
        else:
            # Some tasks leave the output empty.
            verdict = Verdict("answer") if state.output.empty else judge(state.output)
        finally:
            self._history.tools |= any(call.tools for call in self._replay.model_events())
        if verdict.kind == "failure":
            raise RuntimeError(f"The model call failed: {verdict.quote}")
        if verdict.kind == "answer":
            return None
        self._blank_refusal(verdict, warn=number == 1)
        return verdict.kind

    def _blank_refusal(self, verdict: Verdict, warn: bool) -> None:
        """No scorer may find the server's words, in the output or in the messages."""
        state = self._state
        unanswered = state.output.empty or judge(state.output).kind == "answer"
        refusal = None if unanswered else state.output.message.id
        state.output = as_output(verdict, str(state.model), None if unanswered else state.output)
        set_messages(state, [state.output.message if m.id == refusal else m for m in state.messages])
        if warn:
            how = "refused as too long" if verdict.kind == "overflow" else "blocked by the provider's filter"
            said = f"Sample {state.sample_id} was {how}: {verdict.quote}"
            self._loop.warn_once(verdict.kind, f"{said} Such samples are scored as an empty response.")

    def _check_it_was_a_retry(self, number: int) -> None:
        calls = self._replay.model_events()
        if self._feedback is not None:
            check_feedback_arrived(self._feedback, calls)
        elif number > 1:
            check_answer_is_fresh(calls, self._replies)
        self._replies |= {call.output.message.id for call in calls if not call.output.empty}

    def _count(self, number: int, scores: Scores, tokens: int) -> float | None:
        """Make the attempt just graded the final one, until another is."""
        values = {name: score.value if score else None for name, score in scores.items()}
        score = deciding_score(values, self._settings.score_key)
        if score is not None and not 0 <= score <= 1:
            self._loop.warn_once(
                "range",
                f"The deciding score of sample {self._state.sample_id} is {score:g}, outside 0 to 1. Check "
                "that higher is better: if not, accept_threshold and retry_penalty mean the opposite.",
            )
        first = next(filter(None, scores.values()), None)
        answer = (first and first.answer) or self._state.output.completion
        self._history.attempts.append(Attempt(score, answer[:_ANSWER_CHARS], tokens))
        self._history.final = values
        snapshot = Snapshot.take(self._state)
        settles = isinstance(self._loop.grader, BaseGrader)
        # Independent attempts are no conversation, so scorers that will run again must not see them as one.
        if number > 1 and (settles or not self._resample):
            snapshot = replace(snapshot, messages=self._replay.conversation())
        self._final = snapshot, scores
        if settles:
            shown = "not graded" if score is None else f"score {score:g}"
            transcript().info(f"Attempt {number}: {shown}", source="retry")
        return score

    async def _write_feedback(self, scores: Scores) -> str:
        feedback = self._settings.feedback
        if isinstance(feedback, str):
            return feedback
        written = feedback(self._state, [score for score in scores.values() if score is not None])
        text = await written if inspect.isawaitable(written) else written
        if not isinstance(text, str) or not text.strip():
            raise InputError(
                f"The feedback function must return a text that is not empty, not {text!r:.100}."
            )
        return text

    def _finish(self) -> None:
        state = self._state
        if self._final is None:
            # Attempt 1 counts even when cut short. Inspect scores it as it would in the bare task.
            tokens = state.token_usage - self._tokens_before
            self._history.attempts.append(Attempt(None, state.output.completion[:_ANSWER_CHARS], tokens))
        else:
            snapshot, scores = self._final
            snapshot.restore(state)
            if isinstance(self._loop.grader, BaseGrader):
                self._loop.grader.settle(state, scores)
        self._history.save(state)
