"""The order in which a run's samples start, so that a server's cache serves each conversation's questions."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Self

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
    until_it_ends: ExitStack = field(default_factory=ExitStack)


class Turns:
    """Lets a conversation's first sample go alone, and then its others, before another takes its place."""

    def __init__(self, ordered: bool, conversations: int, samples: int) -> None:
        """At most this many conversations have their turn, if `ordered`, and this many samples run."""
        self._ordered = ordered
        self._conversations = anyio.Semaphore(conversations)
        self._samples = anyio.Semaphore(samples)
        self._turns: dict[str, _Turn] = {}

    @classmethod
    def of_a_run(cls, caches_prompts: bool, shares_conversations: bool, connections: int | None) -> Self:
        if not shares_conversations:
            return cls(ordered=caches_prompts, conversations=sys.maxsize, samples=sys.maxsize)
        return cls(
            ordered=caches_prompts,
            conversations=connections or _DEFAULT_CONVERSATIONS,
            samples=connections or _DEFAULT_SAMPLES,
        )

    async def wait(self, conversation: str, until_sample_ends: ExitStack) -> None:
        """Wait until a sample of this conversation may start."""
        if self._ordered:
            await self._wait_for_the_turn(conversation, until_sample_ends)
        await _hold(self._samples, until_sample_ends)

    async def _wait_for_the_turn(self, conversation: str, until_sample_ends: ExitStack) -> None:
        is_first = conversation not in self._turns
        turn = self._turns.setdefault(conversation, _Turn())
        turn.samples += 1
        until_sample_ends.callback(self._leave, conversation)
        if is_first:
            until_sample_ends.callback(turn.first_ended.set)
            await _hold(self._conversations, turn.until_it_ends)
        else:
            # Questions that are sent together all miss the cache.
            await turn.first_ended.wait()

    def _leave(self, conversation: str) -> None:
        turn = self._turns[conversation]
        turn.samples -= 1
        if not turn.samples:
            del self._turns[conversation]
            turn.until_it_ends.close()


async def _hold(places: anyio.Semaphore, until: ExitStack) -> None:
    await places.acquire()
    until.callback(places.release)
