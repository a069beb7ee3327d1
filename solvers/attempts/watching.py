"""Tells what a scorer looks at, which nothing in its declaration says."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
