"""Reshuffles a conversation's needles among their places (a deal), so that a published answer is wrong.

Everything is drawn from hashes, so that a deal is the same on any machine and in any version of Python.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.mrcr_data.dialogue import other_prefix, read_dialogue, with_prefix
from inspect_tasks.mrcr_data.rows import Data, Message, NeedleSet, Row, digest, with_question

_MAX_DRAWS = 2000

Texts = tuple[str, ...]
Orders = dict[Texts, Texts]
"""Each set of needles in a conversation, and the same texts as they are dealt."""
Places = dict[Texts, set[int]]
"""Each set of needles in a conversation, and the places in it that are asked for, from 0."""


class _Edit(NamedTuple):
    """Puts `text` in place of `length` characters. `start` counts from the start of the conversation."""

    start: int
    length: int
    text: str


def dealt(data: Data, deal: int) -> Data:
    """The rows with their needles in a new order, and with new prefixes. `deal` fixes every draw."""
    needles = [row.own_needles() for row in data.rows]
    asking: defaultdict[str, list[tuple[Row, NeedleSet]]] = defaultdict(list)
    for row, own in zip(data.rows, needles, strict=True):
        asking[row.conversation].append((row, own))
    orders = {name: _orders(f"{deal}/{name}", _wanted_places(own)) for name, own in asking.items()}
    rows = []
    refused = []
    for row, own in zip(data.rows, needles, strict=True):
        if own.texts in orders[row.conversation]:
            rows.append(_dealt_row(row, own, orders[row.conversation], key=f"{deal}/{row.conversation}"))
        else:
            refused.append(row.id)
    if refused:
        raise InputError(
            "deal can only reshuffle needles that it can find and that differ. That is not so in "
            f"{len(refused):,} of the selected rows: {listing(refused[:20])}."
        )
    return replace(data, rows=rows, origin=data.origin | {"deal": deal})


def _wanted_places(selected: Sequence[tuple[Row, NeedleSet]]) -> Places:
    """The places in one conversation that must get another needle, as some row asks for them.

    Rows that are not selected count too, so that a deal does not depend on the selection. They are looked up
    in the file of each selected row whose needles are new. If two such files both ask about some needles,
    the later file's places replace the earlier's. Uniting them would change deals that users have stored.
    """
    places: Places = {}
    for row, own in selected:
        if own.texts not in places:
            places |= _places(row.all_needles())
    # Whatever was replaced, the selected rows' own places are kept.
    for texts, wanted in _places(own for _, own in selected).items():
        places[texts] |= wanted
    return places


def _places(asked: Iterable[NeedleSet]) -> Places:
    places = defaultdict(set)
    for texts, ordinal in asked:
        # An empty needle has no place of its own to be put back into.
        if ordinal and all(texts):
            places[texts].add(ordinal - 1)
    return places


def _orders(key: str, places: Places) -> Orders:
    """For each set of needles, a random order in which every wanted place has another text."""
    orders = {}
    for texts, wanted in places.items():
        distinct = {text.strip() for text in texts}
        if len(distinct) < 2:
            continue
        for draw in range(_MAX_DRAWS):
            order = _shuffled(texts, f"{key}/{digest(*texts)}/{draw}")
            if all(order[at].strip() != texts[at].strip() for at in wanted):
                orders[texts] = order
                break
    return orders


def _shuffled(texts: Texts, key: str) -> Texts:
    places = sorted(range(len(texts)), key=lambda at: digest(key, str(at)))
    return tuple(texts[at] for at in places)


def _dealt_row(row: Row, own: NeedleSet, orders: Orders, key: str) -> Row:
    prefix = other_prefix(row.prefix, key)
    needles = own._replace(texts=orders[own.texts])
    return replace(
        row,
        conversation=digest(key)[: len(row.conversation)],
        question=with_prefix(row.question, row.prefix, prefix),
        answer=prefix + needles.texts[(own.ordinal or 0) - 1],
        prefix=prefix,
        messages=partial(_messages, row, orders, prefix),
        own_needles=lambda: needles,
        dealt_from=row,
    )


def _messages(row: Row, orders: Orders, prefix: str) -> list[Message]:
    """A row's conversation with its needles in their dealt order, and with the new prefix."""
    messages = _reordered(row.messages(), orders)
    if row.prefix in row.question:
        return with_question(messages, row.question, with_prefix(row.question, row.prefix, prefix))
    # In a user's own wording, an earlier instruction may give the prefix.
    return [
        Message(role, content if role == "assistant" else with_prefix(content, row.prefix, prefix))
        for role, content in messages
    ]


def _reordered(messages: Sequence[Message], orders: Orders) -> list[Message]:
    """The messages with each needle replaced by the text that is dealt to its place."""
    edits = _edits(messages, orders)
    result = []
    message_start = 0
    for role, content in messages:
        message_end = message_start + len(content)
        parts = []
        copied_to = 0
        while edits and edits[0].start < message_end:
            edit = edits.pop(0)
            at = edit.start - message_start
            parts += [content[copied_to:at], edit.text]
            copied_to = at + edit.length
        parts.append(content[copied_to:])
        result.append(Message(role, "".join(parts)))
        message_start = message_end
    return result


def _edits(messages: Sequence[Message], orders: Orders) -> list[_Edit]:
    """One edit for each needle that `orders` deals, in the conversation's order."""
    edits = []
    for turns in read_dialogue(messages).by_request():
        replies = tuple(turn.reply for turn in turns)
        for turn, text in zip(turns, orders.get(replies, ()), strict=False):
            edits.append(_Edit(start=turn.start, length=len(turn.reply), text=text))
    return sorted(edits)
