"""Deals a conversation's needles afresh among their places, so that a published answer is wrong.

Everything is drawn from hashes, so that a deal is the same on any machine and in any version of Python.
"""

import re
import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.data.dialogue import read_dialogue
from inspect_tasks.data.rows import Data, Message, Needles, Row, digest

_ALPHABET = string.ascii_letters + string.digits
_MAX_DRAWS = 2000

Texts = tuple[str, ...]
Orders = dict[Texts, Texts]
"""Each set of needles in a conversation, and the same texts as they are dealt."""


def dealt(data: Data, deal: int) -> Data:
    orders: dict[str, Orders] = {}
    rows, refused = [], []
    for row in data.rows:
        key, own = f"{deal}/{row.conversation}", row.own_needles()
        # Rows of another file may share the conversation too, and ask for other needles in it.
        if own.texts not in orders.setdefault(key, {}):
            orders[key] |= _orders(key, row.all_needles())
        if own.texts in orders[key]:
            rows.append(_dealt_row(row, own, orders[key], key))
        else:
            refused.append(row.id)
    if refused:
        raise InputError(
            f"deal needs needles that can be found and that differ. {len(refused):,} of the selected rows "
            f"have none such: {listing(refused[:20])}."
        )
    return Data(rows, data.origin | {"deal": deal})


def _orders(key: str, asked: Sequence[Needles]) -> Orders:
    """For each set of needles, a random order in which every place that a row asks for has another text."""
    places = defaultdict(set)
    for texts, ordinal in asked:
        # An empty needle has no place of its own to be put back into.
        if ordinal and all(texts):
            places[texts].add(ordinal - 1)
    orders = {}
    for texts, wanted in places.items():
        draws = (_shuffled(texts, f"{key}/{digest(*texts)}/{draw}") for draw in range(_MAX_DRAWS))
        moved = (order for order in draws if all(order[at].strip() != texts[at].strip() for at in wanted))
        if len({text.strip() for text in texts}) > 1 and (order := next(moved, None)):
            orders[texts] = order
    return orders


def _shuffled(texts: Texts, key: str) -> Texts:
    return tuple(texts[at] for at in sorted(range(len(texts)), key=lambda at: digest(key, str(at))))


def _dealt_row(row: Row, own: Needles, orders: Orders, key: str) -> Row:
    drawn = (_prefix(f"{key}/{row.prefix}/{draw}", len(row.prefix)) for draw in count())
    prefix = next(prefix for prefix in drawn if prefix != row.prefix)
    needles = own._replace(texts=orders[own.texts])
    return replace(
        row,
        conversation=digest(key)[: len(row.conversation)],
        question=_with_prefix(row.question, row.prefix, prefix),
        answer=prefix + needles.texts[(own.ordinal or 0) - 1],
        prefix=prefix,
        messages=partial(_messages, row, orders, prefix),
        own_needles=lambda: needles,
        dealt_from=row,
    )


def _prefix(key: str, length: int) -> str:
    return "".join(_ALPHABET[int(digest(key, str(at)), 16) % len(_ALPHABET)] for at in range(length))


def _with_prefix(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", new, text)


def _messages(row: Row, orders: Orders, prefix: str) -> list[Message]:
    messages = row.messages()
    edits = [
        (turn.start, len(turn.reply), text)
        for turns in read_dialogue(messages).by_request()
        for turn, text in zip(turns, orders.get(tuple(turn.reply for turn in turns), ()), strict=False)
    ]
    edits.sort()
    result, start = [], 0
    for role, content in messages:
        end, parts, done = start + len(content), [], 0
        while edits and edits[0][0] < end:
            at, length, text = edits.pop(0)
            parts += [content[done : at - start], text]
            done = at - start + length
        result.append(Message(role, "".join([*parts, content[done:]])))
        start = end
    role, last = result[-1]
    if row.prefix in row.question:
        question = _with_prefix(row.question, row.prefix, prefix)
        return [*result[:-1], Message(role, last.removesuffix(row.question) + question)]
    # In a user's own wording, an earlier instruction may give the prefix.
    return [
        m if m.role == "assistant" else Message(m.role, _with_prefix(m.content, row.prefix, prefix))
        for m in result
    ]
