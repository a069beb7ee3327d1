"""A base task's own limits, applied to each attempt in place of the sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from inspect_ai import Task
from inspect_ai.solver import TaskState
from inspect_ai.util import (
    Limit,
    apply_limits,
    cost_limit,
    message_limit,
    time_limit,
    token_limit,
    turn_limit,
    working_limit,
)


@dataclass(frozen=True)
class Limits:
    messages: int | None = None
    tokens: int | None = None
    token_type: str | None = None
    turns: int | None = None
    seconds: int | None = None
    working_seconds: int | None = None
    cost: float | None = None

    @classmethod
    def from_task(cls, task: Task) -> Self:
        return cls(
            task.message_limit,
            task.token_limit,
            task.token_limit_type,
            task.turn_limit,
            task.time_limit,
            task.working_limit,
            task.cost_limit,
        )


class AttemptLimits:
    """The limits of one sample's attempts.

    Inspect checks only the innermost message limit, so each attempt's takes in the sample's too.
    """

    def __init__(self, limits: Limits, state: TaskState) -> None:
        self._limits, self._state = limits, state
        self._sample_messages = state.message_limit

    @contextmanager
    def apply(self, attempt: int, added_messages: int) -> Iterator[None]:
        own, limits = self._limits, self._others()
        first = _least(self._sample_messages, own.messages)
        if attempt == 1:
            # On the state, as in the bare task: basic_agent reads it there, and may set its own.
            self._state.message_limit = first
        else:
            allowed = own.messages if self._state.message_limit == first else self._state.message_limit
            with_history = None if allowed is None else allowed + added_messages
            limits.append(message_limit(_least(self._sample_messages, with_history)))
        with apply_limits(limits):
            yield

    def _others(self) -> list[Limit]:
        own = self._limits
        limits: list[Limit] = [
            token_limit(own.tokens, own.token_type or "all"),
            cost_limit(own.cost),
            turn_limit(own.turns),
            time_limit(own.seconds),
            working_limit(own.working_seconds),
        ]
        return [limit for limit in limits if limit.limit is not None]


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
