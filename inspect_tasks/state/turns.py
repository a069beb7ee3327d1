"""The order in which a run's samples start, so that a server's cache serves each conversation's questions."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass, field

import anyio

SAMPLES_WITH_A_TURN = 512
"""How many samples Inspect is to let in where rows share conversations. Most only wait here for their turn.

By default it lets in one for each connection, and one conversation's waiting questions would be all of them.
"""

# With no --max-connections, Inspect starts with 20 connections and may go up to 100.
_DEFAULT_CONVERSATIONS = 10
_DEFAULT_SAMPLES = 100


@dataclass
class _Turn:
    """A conversation's time at the server: from the arrival of one of its samples until none is left."""

    samples: int = 0
    first_ended: anyio.Event = field(default_factory=anyio.Event)
    slot: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(1))
    until_it_ends: ExitStack = field(default_factory=ExitStack)


class Turns:
    """Lets a conversation's first sample go alone, and then its others, before another takes its place."""

    def __init__(self, *, ordered: bool, shared: bool, connections: int | None, may_have_slots: bool) -> None:
        """Set how much runs side by side.

        Args:
            ordered: Whether samples wait for their conversation's turn.
            shared: Whether rows share conversations. If not, Inspect alone bounds the samples.
            connections: The run's `--max-connections`.
            may_have_slots: Whether the server may be one with slots, which only its first reply tells.
        """
        self.server_has_slots = False
        """Whether the server keeps a conversation only in the slot that read it."""
        self._ordered = ordered
        self._shared = shared
        self._connections = connections
        self._conversations = anyio.CapacityLimiter(self._side_by_side(on_slots=may_have_slots))
        self._samples = anyio.Semaphore((connections or _DEFAULT_SAMPLES) if shared else sys.maxsize)
        self._turns: dict[str, _Turn] = {}

    async def wait(self, conversation: str, until_sample_ends: ExitStack) -> None:
        """Wait until a sample of this conversation may start."""
        if self._ordered:
            await self._wait_for_the_turn(conversation, until_sample_ends)
        await _hold(self._samples, until_sample_ends)

    def _side_by_side(self, on_slots: bool) -> int:
        """How many conversations may have their turn. Unless the user says more, a server has one slot."""
        if not self._shared:
            return sys.maxsize
        return self._connections or (1 if on_slots else _DEFAULT_CONVERSATIONS)

    async def _wait_for_the_turn(self, conversation: str, until_sample_ends: ExitStack) -> None:
        is_first = conversation not in self._turns
        turn = self._turns.setdefault(conversation, _Turn())
        turn.samples += 1
        until_sample_ends.callback(self._leave, conversation)
        if is_first:
            until_sample_ends.callback(self._after_the_first, turn)
            await self._conversations.acquire_on_behalf_of(conversation)
            turn.until_it_ends.callback(self._conversations.release_on_behalf_of, conversation)
            return
        # Questions that are sent together all miss the cache.
        await turn.first_ended.wait()
        if self.server_has_slots:
            # A second question at a time would go to another slot, and be read whole there.
            await _hold(turn.slot, until_sample_ends)

    def _after_the_first(self, turn: _Turn) -> None:
        turn.first_ended.set()
        self._conversations.total_tokens = self._side_by_side(on_slots=self.server_has_slots)

    def _leave(self, conversation: str) -> None:
        turn = self._turns[conversation]
        turn.samples -= 1
        if not turn.samples:
            del self._turns[conversation]
            turn.until_it_ends.close()


async def _hold(places: anyio.Semaphore, until: ExitStack) -> None:
    await places.acquire()
    until.callback(places.release)
