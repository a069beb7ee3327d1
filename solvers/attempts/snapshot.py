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
        """Copy the parts of the state that an attempt changes.

        A deep snapshot holds the store too, and copies of what is nested in it and in the metadata.
        """
        uncopied: list[str] = []
        return cls(
            messages=copies(state.messages),
            output=state.output.model_copy(),
            choices=deepcopy(state.choices),
            tools=list(state.tools),
            tool_choice=state.tool_choice,
            metadata=_deep_copy(state.metadata, uncopied) if deep else dict(state.metadata),
            scores=None if state.scores is None else dict(state.scores),
            store=_deep_copy(dict(state.store.items()), uncopied) if deep else None,
            uncopied=uncopied,
        )

    def restore(self, state: TaskState) -> None:
        """Put the state back as it was. It gets copies, so the snapshot can be restored again."""
        set_messages(state, copies(self.messages))
        state.output = self.output.model_copy()
        state.choices = deepcopy(self.choices)
        # Not through the setter, which refuses the bare ToolInfo that some tasks add.
        state.tools[:] = self.tools
        state.tool_choice = self.tool_choice
        state.metadata.clear()
        is_deep = self.store is not None
        state.metadata.update(_deep_copy(self.metadata, uncopied=[]) if is_deep else self.metadata)
        state.scores = None if self.scores is None else dict(self.scores)
        if self.store is not None:
            for key in state.store.keys() - self.store.keys():
                state.store.delete(key)
            for key, value in _deep_copy(self.store, uncopied=[]).items():
                state.store.set(key, value)


def _deep_copy(values: dict[str, Any], uncopied: list[str]) -> dict[str, Any]:
    """A deep copy of the values. One that cannot be copied is shared, and its key is added to `uncopied`."""
    copied = dict(values)
    for key, value in values.items():
        try:
            copied[key] = deepcopy(value)
        # A lock, a client or a generator: each fails in its own way.
        except Exception:
            uncopied.append(key)
    return copied


def copies(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Copies of messages, with the same ids. Solvers edit messages in place."""
    return [message.model_copy(deep=not isinstance(message.content, str)) for message in messages]


def set_messages(state: TaskState, messages: list[ChatMessage]) -> None:
    """Set the messages without tripping a message limit: this is bookkeeping, not conversation."""
    with message_limit(None):
        state.messages = messages
