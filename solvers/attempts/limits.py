"""A base task's own limits, applied to each attempt in place of the sample."""

from collections.abc import Iterator
from contextlib import contextmanager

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


class Limits:
    """The limits that a base task sets. The solver by itself has no base, and so none."""

    def __init__(self, base: Task | None = None) -> None:
        self._base = base or Task()
        self.messages = self._base.message_limit
        self.cost = self._base.cost_limit

    def but_for_messages(self) -> list[Limit]:
        """New ones for an attempt, apart from that on messages."""
        base = self._base
        limits: list[Limit] = [
            token_limit(base.token_limit, base.token_limit_type or "all"),
            cost_limit(base.cost_limit),
            turn_limit(base.turn_limit),
            time_limit(base.time_limit),
            working_limit(base.working_limit),
        ]
        return [limit for limit in limits if limit.limit is not None]


class AttemptLimits:
    """The limits of one sample's attempts.

    Inspect checks only the innermost message limit, so each attempt's takes in the sample's too.
    """

    def __init__(self, limits: Limits, state: TaskState) -> None:
        self._base = limits
        self._state = state
        self._sample_messages = state.message_limit

    @contextmanager
    def apply(self, attempt: int, added_messages: int) -> Iterator[None]:
        """Apply the base's limits to one attempt. The `added_messages` of earlier attempts do not count."""
        limits = self._base.but_for_messages()
        first_limit = _least(self._sample_messages, self._base.messages)
        if attempt == 1:
            # On the state, as in the bare task: basic_agent reads it there, and may set its own.
            self._state.message_limit = first_limit
        else:
            solver_set_its_own = self._state.message_limit != first_limit
            allowed = self._state.message_limit if solver_set_its_own else self._base.messages
            with_history = None if allowed is None else allowed + added_messages
            limits.append(message_limit(_least(self._sample_messages, with_history)))
        with apply_limits(limits):
            yield


def _least(*limits: int | None) -> int | None:
    """The lowest of the limits that are set; None if none is."""
    return min((limit for limit in limits if limit is not None), default=None)
