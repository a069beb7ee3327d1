"""The parts of a sample's state that an attempt changes. The sandbox is not among them."""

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
    store: dict[str, Any] | None
    """None unless the snapshot is deep."""
    uncopied: list[str]
    """The entries of the store and the metadata that a deep snapshot still shares with the state."""

    @classmethod
    def take(cls, state: TaskState, deep: bool = False) -> Self:
        """A deep snapshot holds the store too, and copies of what is nested in it and in the metadata."""
        uncopied: list[str] = []
        return cls(
            copies(state.messages),
            state.output.model_copy(),
            deepcopy(state.choices),
            list(state.tools),
            state.tool_choice,
            _copied(state.metadata, uncopied) if deep else dict(state.metadata),
            None if state.scores is None else dict(state.scores),
            _copied(dict(state.store.items()), uncopied) if deep else None,
            uncopied,
        )

    def restore(self, state: TaskState) -> None:
        set_messages(state, copies(self.messages))
        state.output = self.output.model_copy()
        state.choices = deepcopy(self.choices)
        # Not through the setter, which refuses the bare ToolInfo that some tasks add.
        state.tools[:] = self.tools
        state.tool_choice = self.tool_choice
        state.metadata.clear()
        state.metadata.update(self.metadata if self.store is None else _copied(self.metadata, []))
        state.scores = None if self.scores is None else dict(self.scores)
        if self.store is not None:
            for key in state.store.keys() - self.store.keys():
                state.store.delete(key)
            for key, value in _copied(self.store, []).items():
                state.store.set(key, value)


def _copied(values: dict[str, Any], uncopied: list[str]) -> dict[str, Any]:
    copied = dict(values)
    for key, value in values.items():
        try:
            copied[key] = deepcopy(value)
        # A lock, a client or a generator: each fails in its own way.
        except Exception:
            uncopied.append(key)
    return copied


def copies(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Copies that keep their ids. Solvers edit messages in place."""
    return [m.model_copy(deep=not isinstance(m.content, str)) for m in messages]


def set_messages(state: TaskState, messages: list[ChatMessage]) -> None:
    """Set the messages without tripping a message limit: this is bookkeeping, not conversation."""
    with message_limit(None):
        state.messages = messages
