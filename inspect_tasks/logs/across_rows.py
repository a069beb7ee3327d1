"""Faults of a server that show only across the rows of a run. docs/scores.md gives the evidence."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from inspect_tasks.data.rows import CHARS_PER_TOKEN

_FEWEST_ROWS = 3
# Two prompts that an honest server counted alike have differed by up to 21 times the root of their count.
_SPREAD_OF_TWO = 50
_SPREAD_OF_MANY = 2
_FEWEST_GROUPS = 5


class Counted(NamedTuple):
    """A row, with the size of its prompt."""

    id: str
    conversation: str
    group: str
    chars: int
    tokens: int
    """The prompt tokens that the server reported."""


def cut_to_one_count(rows: Sequence[Counted]) -> list[Counted]:
    """The rows with a run's highest count, if their prompts differ too much to count alike.

    A server that cuts prompts to a fixed length gives that. Lower counts repeat by chance.
    """
    if not rows:
        return []
    highest = max(row.tokens for row in rows)
    top = [row for row in rows if row.tokens == highest]
    with_lower_counts = {row.conversation for row in rows if row.tokens < highest}
    counted_alike = defaultdict(list)
    for row in top:
        if row.conversation not in with_lower_counts:
            counted_alike[row.conversation].append(row)
    if _conversations_differ(top) or any(map(_questions_differ, counted_alike.values())):
        return top
    return []


def given_one_response(responses: Iterable[tuple[str, str]]) -> set[str]:
    """The responses that several rows got.

    Args:
        responses: Each row's id and its response.
    """
    ids = defaultdict(set)
    for id, response in responses:
        ids[response].add(id)
    return {response for response, own in ids.items() if len(own) >= _FEWEST_ROWS}


def _conversations_differ(tied: Sequence[Counted]) -> bool:
    """Whether these conversations are too far apart in length. The more of them tie, the less it takes."""
    others = len({row.conversation for row in tied}) - 1
    if not others:
        return False
    allowed = max(_SPREAD_OF_TWO / others**1.5, _SPREAD_OF_MANY) * math.sqrt(tied[0].tokens)
    return _spread_in_tokens(tied) > allowed


def _questions_differ(tied: Sequence[Counted]) -> bool:
    """Whether all of one conversation's questions cannot count alike: each group has another prefix."""
    return len({row.group for row in tied}) >= _FEWEST_GROUPS and _spread_in_tokens(tied) > 1


def _spread_in_tokens(rows: Sequence[Counted]) -> float:
    chars = [row.chars for row in rows]
    return (max(chars) - min(chars)) / CHARS_PER_TOKEN
