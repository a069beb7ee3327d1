"""Checks that an attempt's model calls got the question and the feedback, and gave a new and whole answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from inspect_ai.event import ModelEvent
from inspect_ai.model import ChatMessage
from inspect_ai.solver import TaskState
from inspect_ai.util import LimitExceededError

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.model_calls.failures import RequestFailed
from inspect_tasks.model_calls.guard import bypassed_the_guard
from inspect_tasks.model_calls.reply_kinds import Classified, as_output, classify
from inspect_tasks.model_calls.requests import RETRY_ROLE, is_evaluated
from inspect_tasks.model_calls.tokens import reached_limit
from inspect_tasks.scorers.deciding_score import UnsuitableBase
from inspect_tasks.solvers.attempts.metering import answering_call
from inspect_tasks.solvers.attempts.snapshot import set_messages
from inspect_tasks.solvers.attempts.splicing import question_in

Toolset = frozenset[str]
"""The names of the tools in a model call, by which the agents in a sample are told apart."""


@dataclass
class Checks:
    """One sample's attempts so far, as far as the checks need them."""

    model: str
    reply_ids: set[str | None] = field(default_factory=set)
    guarded: set[str | None] = field(default_factory=set)
    """The id of each reply that has passed through the guard."""
    evaluated_model_called: bool = False
    agents_with_a_user: set[Toolset] = field(default_factory=set)
    """The tools of each agent that talked with a simulated user."""
    wordings: list[str] = field(default_factory=list)
    """The sample's question, as the solver was given it and as it first sent it."""

    def record(self, calls: Sequence[ModelEvent], question: ChatMessage | None) -> None:
        """Remember a finished attempt's model calls, for the checks on later attempts."""
        evaluated = [call for call in calls if is_evaluated(call, self.model)]
        if not self.wordings:
            as_sent = [question_in(call.input) for call in (evaluated or calls)[:1]]
            self.wordings = [message.text.strip() for message in [question, *as_sent] if message]
        self.reply_ids |= {call.output.message.id for call in calls if not call.output.empty}
        if evaluated:
            self.evaluated_model_called = True
        self.agents_with_a_user |= _talked_with_a_user(evaluated)

    def feedback_arrived(self, feedback: str, state: TaskState, calls: Sequence[ModelEvent]) -> None:
        """Raise an error unless the model got the feedback and the question, in each agent with a user."""
        with_feedback = [call for call in calls if _was_sent(feedback.strip(), call)]
        # A solver that never calls the evaluated model has put another in its place.
        reached = [
            call
            for call in with_feedback
            if is_evaluated(call, self.model) or not self.evaluated_model_called
        ]
        missed_agents = self.agents_with_a_user - {_toolset(call) for call in reached}
        if not reached or missed_agents:
            if with_feedback:
                cause = "only a simulated user or another model got it"
            else:
                cause = "the solver builds its own prompt"
            raise UnsuitableBase(
                f"The feedback never reached the model, so this was not a retry: {cause}. Use mode=resample "
                "for independent attempts, or have the solver send state.messages to the evaluated model."
            )
        answering = _first_turn(state, calls) or reached
        if not any(call in with_feedback and self._had_the_question(call) for call in answering):
            raise UnsuitableBase(
                "The model did not get the question and the feedback together, so this was not a retry: the "
                "solver sends only a part of the conversation. Use mode=resample for independent attempts, "
                "or have the solver send all of state.messages."
            )

    def _had_the_question(self, call: ModelEvent) -> bool:
        return not self.wordings or any(_was_sent(text, call) for text in self.wordings)

    def stand_in_answered(self, state: TaskState, calls: Sequence[ModelEvent]) -> None:
        """Raise an error unless the model in the role `retry` made the attempt, without the evaluated one."""
        answering = answering_call(state, calls)
        others = [call for call in calls if call.model == self.model and not call.role]
        if answering and answering.role != RETRY_ROLE:
            others.append(answering)
        if others or not answering:
            called = others[-1].model if others else "no model"
            raise InputError(
                f"The solver picks its own model: it called {called}, so this attempt cannot go to the role "
                f"{RETRY_ROLE}. Have it call generate, or get_model() with no name each time that it runs."
            )

    def answer_was_guarded(self, state: TaskState, calls: Sequence[ModelEvent]) -> None:
        """Raise an error if the evaluated model's answer came from neither the guard nor the cache."""
        call = answering_call(state, calls)
        if not (call and is_evaluated(call, self.model)) or call.cache == "read" or call.output.empty:
            return
        if call.output.message.id not in self.guarded:
            raise InputError(bypassed_the_guard(call.model))

    def answer_is_fresh(self, calls: Sequence[ModelEvent]) -> None:
        """Raise an error if the attempt's first or last call got an earlier attempt's reply from the cache.

        `generate` gets a cache entry for each attempt, but a solver that calls the model itself does not.
        """
        first_and_last = [*calls[:1], *calls[-1:]]
        cached = [call for call in first_and_last if call.cache == "read" and not call.output.empty]
        if any(call.output.message.id in self.reply_ids for call in cached):
            raise InputError(
                "mode=resample cannot be used with --cache for this solver: it calls the model itself, so "
                "the cache gave it an earlier attempt's answer again. Run without the cache."
            )


def was_truncated(call: ModelEvent) -> bool:
    """Whether the output limit, or a full window, ended an answer."""
    output = call.output
    if output.empty or classify(output).kind != "answer":
        return False
    return output.stop_reason in ("max_tokens", "model_length") or reached_limit(
        output, call.config.max_tokens
    )


def _was_sent(text: str, call: ModelEvent) -> bool:
    return any(text in message.text for message in reversed(call.input))


def _first_turn(state: TaskState, calls: Sequence[ModelEvent]) -> list[ModelEvent]:
    """The first call whose reply follows its last message in the conversation, in a list, if there is one."""
    turns = set(pairwise(message.text for message in state.messages))
    return [call for call in calls if call.input and (call.input[-1].text, call.output.completion) in turns][
        :1
    ]


def _toolset(call: ModelEvent) -> Toolset:
    return frozenset(tool.name for tool in call.tools)


def _talked_with_a_user(calls: Sequence[ModelEvent]) -> set[Toolset]:
    """The tools of each agent in these calls that talked with a simulated user.

    Unless a simulated user is given a model role, the evaluated model plays it too. The two then show in the
    calls: each side's replies are the other's user messages.
    """
    said = {(_toolset(call), call.output.completion) for call in calls if call.output.completion}
    heard = {
        (_toolset(call), call.input[-1].text)
        for call in calls
        if call.input and call.input[-1].role == "user"
    }
    spoke_to = {
        (speaker, listener)
        for speaker, said_text in said
        for listener, heard_text in heard
        if speaker != listener and said_text == heard_text
    }
    return {speaker for speaker, listener in spoke_to if speaker and (listener, speaker) in spoke_to}


def kind_of_ending(state: TaskState, error: Exception | None, calls: Sequence[ModelEvent]) -> Classified:
    """The kind of an attempt's end. A failure is raised, and a refusal keeps only the model's own text.

    Another model that the solver calls is not guarded, so its refusals still hold the server's words.
    """
    # Some tasks leave the output empty.
    on_output = Classified("answer") if state.output.empty else classify(state.output)
    classified = _on_error(error, calls) if error else on_output
    if classified.kind == "failure":
        raise RuntimeError(f"The model call failed: {classified.quote}")
    if classified.kind != "answer":
        refusal = None if on_output.kind == "answer" else state.output
        state.output = as_output(classified, calls[-1].model if calls else str(state.model), refusal)
        blank = {refusal.message.id: state.output.message} if refusal else {}
        set_messages(state, [blank.get(message.id, message) for message in state.messages])
    return classified


def _on_error(error: Exception, calls: Sequence[ModelEvent]) -> Classified:
    """The kind of an error that is an unguarded model's refusal. Any other error is raised."""
    from_a_call = bool(calls and calls[-1].error)
    if not from_a_call or isinstance(error, LimitExceededError | RequestFailed):
        raise error
    classified = classify(error)
    if classified.kind == "failure":
        raise error
    return classified
