"""Faults of a server that show only across the rows of a run. The run and the report both look for them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_MIN_ROWS = 3


class Counted(NamedTuple):
    """A row, with the size of its prompt."""

    id: str
    conversation: str
    chars: int
    tokens: int
    """The prompt tokens that the server reported."""


def cut_to_one_count(rows: Iterable[Counted]) -> list[Counted]:
    """The rows with a run's highest count, if several conversations of different lengths share it.

    A server that cuts prompts to a fixed length gives that. Lower counts repeat by chance.
    """
    rows = list(rows)
    highest = max((row.tokens for row in rows), default=0)
    top = [row for row in rows if row.tokens == highest]
    several = len({row.conversation for row in top}) >= _MIN_ROWS and len({row.chars for row in top}) > 1
    return top if several else []


def given_one_response(responses: Iterable[tuple[str, str]]) -> list[str]:
    """The ids of the largest group of rows that got one response, if it has several.

    Args:
        responses: Each row's id and its response.
    """
    ids = defaultdict(set)
    for id, response in responses:
        ids[response].add(id)
    most = max(ids.values(), key=len, default=set())
    return sorted(most) if len(most) >= _MIN_ROWS else []
