"""The retry loop: attempt, grade, verify, give feedback."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from inspect_ai.log import transcript
from inspect_ai.model import get_model
from inspect_ai.scorer import Score
from inspect_ai.solver import Generate, Solver, TaskState
from inspect_ai.util import LimitExceededError, message_limit, span, suspend_turn_limit

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.internals.context import holding
from inspect_tasks.logs.names import DOUBT_KEY, FAILED_KEY, GROUP_KEY
from inspect_tasks.logs.planning import prepare_the_metrics, record_the_plan
from inspect_tasks.logs.retry_records import RETRY_WARNINGS, Attempt, History, Stop
from inspect_tasks.model_calls.reply_kinds import server_said
from inspect_tasks.model_calls.servers import address_of
from inspect_tasks.model_calls.users_prices import record_prices
from inspect_tasks.scorers.deciding_score import UnsuitableBase, deciding_score, scorer_of
from inspect_tasks.scorers.reward import graded_by_the_loop, looping, running_rule
from inspect_tasks.solvers.attempts.direction import check_the_direction
from inspect_tasks.solvers.attempts.feedback import explanation_of, without_stock_texts
from inspect_tasks.solvers.attempts.graders import Graded, Grader, Scores
from inspect_tasks.solvers.attempts.leaks import gives_away
from inspect_tasks.solvers.attempts.limits import Limits
from inspect_tasks.solvers.attempts.making import AttemptMaker
from inspect_tasks.solvers.attempts.metering import Meter, Spent, record
from inspect_tasks.solvers.attempts.replay import Replay
from inspect_tasks.solvers.attempts.sandboxes import Sandboxes
from inspect_tasks.solvers.attempts.settings import Settings
from inspect_tasks.solvers.attempts.snapshot import Snapshot, set_messages
from inspect_tasks.solvers.attempts.verifier import Verified
from inspect_tasks.solvers.attempts.watching import attributes_read

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loop:
    """What all the samples of a task share."""

    steps: list[Solver]
    settings: Settings
    grader: Grader | None = None
    """None for the solver by itself, which takes the scorers of the task that it runs in."""
    limits: Limits = field(default_factory=Limits)
    warned: set[str] = field(default_factory=set)
    unsuitable: list[UnsuitableBase] = field(default_factory=list)
    """What a sample has shown of the base. No further attempt is paid for after that."""

    def as_solver(self) -> Solver:
        prepare_the_metrics()

        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if looping.get():
                raise InputError("The base is itself a retry. Wrap the task inside it instead.")
            try:
                await _Sample(self, state, generate).run()
            except UnsuitableBase as error:
                self.unsuitable.append(error)
                raise
            return state

        return solve


@dataclass
class _Checked:
    """What the checks said of an attempt."""

    number: int
    graded: Graded
    verified: Verified | None = None


class _Sample:
    """One sample's way through the loop."""

    def __init__(self, loop: Loop, state: TaskState, generate: Generate) -> None:
        self._loop = loop
        self._settings = loop.settings
        self._state = state
        self._resample = loop.settings.mode == "resample"
        self._generate = generate
        self._grader = loop.grader or Grader.of_the_running_task()
        if loop.grader is None:
            check_the_direction(loop.settings, self._grader.base, bool(state.target.text), state.metadata)
        cluster_key = state.store.get(GROUP_KEY) or self._grader.cluster_key
        self._history = History(**loop.settings.for_the_log(), cluster_key=cluster_key)
        self._sandboxes = Sandboxes()
        self._replay = Replay(loop.steps, state, self._resample)
        self._maker = AttemptMaker(state, self._history, self._replay, loop.limits, self._sandboxes)
        self._meter = Meter(state)
        self._final: tuple[Snapshot, Scores] | None = None
        self._earlier_tools_ran = False
        self._checked: dict[tuple[str, ...], _Checked] = {}
        """The attempts that another could repeat, by all that the models wrote in them."""

    async def run(self) -> None:
        running_rule.set(self._settings.solved)
        try:
            with holding(looping, True), self._sandboxes.watched():
                for number in range(1, self._settings.max_attempts + 1):
                    async with span(f"attempt {number}", type="attempt"):
                        stop = await self._attempt(number)
                    if stop:
                        self._history.stop = stop
                        break
        except Exception as error:
            self._history.stop = "limit" if isinstance(error, LimitExceededError) else "error"
            raise
        finally:
            # A limit or an error goes on up, so that the log shows it and `eval-retry` finds it.
            self._finish()
            if self._history.stop == "error":
                await self._grader.keep_despite_error(self._state)

    async def _attempt(self, number: int) -> Stop | None:
        """Make, grade and verify an attempt. Returns why the loop stops, or None if it goes on."""
        if self._loop.unsuitable:
            raise InputError(self._loop.unsuitable[0].message)
        classified = await self._maker.make(number, self._generate)
        refused = classified.kind if classified.kind in ("overflow", "blocked") else None
        if refused and number > 1:
            return refused
        for kind, detail in self._maker.check(number):
            self._warn(kind, detail)
        attempt, checked = await self._grade(number)
        graded = checked.graded
        if attempt.score is None and number > 1:
            self._history.unfinished_tokens = attempt.tokens
            self._history.unfinished_usage = attempt.usage or []
            return "unscored"
        self._make_final(attempt, graded, number)
        if refused:
            self._warn(refused, server_said(classified.quote))
            if self._maker.stand_in is None:
                return refused
            # A base may leave a refusal unscored, but here it is a miss that the other model can mend.
            attempt.score = attempt.score or 0.0
            await self._clean_the_sandbox()
            self._replay.prepare_fresh_attempt()
            return None
        if attempt.score is None:
            return "unscored"
        with self._charged_to(attempt):
            verified = checked.verified = checked.verified or await self._verify(attempt, graded)
        attempt.verified = verified.number
        attempt.check_tokens, attempt.check_usage = attempt.feedback_tokens, list(attempt.feedback_usage)
        self._history.verifier_reads_target |= verified.has_read_target
        self._settings.check_the_scale(attempt.verified)
        if not self._settings.uses_the_check:
            # It only measures, as the base's other scorers do.
            attempt.feedback_tokens, attempt.feedback_usage = 0, []
        if attempt.verified is None and self._settings.uses_the_check:
            return "unscored"
        if self._settings.stop_early and self._history.passes(attempt.verified):
            return "accepted"
        if number == self._settings.max_attempts:
            return "exhausted"
        if attempt.doubtful and not self._may_go_on_despite_a_fault(number):
            return "unscored"
        if not self._resample:
            with self._charged_to(attempt), self._sandboxes.during("check"):
                await self._write_feedback(attempt, graded.scores, verified.score)
        await self._clean_the_sandbox()
        self._earlier_tools_ran |= self._replay.has_run_tools()
        self._replay.prepare_next_attempt(
            attempt.feedback, model_changes=number == 1 and bool(self._maker.stand_in)
        )
        return None

    def _may_go_on_despite_a_fault(self, number: int) -> bool:
        """Whether the next attempt can tell anything, after the server or a setting has spoilt this one.

        It can if it goes to another model, or is one of several draws that are all wanted.
        """
        model_changes = number == 1 and self._maker.stand_in is not None
        return model_changes or (self._resample and not self._settings.stop_early)

    async def _clean_the_sandbox(self) -> None:
        """Make the sandbox ready for another attempt. Raises an error if it cannot be."""
        if self._resample and self._sandboxes.used_by_tools:
            raise InputError(
                "mode=resample needs independent attempts, but the model's tools have used the sandbox, "
                "which cannot be restored. Use --epochs, which gives each attempt a sandbox of its own."
            )
        await self._sandboxes.undo_the_checks()

    async def _grade(self, number: int) -> tuple[Attempt, _Checked]:
        """Grade an attempt. A repeat keeps the earlier grades, as a judge may pass it at last by mistake."""
        state, history = self._state, self._history
        calls = self._replay.model_events()
        attempt = record(state, self._meter.read(), calls)
        written = (state.output.completion, *(call.output.completion for call in calls))
        checked = self._checked.get(written)
        # A base that looks for faults of the server must see each reply.
        if checked and not (attempt.tool_calls or self._sandboxes.exist or DOUBT_KEY in state.store):
            attempt.keeps_grades_of = checked.number
        else:
            checked = self._checked[written] = _Checked(number, await self._run_the_scorers(number))
        self._meter.reset()
        graded = checked.graded
        history.take_the_bases_score_key(state, graded.values)
        attempt.doubtful = bool(state.store.get(DOUBT_KEY))
        graded.add_to(attempt, history.score_key, self._settings.solved)
        self._settings.check_the_scale(attempt.score)
        if deciding := scorer_of(graded.values, history.score_key):
            history.decided_by = deciding
            history.judges = sorted(
                {*history.judges, *(use["model"] for use in graded.spent[deciding].usage)}
            )
        shown = "not graded" if attempt.score is None else f"score {attempt.score:g}"
        transcript().info(f"Attempt {number}: {shown}", source="retry")
        return attempt, checked

    async def _run_the_scorers(self, number: int) -> Graded:
        verifier = self._settings.verifier
        # After the last attempt only a verifier could find what the scorers leave.
        is_undone = number < self._settings.max_attempts or bool(verifier and verifier.scorer)
        checking = self._sandboxes.during("check" if is_undone else None)
        with self._as_for_scoring() as sees_all, checking, attributes_read(self._state) as read:
            graded = await self._grader.grade(self._state, verifier.name if verifier else None)
        self._history.scorers_read_messages = "messages" in read and not sees_all
        return graded

    @contextmanager
    def _as_for_scoring(self) -> Iterator[bool]:
        """Show the state as a scorer would see it at the end of the sample.

        Once tools have run, the earlier attempts have had effects, so its messages then hold those
        too. The block is told whether they do.
        """
        state = self._state
        completed, messages = state.completed, list(state.messages)
        sees_all = self._earlier_tools_ran and not self._resample
        if sees_all:
            set_messages(state, self._replay.conversation())
        state.completed = True
        try:
            with message_limit(None), suspend_turn_limit():
                yield sees_all
        finally:
            state.completed = completed
            if sees_all:
                set_messages(state, messages)

    def _make_final(self, attempt: Attempt, graded: Graded, number: int) -> None:
        """Count an attempt, which is the final one until another is."""
        self._history.attempts.append(attempt)
        self._history.final = graded.values
        self._history.rescaled = graded.rescaled
        snapshot = Snapshot.take(self._state, deep=self._resample)
        # Independent attempts are no conversation, so scorers that will run again must not see them as one.
        if number > 1 and (self._grader.reward or not self._resample):
            snapshot = replace(snapshot, messages=self._replay.conversation())
        self._final = snapshot, graded.scores

    async def _verify(self, attempt: Attempt, graded: Graded) -> Verified:
        """The check that may end the loop: the verifier's, or else the deciding score."""
        verifier = self._settings.verifier
        if verifier and verifier.scorer:
            # Public tests could find the hidden ones, and quote them in their explanation.
            await self._sandboxes.undo_the_checks()
            with self._as_for_scoring(), self._sandboxes.during("check"):
                return await verifier.verify(verifier.scorer, self._state)
        scorer = scorer_of(graded.values, verifier.name if verifier else self._history.score_key)
        if scorer in graded.spent:
            _charge(attempt, graded.spent[scorer])
        if verifier is None:
            return Verified(attempt.score, graded.scores.get(scorer))
        number = deciding_score(graded.values, verifier.name, "verifier")
        return Verified(number, graded.scores.get(scorer), has_read_target=scorer in graded.read_target)

    async def _write_feedback(self, attempt: Attempt, scores: Scores, verified: Score | None) -> None:
        writer = self._settings.feedback
        target = self._state.target
        written = [self._state.output.completion, attempt.answer]
        # With a verifier, the scores that know the answer are kept from the feedback.
        shown = filter(None, [verified] if self._settings.verifier else scores.values())
        attempt.feedback = await writer.write(self._state, list(shown))
        if gives_away(without_stock_texts(attempt.feedback), target, written):
            self._warn("leak")
        if not writer.explains:
            return
        explanation = explanation_of(verified)
        attempt.explanation_withheld = gives_away(explanation, target, written)
        if explanation and not attempt.explanation_withheld:
            attempt.feedback += f"\n\n{explanation}"
        else:
            self._warn("unexplained")

    @contextmanager
    def _charged_to(self, attempt: Attempt) -> Iterator[None]:
        """Count the tokens spent in this block as the attempt's feedback tokens.

        Verifiers and feedback spend the sample's tokens, cost and time, but not its messages or turns.
        """
        try:
            with message_limit(None), suspend_turn_limit():
                yield
        finally:
            _charge(attempt, self._meter.read())
            self._meter.reset()

    def _finish(self) -> None:
        """Put the final attempt back into the state, and save the history."""
        state = self._state
        spent = self._meter.read()
        if self._final:
            snapshot, scores = self._final
            snapshot.restore(state)
            self._grader.settle(state, scores)
            graded_by_the_loop.add(state)
            self._history.unfinished_tokens += spent.tokens
            self._history.unfinished_usage += spent.usage
        else:
            # Attempt 1 counts even when cut short. Inspect scores it as it would in the bare task.
            self._history.attempts.append(record(state, spent, self._replay.model_events()))
        self._history.base_url = address_of(get_model())
        self._history.save(state)
        if self._final and "announced" not in self._loop.warned:
            self._loop.warned.add("announced")
            print(f"Retry: {self._history.what_is_solved}", file=sys.stderr)
        record_prices(state)
        record_the_plan(state)
        if self._final and self._history.stop == "error":
            state.metadata[FAILED_KEY] = True

    def _warn(self, kind: str, detail: str = "") -> None:
        """Record a warning for this sample, and log it if it is the task's first of its kind."""
        if kind not in self._history.warnings:
            self._history.warnings.append(kind)
        if kind not in self._loop.warned:
            self._loop.warned.add(kind)
            logger.warning(f"{RETRY_WARNINGS[kind]} Seen in sample {self._state.sample_id}.{detail}")


def _charge(attempt: Attempt, spent: Spent) -> None:
    """Count what a check or the feedback spent after an attempt."""
    attempt.feedback_tokens += spent.tokens
    attempt.feedback_usage += spent.usage
