"""Running a solver chain again, so that the model sees its earlier attempts and the chain does not.

Attempt 1 runs the whole chain, and finds the first step that reaches the model. A retry restores the
state from just before that step and starts there. If the step uses `generate`, earlier attempts are
spliced into each call, so templates never touch the feedback and scorers see one attempt. An agent
calls the model itself, so it is handed the conversation with the feedback at its end.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from typing import Any, Literal

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import CachePolicy, ChatMessage, ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState
from inspect_ai.util import registry_info, span

from inspect_tasks.solvers.attempts.snapshot import Snapshot, copies, set_messages
from inspect_tasks.solvers.attempts.thread import Thread, prefill_of, with_calls_answered


class Replay:
    """One sample's attempts at a chain."""

    def __init__(self, steps: Sequence[Solver], state: TaskState, generate: Generate, resample: bool) -> None:
        self._steps, self._state, self._generate, self._resample = steps, state, generate, resample
        self._attempt = 0
        self._resume = 0
        self._start = Snapshot.take(state, deep=resample)
        self._reached = False
        self._agent_replied = False
        self._asked: Snapshot | None = None
        self._thread: Thread | None = None
        self._agent_history: list[ChatMessage] = []
        self._cache: bool | CachePolicy | None = None
        self._first_event = 0
        self._given: list[ChatMessage] = []
        self._calls = 0
        self._as_sent: dict[str | None, ChatMessage] = {}

    @property
    def _hands_over(self) -> bool:
        return not self._resample and (self._agent_replied or self._asked is None)

    @property
    def uncopied(self) -> list[str]:
        return self._start.uncopied

    @property
    def added_messages(self) -> int:
        """How many messages of earlier attempts the model gets in this one."""
        if self._hands_over:
            return max(len(self._agent_history) - len(self._start.messages), 0)
        return (
            0
            if self._resample or self._thread is None
            else len(self._thread.past) + len(self._thread.prefill)
        )

    async def attempt(self) -> None:
        self._attempt += 1
        self._first_event, self._calls, self._as_sent = transcript().history.event_count, 0, {}
        if self._attempt > 1:
            self._start.restore(self._state)
            self._state.completed = False
            if self._hands_over:
                set_messages(self._state, copies(self._agent_history))
        self._given = list(self._state.messages)
        for index in range(self._resume, len(self._steps)):
            if self._attempt == 1 and not self._reached:
                await self._probe(index)
            else:
                await self._run(self._steps[index])
            if self._state.completed:
                break

    def model_events(self, since: int | None = None) -> list[ModelEvent]:
        """The model calls of the current attempt."""
        events = transcript().history.events_from(self._first_event if since is None else since)
        return [event for event in events if isinstance(event, ModelEvent)]

    def conversation(self) -> list[ChatMessage]:
        """Every attempt so far and its feedback, as the model saw them."""
        messages = self._attempt_messages()
        return self._thread.splice(messages) if self._thread else messages

    def prepare_next_attempt(self, feedback: str | None) -> None:
        """Add the finished attempt and its feedback to what the model sees next."""
        said = [] if feedback is None else [ChatMessageUser(content=feedback)]
        if self._hands_over:
            # The agent will add its system message again.
            kept = {message.id for message in self._start.messages}
            history = [m for m in self._attempt_messages() if m.role != "system" or m.id in kept]
            self._agent_history = [*with_calls_answered(history), *said, *prefill_of(self._start.messages)]
            return
        if self._thread is None:
            self._thread = Thread(
                (self._start if self._agent_replied else self._asked or self._start).messages
            )
            self._cache = next((event.config.cache for event in self.model_events()), None)
        self._thread.add(self._attempt_messages(), said)

    def _attempt_messages(self) -> list[ChatMessage]:
        # multiple_choice rewrites the prompt and the reply afterwards, to hide that it shuffled.
        messages = copies(self._as_sent.get(message.id, message) for message in self._state.messages)
        output = self._state.output
        if not output.empty and not self._has_new_reply([*self._given, *self._start.messages]):
            messages.append(output.message.model_copy())
        return messages

    def _has_new_reply(self, before: list[ChatMessage]) -> bool:
        known = {message.id for message in before}
        return any(m.role == "assistant" and m.id not in known for m in self._state.messages)

    async def _probe(self, index: int) -> None:
        """Run a step of attempt 1, and resume at it from now on if it reaches the model."""
        before = Snapshot.take(self._state, deep=self._resample) if index else self._start
        output, since = self._state.output, transcript().history.event_count
        await self._run(self._steps[index])
        events = self.model_events(since)
        own_model = any(event.model == str(self._state.model) and not event.role for event in events)
        if self._calls or own_model or (events and self._state.output is not output):
            self._reached, self._resume, self._start = True, index, before
            self._agent_replied = not self._calls and self._has_new_reply(before.messages)

    async def _run(self, step: Solver) -> None:
        async with span(step_name(step), type="solver") if len(self._steps) > 1 else nullcontext():
            result = await step(self._state, self._spliced_generate)
        if result is not self._state:
            # One object holds the sample throughout, as Inspect scores that one after a limit.
            Snapshot.take(result).restore(self._state)
            self._state.completed = result.completed
            for key, value in list(result.store.items()):
                self._state.store.set(key, value)

    async def _spliced_generate(
        self, state: TaskState, tool_calls: Literal["loop", "single", "none"] = "loop", **kwargs: Any
    ) -> TaskState:
        self._calls += 1
        if self._calls == 1:
            self._keep_first_prompt(state)
        if self._attempt > 1 and self._resample and (cache := kwargs.get("cache") or self._cache):
            policy = cache if isinstance(cache, CachePolicy) else CachePolicy()
            scopes = policy.scopes | {"attempt": str(self._attempt)}
            kwargs["cache"] = policy.model_copy(update={"scopes": scopes})
        if self._resample or self._thread is None:
            state = await self._generate(state, tool_calls, **kwargs)
        else:
            own, spliced = list(state.messages), self._thread.splice(state.messages)
            set_messages(state, spliced)
            try:
                state = await self._generate(state, tool_calls, **kwargs)
            finally:
                set_messages(state, own + state.messages[len(spliced) :])
        self._as_sent |= {message.id: message for message in copies(state.messages)}
        return state

    def _keep_first_prompt(self, state: TaskState) -> None:
        """A fresh shuffle of the choices would make the earlier answers' letters meaningless."""
        if self._attempt == 1:
            self._asked = Snapshot.take(state)
        elif self._asked and not self._hands_over and _order(state) != _order(self._asked):
            set_messages(state, copies(self._asked.messages))
            state.choices = deepcopy(self._asked.choices)


def _order(holder: TaskState | Snapshot) -> list[int]:
    return [choice.original_position for choice in holder.choices]


def step_name(step: Solver) -> str:
    try:
        return registry_info(step).name.removeprefix("inspect_ai/")
    except ValueError:
        return getattr(step, "__name__", "solver")
