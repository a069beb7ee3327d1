"""Tells what a scorer looks at, which nothing in its declaration says."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from inspect_ai.scorer import Score, Scorer
from inspect_ai.solver import TaskState

from inspect_tasks.internals.scoring import ignores_the_criterion


@contextmanager
def attributes_read(thing: object) -> Iterator[set[str]]:
    """Gather the names of an object's attributes that are read in this block."""
    read: set[str] = set()
    own = type(thing)

    def noting(self: object, name: str) -> Any:
        read.add(name)
        return own.__getattribute__(self, name)

    thing.__class__ = type(own.__name__, (own,), {"__getattribute__": noting})
    try:
        yield read
    finally:
        thing.__class__ = own


async def scored(scorer: Scorer, state: TaskState) -> tuple[Score | None, bool]:
    """A scorer's score, and whether the sample's target had a part in it."""
    with attributes_read(state.target) as read:
        score = await scorer(state, state.target)
    return score, "target" in read and bool(state.target.text) and not ignores_the_criterion(scorer)
