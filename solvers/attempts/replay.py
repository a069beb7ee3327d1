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
from inspect_ai.util import span

from inspect_tasks.model_calls.requests import is_evaluated, model_calls
from inspect_tasks.scorers.scales import registered_name
from inspect_tasks.solvers.attempts.retry_model import for_another_model
from inspect_tasks.solvers.attempts.snapshot import Snapshot, copies, set_messages
from inspect_tasks.solvers.attempts.splicing import EarlierAttempts, joined, question_in, resumption, sendable


class Replay:
    """One sample's attempts at a chain."""

    def __init__(self, steps: Sequence[Solver], state: TaskState, resample: bool) -> None:
        self._steps = steps
        self._state = state
        self._resample = resample
        self._attempt = 0

        # What attempt 1 finds out about the chain.
        self._reached_model = False
        self._resume_at = 0
        """The index of the first step that reaches the model."""
        self._start = Snapshot.take(state, deep=resample)
        """The state just before that step."""
        self._agent_replied = False
        """Whether that step got a reply without `generate`."""
        self._first_prompt: Snapshot | None = None
        """The state at the first call of `generate`."""
        self._cache: bool | CachePolicy | None = None

        # The earlier attempts: to splice into the calls of `generate`, or to hand to an agent.
        self._earlier: EarlierAttempts | None = None
        self._agent_history: list[ChatMessage] = []

        # The current attempt.
        self._generate: Generate
        self._first_event = 0
        self._given_messages: list[ChatMessage] = []
        self._generate_calls = 0
        self._as_sent: dict[str | None, ChatMessage] = {}
        """Each message as it was when `generate` returned, by its id."""

    @property
    def _hands_over(self) -> bool:
        """Whether the earlier attempts go into the state, as the chain calls the model without `generate`."""
        return not self._resample and (self._agent_replied or self._first_prompt is None)

    @property
    def uncopied(self) -> list[str]:
        """The entries of the store and the metadata that could not be copied, and so are shared."""
        return self._start.uncopied

    @property
    def question(self) -> ChatMessage | None:
        """The sample's question, as the first step that reaches the model was given it."""
        return question_in(self._start.messages)

    @property
    def added_messages(self) -> int:
        """How many messages of earlier attempts the model gets in this one."""
        if self._hands_over:
            return max(len(self._agent_history) - len(self._start.messages), 0)
        if self._resample or self._earlier is None:
            return 0
        return len(self._earlier.past) + len(self._earlier.resumed)

    async def attempt(self, generate: Generate) -> None:
        """Run the next attempt: the whole chain at first, and later from the step that reaches the model."""
        self._generate = generate
        self._attempt += 1
        self._first_event = transcript().history.event_count
        self._generate_calls = 0
        self._as_sent = {}
        if self._attempt > 1:
            self._start.restore(self._state)
            self._state.completed = False
            if self._hands_over:
                set_messages(self._state, copies(self._agent_history))
        self._given_messages = list(self._state.messages)
        for index in range(self._resume_at, len(self._steps)):
            if self._attempt == 1 and not self._reached_model:
                await self._probe(index)
            else:
                await self._run(self._steps[index])
            if self._state.completed:
                break
        if self._attempt == 1:
            self._cache = next((event.config.cache for event in self.model_events()), None)

    def model_events(self) -> list[ModelEvent]:
        """The model calls of the current attempt."""
        return model_calls(self._first_event)

    def has_run_tools(self) -> bool:
        """Whether the current attempt has a tool's result. Some tasks only look at the calls."""
        given = {message.id for message in self._given_messages}
        return any(message.role == "tool" and message.id not in given for message in self._state.messages)

    def conversation(self) -> list[ChatMessage]:
        """Every attempt so far and its feedback, as the model saw them."""
        messages = self._attempt_messages()
        return self._earlier.splice(messages) if self._earlier else messages

    def prepare_fresh_attempt(self) -> None:
        """Have the next attempt begin as the first did, which gave no answer to show."""
        self._agent_history = self._start.messages

    def prepare_next_attempt(self, feedback: str | None, model_changes: bool) -> None:
        """Add the finished attempt and its feedback to what the model sees next."""
        feedback_messages = [] if feedback is None else [ChatMessageUser(content=feedback)]
        messages = self._attempt_messages()
        if model_changes:
            prompt_ids = {message.id for message in (self._first_prompt or self._start).messages}
            messages = for_another_model(messages, but=prompt_ids)
        if self._hands_over:
            # The agent will add its system message again.
            start_ids = {message.id for message in self._start.messages}
            history = [message for message in messages if message.role != "system" or message.id in start_ids]
            given_ids = {message.id for message in self._given_messages}
            added = [message for message in history if message.id not in given_ids]
            resumed = resumption(self._start.messages, added)
            told = joined([*feedback_messages, *resumed], {message.id for message in feedback_messages})
            self._agent_history = [*sendable(history), *told]
            return
        if self._earlier is None:
            if self._agent_replied or self._first_prompt is None:
                self._earlier = EarlierAttempts(prompt=self._start.messages)
            else:
                self._earlier = EarlierAttempts(prompt=self._first_prompt.messages)
        self._earlier.add(messages, feedback_messages)

    def _attempt_messages(self) -> list[ChatMessage]:
        """This attempt's messages as the model saw them, with its reply if the solver left that out."""
        # multiple_choice rewrites the prompt and the reply afterwards, to hide that it shuffled.
        messages = copies(self._as_sent.get(message.id, message) for message in self._state.messages)
        output = self._state.output
        if not output.empty and not self._has_new_reply([*self._given_messages, *self._start.messages]):
            messages.append(output.message.model_copy())
        return messages

    def _has_new_reply(self, before: list[ChatMessage]) -> bool:
        known = {message.id for message in before}
        return any(
            message.role == "assistant" and message.id not in known for message in self._state.messages
        )

    async def _probe(self, index: int) -> None:
        """Run a step of attempt 1, and resume at it from now on if it reaches the model."""
        before = self._start if index == 0 else Snapshot.take(self._state, deep=self._resample)
        output_before = self._state.output
        since = transcript().history.event_count
        await self._run(self._steps[index])
        events = model_calls(since)
        called_evaluated_model = any(is_evaluated(event, str(self._state.model)) for event in events)
        another_model_answered = bool(events) and self._state.output is not output_before
        if self._generate_calls or called_evaluated_model or another_model_answered:
            self._reached_model = True
            self._resume_at = index
            self._start = before
            self._agent_replied = not self._generate_calls and self._has_new_reply(before.messages)

    async def _run(self, step: Solver) -> None:
        step_span = span(step_name(step), type="solver") if len(self._steps) > 1 else nullcontext()
        async with step_span:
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
        """The `generate` that the steps are given. It shows the model the earlier attempts too."""
        self._generate_calls += 1
        if self._generate_calls == 1:
            self._keep_first_prompt(state)
        cache = kwargs.get("cache") or self._cache
        if self._attempt > 1 and self._resample and cache:
            kwargs["cache"] = _scoped_to_attempt(cache, self._attempt)
        if self._resample or self._earlier is None:
            state = await self._generate(state, tool_calls, **kwargs)
        else:
            unspliced = list(state.messages)
            spliced = self._earlier.splice(state.messages)
            set_messages(state, spliced)
            try:
                state = await self._generate(state, tool_calls, **kwargs)
            finally:
                generated = state.messages[len(spliced) :]
                set_messages(state, unspliced + generated)
        self._as_sent |= {message.id: message for message in copies(state.messages)}
        return state

    def _keep_first_prompt(self, state: TaskState) -> None:
        """Remember attempt 1's prompt, and put it back if a later attempt has shuffled the choices anew.

        A fresh shuffle would make the earlier answers' letters meaningless.
        """
        if self._attempt == 1:
            self._first_prompt = Snapshot.take(state)
        elif (
            self._first_prompt
            and not self._hands_over
            and _choice_order(state) != _choice_order(self._first_prompt)
        ):
            set_messages(state, copies(self._first_prompt.messages))
            state.choices = deepcopy(self._first_prompt.choices)


def _scoped_to_attempt(cache: bool | CachePolicy, attempt: int) -> CachePolicy:
    """A cache policy under which an attempt has entries of its own, and so gets no earlier one's reply."""
    policy = cache if isinstance(cache, CachePolicy) else CachePolicy()
    scopes = policy.scopes | {"attempt": str(attempt)}
    return policy.model_copy(update={"scopes": scopes})


def _choice_order(holder: TaskState | Snapshot) -> list[int]:
    return [choice.original_position for choice in holder.choices]


def step_name(step: Solver) -> str:
    return registered_name(step).removeprefix("inspect_ai/")
