"""The parts of a sample's state that an attempt changes. The store and the sandbox are not among them."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from inspect_ai.model import ChatMessage, ModelOutput
from inspect_ai.scorer import Score
from inspect_ai.solver import Choices, TaskState
from inspect_ai.tool import Tool, ToolChoice
from inspect_ai.util import message_limit


@dataclass(frozen=True)
class Snapshot:
    messages: list[ChatMessage]
    output: ModelOutput
    choices: Choices
    tools: list[Tool]
    tool_choice: ToolChoice | None
    metadata: dict[str, Any]
    scores: dict[str, Score] | None

    @classmethod
    def take(cls, state: TaskState) -> Self:
        return cls(
            copies(state.messages),
            state.output.model_copy(),
            deepcopy(state.choices),
            list(state.tools),
            state.tool_choice,
            dict(state.metadata),
            None if state.scores is None else dict(state.scores),
        )

    def restore(self, state: TaskState) -> None:
        set_messages(state, copies(self.messages))
        state.output = self.output.model_copy()
        state.choices = deepcopy(self.choices)
        state.tools = self.tools
        state.tool_choice = self.tool_choice
        state.metadata.clear()
        state.metadata.update(self.metadata)
        state.scores = None if self.scores is None else dict(self.scores)


def copies(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Copies that keep their ids. Solvers edit messages in place."""
    return [m.model_copy(deep=not isinstance(m.content, str)) for m in messages]


def set_messages(state: TaskState, messages: list[ChatMessage]) -> None:
    """Set the messages without tripping a message limit: this is bookkeeping, not conversation."""
    with message_limit(None):
        state.messages = messages
