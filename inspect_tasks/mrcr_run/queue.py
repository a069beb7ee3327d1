"""The order in which a run's samples start, so that a server's cache serves each conversation's questions."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache

import anyio

from inspect_tasks.model_calls.servers import take_a_place

QUEUED_SAMPLES = 512
"""How many samples Inspect is to let in where rows share conversations. Most only wait here.

By default it lets in one for each connection, and one conversation's waiting questions would be all of them.
"""

# With no --max-connections, Inspect starts with 20 connections and may go up to 100.
_DEFAULT_CONVERSATIONS = 10
_DEFAULT_SAMPLES = 100
_FIRST_CONNECTIONS = 20


@dataclass(eq=False)
class _Conversation:
    """A conversation that has samples waiting or running."""

    samples: int = 0
    is_read: bool = False
    """Whether one of its questions has ended, so that the server has it."""
    limiter: anyio.CapacityLimiter = field(default_factory=lambda: anyio.CapacityLimiter(1))
    """Bounds how many of its questions run at once."""
    place: ExitStack | None = None
    """Its place among the conversations that run side by side, while it has one."""

    def allow(self, questions: int) -> None:
        # anyio calls a limiter's capacity its tokens.
        self.limiter.total_tokens = questions

    def give_up_the_place(self) -> None:
        if self.place:
            self.place.close()
            self.place = None


class ConversationQueue:
    """Lets a conversation's first sample go alone, and then its others, before another takes its place."""

    def __init__(
        self,
        *,
        ordered: bool,
        shared: bool,
        connections: int | None,
        may_have_slots: bool,
        forgets_soon: bool,
    ) -> None:
        """Set how much runs side by side.

        Args:
            ordered: Whether samples wait until their conversation has a place.
            shared: Whether rows share conversations. If not, Inspect alone bounds the samples.
            connections: The run's `--max-connections`.
            may_have_slots: Whether the server may be one with slots, which only its first answer tells.
            forgets_soon: Whether the cache lasts only minutes, so that no question should wait long.
        """
        self._has_slots = may_have_slots
        """Whether the server keeps a conversation only in the slot that read it, or is still taken to."""
        self._runs_model_has_answered = False
        self._ordered = ordered
        self._shared = shared
        self._connections = connections
        self._places = anyio.CapacityLimiter(self._side_by_side())
        self._samples = anyio.CapacityLimiter((connections or _DEFAULT_SAMPLES) if shared else sys.maxsize)
        self._to_share = connections or (_FIRST_CONNECTIONS if forgets_soon else _DEFAULT_SAMPLES)
        self._conversations: dict[str, _Conversation] = {}

    async def wait(self, name: str, until_sample_ends: ExitStack) -> Callable[[], None]:
        """Wait until a sample of the conversation with this name may start.

        Returns a function by which the sample steps aside. It then holds up no other, and its conversation
        queues again.
        """
        conversation = self._conversations.setdefault(name, _Conversation())
        conversation.samples += 1
        until_sample_ends.callback(self._leave, name)
        held = until_sample_ends.enter_context(ExitStack())
        if self._ordered:
            await self._wait_for_room(conversation, held)
        await take_a_place(self._samples, held)
        ending = until_sample_ends.enter_context(ExitStack())
        ending.callback(self._has_been_read, conversation)

        def step_aside() -> None:
            ending.pop_all()
            conversation.give_up_the_place()
            self._share_the_connections()
            held.close()

        # Only once, as the place may be taken again by then.
        return cache(step_aside)

    def answered(self, on_slots: bool, by_the_runs_model: bool) -> None:
        """Take in what an answer has told of its server. A refusal or a failure tells nothing.

        A retry's second model sets the pace only until the run's own has answered, which it may never do.
        """
        if self._runs_model_has_answered and not by_the_runs_model:
            return
        self._runs_model_has_answered = by_the_runs_model
        self._has_slots = on_slots
        self._places.total_tokens = self._side_by_side()
        self._share_the_connections()

    def _side_by_side(self) -> int:
        """How many conversations may run side by side. Unless the user says more, a server has one slot."""
        if not self._shared:
            return sys.maxsize
        return self._connections or (1 if self._has_slots else _DEFAULT_CONVERSATIONS)

    async def _wait_for_room(self, conversation: _Conversation, held: ExitStack) -> None:
        await take_a_place(conversation.limiter, held)
        if self._goes_alone(conversation) and conversation.place is None:
            place = ExitStack()
            await take_a_place(self._places, place)
            conversation.place = place
            self._share_the_connections()

    def _goes_alone(self, conversation: _Conversation) -> bool:
        """Questions that are sent together all miss the cache. On slots, a second would take another."""
        return not conversation.is_read or self._has_slots

    def _has_been_read(self, conversation: _Conversation) -> None:
        conversation.is_read = True
        self._share_the_connections()

    def _share_the_connections(self) -> None:
        """Give each conversation an equal share. Its questions keep it in the cache, unless they pause."""
        share = max(self._to_share // max(self._places.borrowed_tokens, 1), 1)
        for conversation in self._conversations.values():
            conversation.allow(1 if self._goes_alone(conversation) else share)

    def _leave(self, name: str) -> None:
        conversation = self._conversations[name]
        conversation.samples -= 1
        if not conversation.samples:
            del self._conversations[name]
            conversation.give_up_the_place()
            self._share_the_connections()
