"""A question for each needle of a conversation, beside the one that was published."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.mrcr_data.dialogue import other_prefix, read_question, with_ordinal, with_prefix
from inspect_tasks.mrcr_data.rows import Data, Entry, Message, NeedleSet, Row, with_question

_FURTHER = "-q"
_CONVERSATIONS_KEPT = 4
"""How many of the conversations that were read last stay in memory, for their next questions."""

Read = Callable[[Row], list[Message]]


def with_every_needle(data: Data) -> Data:
    """The rows, with a conversation's further questions right after its published ones."""
    unreadable = [row.id for row in data.rows if not _can_be_asked_again(row)]
    if unreadable:
        raise InputError(
            "every_needle needs needles that can be found, and a question in a publisher's wording. "
            f"{len(unreadable):,} of the selected rows lack one: {listing(unreadable[:20])}."
        )
    read: Read = lru_cache(_CONVERSATIONS_KEPT)(_read)
    asked = {_what_is_asked(row) for row in data.rows}
    rows = []
    for _, group in groupby(data.rows, key=lambda row: row.conversation):
        published = list(group)
        rows += [replace(row, messages=partial(read, row)) for row in published]
        for row in published:
            for further in _other_questions(row, read):
                if _what_is_asked(further) not in asked:
                    asked.add(_what_is_asked(further))
                    rows.append(further)
    return replace(data, rows=rows)


def with_every_entry(entries: Sequence[Entry]) -> list[Entry]:
    """An entry for each needle, where no two entries share a conversation and their text is not at hand."""
    return [entry for entry in entries for _ in range(entry.needles)]


def is_published(id: str) -> bool:
    """Whether an id is that of a source's own row, and not of a further question."""
    return _FURTHER not in id


def _can_be_asked_again(row: Row) -> bool:
    texts, ordinal = row.own_needles()
    question = read_question(row.question)
    if question is None or question.ordinal != ordinal or not all(texts):
        return False
    names_its_prefix = with_prefix(row.question, row.prefix, "") != row.question
    return names_its_prefix and with_ordinal(row.question, len(texts)) is not None


def _what_is_asked(row: Row) -> object:
    """A value that is equal for two questions that differ only in their prefix."""
    question = read_question(row.question)
    return row.conversation, question and question._replace(prefix="")


def _other_questions(row: Row, read: Read) -> Iterator[Row]:
    """A row like this one for each of its other needles."""
    texts, own_ordinal = row.own_needles()
    for ordinal, needle in enumerate(texts, 1):
        if ordinal == own_ordinal:
            continue
        prefix = other_prefix(row.prefix, key=f"{row.conversation}/needle/{ordinal}")
        question = with_prefix(with_ordinal(row.question, ordinal) or "", row.prefix, prefix)
        yield replace(
            row,
            id=f"{row.id}{_FURTHER}{ordinal}",
            question=question,
            answer=prefix + needle,
            prefix=prefix,
            chars=row.chars + len(question) - len(row.question),
            messages=partial(_ending_with, question, row, read),
            own_needles=partial(_needles, row, ordinal),
        )


def _read(row: Row) -> list[Message]:
    return row.messages()


def _ending_with(question: str, row: Row, read: Read) -> list[Message]:
    return with_question(read(row), row.question, question)


def _needles(row: Row, ordinal: int) -> NeedleSet:
    return row.own_needles()._replace(ordinal=ordinal)
