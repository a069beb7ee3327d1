"""Making one attempt: by the right model, within its limits, and with checks on the calls that it made."""

from collections.abc import Iterator
from dataclasses import replace

from inspect_ai.model import Model
from inspect_ai.solver import Generate, TaskState

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs.retry_records import History
from inspect_tasks.model_calls.guard import SampleCalls, guarded, sample_calls
from inspect_tasks.model_calls.reply_kinds import Classified
from inspect_tasks.model_calls.requests import RETRY_ROLE
from inspect_tasks.model_calls.seeds import OwnSeed
from inspect_tasks.solvers.attempts.call_checks import Checks, kind_of_ending, was_truncated
from inspect_tasks.solvers.attempts.limits import AttemptLimits, Limits
from inspect_tasks.solvers.attempts.replay import Replay
from inspect_tasks.solvers.attempts.resampling import as_new_draws, check_not_greedy
from inspect_tasks.solvers.attempts.retry_model import generate_with_the_stand_in, retry_model, standing_in
from inspect_tasks.solvers.attempts.sandboxes import Sandboxes


class AttemptMaker:
    """Makes one sample's attempts."""

    def __init__(
        self, state: TaskState, history: History, replay: Replay, limits: Limits, sandboxes: Sandboxes
    ) -> None:
        self._state = state
        self._history = history
        self._replay = replay
        self._limits = AttemptLimits(limits, state)
        self._cost_limited = limits.cost is not None
        self._sandboxes = sandboxes
        self._checks = Checks(str(state.model))
        self._resample = history.mode == "resample"
        self.stand_in: Model | None = retry_model() if history.max_attempts > 1 else None
        """The model that makes the attempts after the first, if that is not the evaluated one."""
        if self.stand_in:
            # Tried now, so that no attempt is paid for if the model cannot make the next.
            with standing_in(self.stand_in), guarded(SampleCalls(self.stand_in)):
                if self._draws_again(2):
                    check_not_greedy(self.stand_in.config)

    async def make(self, number: int, generate: Generate) -> Classified:
        """Run the base's solver once, and return the kind of its last reply."""
        failed = None
        try:
            limits = self._limits.apply(number, self._replay.added_messages)
            calls = replace(sample_calls(), cost_limited=self._cost_limited, replies=self._checks.guarded)
            if self._draws_again(number):
                calls = as_new_draws(calls)
            if number > 1:
                calls = replace(calls, seed=OwnSeed(self._state.sample_id, self._state.epoch, number))
            with limits, self._sandboxes.during("attempt"):
                if self.stand_in and number > 1:
                    with standing_in(self.stand_in), guarded(replace(calls, model=self.stand_in)):
                        await self._replay.attempt(generate_with_the_stand_in)
                else:
                    with guarded(calls):
                        await self._replay.attempt(generate)
        except Exception as error:
            failed = error
        finally:
            self._history.tools |= any(call.tools for call in self._replay.model_events())
        return kind_of_ending(self._state, failed, self._replay.model_events())

    def check(self, number: int) -> Iterator[tuple[str, str]]:
        """Raise an error if the attempt was no retry. Gives the kind and the detail of each warning on it."""
        calls = self._replay.model_events()
        if number > 1:
            if self.stand_in:
                self._checks.stand_in_answered(self._state, calls)
            feedback = self._history.attempts[-1].feedback
            if feedback is None:
                self._checks.answer_is_fresh(calls)
            else:
                self._checks.feedback_arrived(feedback, self._state, calls)
        self._checks.answer_was_guarded(self._state, calls)
        self._checks.record(calls, self._replay.question)
        solvers_calls = [call for call in calls if call.role in (None, RETRY_ROLE)]
        # A reply from the cache, or from another model, has not passed the guard.
        if self._draws_again(number) and solvers_calls:
            check_not_greedy(solvers_calls[0].config)
        if any(map(was_truncated, solvers_calls)):
            yield "output_cut", ""
        may_find_too_much = self._resample or self._sandboxes.checks_ran_commands
        if number > 1 and self._sandboxes.used_by_attempts and may_find_too_much:
            yield "sandbox", ""
        if self._resample and self._history.max_attempts > 1 and self._replay.uncopied:
            yield "uncopied", f" Not restored: {listing(self._replay.uncopied)}"

    def _draws_again(self, number: int) -> bool:
        """Whether an attempt is one of several independent draws from one model."""
        draws = self._history.max_attempts
        if self.stand_in:
            draws = draws - 1 if number > 1 else 1
        return self._resample and draws > 1
