"""The record of one attempt, and what it spent, from its model calls."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.solver import TaskState

from inspect_tasks.logs.retry_records import Attempt, ModelUse
from inspect_tasks.model_calls.requests import is_evaluated, model_calls
from inspect_tasks.model_calls.tokens import prompt_tokens

ANSWER_CHARS = 20_000


class Spent(NamedTuple):
    tokens: int
    usage: list[ModelUse]


class Meter:
    """Counts a sample's tokens as they were when each output was made.

    Inspect's own count, which its limits use, leaves out the outputs that came from its cache.
    """

    def __init__(self, state: TaskState) -> None:
        self._state = state
        self.reset()

    def read(self) -> Spent:
        """What was spent since the meter was made or last reset."""
        calls = model_calls(self._first_event)
        cached = sum(_tokens_of(call) for call in calls if call.cache == "read")
        return Spent(self._state.token_usage - self._paid + cached, _usage_of(calls))

    def reset(self) -> None:
        self._paid = self._state.token_usage
        self._first_event = transcript().history.event_count


def _tokens_of(call: ModelEvent) -> int:
    return call.output.usage.total_tokens if call.output.usage else 0


def _usage_of(calls: Sequence[ModelEvent]) -> list[ModelUse]:
    """Each model's usage in these calls. Those that Inspect priced are summed apart from the others."""
    alike = defaultdict(list)
    uncounted = []
    for call in calls:
        usage = call.output.usage
        if usage and usage.total_tokens:
            if call.cache == "read":
                # Its cost is by the prices of the run that made it. The report prices it by this run's.
                usage = usage.model_copy(update={"total_cost": None})
            alike[call.model, usage.total_cost is None].append(usage)
        elif not (call.error or call.output.error or call.output.empty):
            uncounted.append(ModelUse(model=call.model, requests=1, usage=None))
    return uncounted[:1] + [
        ModelUse(model=model, requests=len(usages), usage=reduce(add, usages).model_dump(exclude_none=True))
        for (model, _), usages in alike.items()
    ]


def answering_call(state: TaskState, calls: Sequence[ModelEvent]) -> ModelEvent | None:
    """The call that gave an attempt its answer.

    Where a solver wrote the output itself, that is the last call to the evaluated model, or else to any.
    """
    reply = None if state.output.empty else state.output.message.id
    gave_the_reply = [call for call in calls if not call.output.empty and call.output.message.id == reply]
    evaluated = [call for call in calls if is_evaluated(call, str(state.model))]
    return next(reversed(gave_the_reply or evaluated or calls), None)


def record(state: TaskState, spent: Spent, calls: Sequence[ModelEvent]) -> Attempt:
    """The record of an attempt that is not graded yet."""
    usages = [call.output.usage for call in calls if call.output.usage]
    used = [
        [tool.function, tool.arguments]
        for call in calls
        if not call.output.empty
        for tool in call.output.message.tool_calls or []
    ]
    hashed = hashlib.sha256(json.dumps(used, sort_keys=True, default=str).encode()).hexdigest()[:12]
    answering = answering_call(state, calls)
    return Attempt(
        score=None,
        answer=state.output.completion[:ANSWER_CHARS],
        model=answering.model if answering else None,
        tokens=spent.tokens,
        usage=spent.usage,
        input_tokens=sum(map(prompt_tokens, usages)),
        output_tokens=sum(usage.output_tokens for usage in usages),
        tool_calls=hashed if used else None,
    )
