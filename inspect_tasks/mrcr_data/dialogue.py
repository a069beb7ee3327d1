"""Reads the turns, the question and the needles of a conversation, and rewords the question."""

import re
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, pairwise
from typing import NamedTuple

from inspect_tasks.mrcr_data.rows import MessageTuple, digest

_ALPHABET = string.ascii_letters + string.digits

_QUESTION = re.compile(r"Prepend (\S+) to the (\w+)(?: \(1 indexed\))? (.+?)\. Do not include")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_END_OF_EXAMPLES = "======== EXAMPLE 3 ========"
_INLINE_REQUEST = re.compile(r"User: (Write an? [^\n]+)\n\nAssistant: ")


class Turn(NamedTuple):
    request: str
    reply: str
    start: int
    """The number of characters before the reply."""


class Question(NamedTuple):
    prefix: str
    ordinal: int
    subject: str


@dataclass(frozen=True)
class Dialogue:
    turns: list[Turn]
    question: Question | None
    """None where the wording is neither release's."""
    chars: int

    def needles(self, answer: str = "") -> list[Turn]:
        """The turns that share the wanted request: the question's, else that of the reply `answer`."""
        answer = answer.strip()
        asked = [self.question.subject] if self.question else []
        answered = (_subject(turn.request) for turn in self.turns if turn.reply.strip() == answer)
        for subject in chain(asked, answered):
            found = [turn for turn in self.turns if _subject(turn.request) == subject]
            if found:
                return found
        return []

    def by_request(self) -> list[list[Turn]]:
        """The turns in groups that ask for the same piece of writing."""
        groups = defaultdict(list)
        for turn in self.turns:
            groups[_subject(turn.request)].append(turn)
        return list(groups.values())

    def ordinal(self, needles: Sequence[Turn], answer: str) -> int | None:
        """Which needle is wanted, from 1."""
        if self.question and 1 <= self.question.ordinal <= len(needles):
            return self.question.ordinal
        for ordinal, turn in enumerate(needles, 1):
            if turn.reply.strip() == answer.strip():
                return ordinal
        return None


def read_dialogue(messages: Sequence[MessageTuple]) -> Dialogue:
    """Parse a conversation that ends with its question."""
    turns = list(_message_turns(messages)) or list(_inline_turns(messages))
    _, last = messages[-1]
    return Dialogue(turns=turns, question=read_question(last), chars=_chars(messages))


def read_question(text: str) -> Question | None:
    """The last question in a text: worked examples before it hold questions too."""
    match = _last_question(text)
    if match is None:
        return None
    prefix, ordinal, subject = match.groups()
    number = _ORDINALS.index(ordinal) + 1 if ordinal in _ORDINALS else int(re.split(r"\D", ordinal)[0])
    return Question(prefix, number, _subject(subject))


def group_of(conversation: str, question: str) -> str:
    """A name for the needles that a question asks among. Every interval is over such groups."""
    asked = read_question(question)
    return digest(conversation, asked.subject if asked else "")[:12]


def with_ordinal(text: str, ordinal: int) -> str | None:
    """A text whose last question asks for another needle, in the same style; None if that cannot be said."""
    match = _last_question(text)
    if match is None:
        return None
    if match[2].isdigit():
        written = str(ordinal)
    elif match[2] not in _ORDINALS:
        written = as_nth(ordinal)
    elif ordinal <= len(_ORDINALS):
        written = _ORDINALS[ordinal - 1]
    else:
        return None
    return text[: match.start(2)] + written + text[match.end(2) :]


def as_nth(ordinal: int) -> str:
    """Such as `2nd` or `13th`."""
    last_word = ordinal % 100 if ordinal % 100 < 20 else ordinal % 10
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(last_word, "th")
    return f"{ordinal}{suffix}"


def _last_question(text: str) -> re.Match[str] | None:
    end = len(text)
    while (end := text.rfind("Prepend ", 0, end)) >= 0:
        match = _QUESTION.match(text, end)
        if match and (match[2] in _ORDINALS or match[2][0].isdecimal()):
            return match
    return None


def inline_question(text: str) -> str:
    """The end of one of DeepMind's prompts, from the start of its question."""
    start = text.rfind("User: Prepend ")
    return text[start:] if start >= 0 else ""


def _chars(messages: Sequence[MessageTuple]) -> int:
    return sum(len(text) for _, text in messages)


def _subject(request: str) -> str:
    """What a request or a question asks for, in a form that is the same for both."""
    # DeepMind's requests say "in formal style" and its questions "in a formal style".
    text = request.strip().lower().removeprefix("write a ").removeprefix("write an ").removesuffix(".")
    return text.replace(" in a ", " in ").replace(" in an ", " in ")


def _message_turns(messages: Sequence[MessageTuple]) -> Iterator[Turn]:
    """The turns of a conversation in OpenAI's format, where each request and reply is a message."""
    start = 0
    first = True
    for (asker, request), (role, reply) in pairwise(messages):
        start += len(request)
        if role == "assistant" and asker == "user":
            yield Turn(_first_request(request) if first else request, reply, start)
            first = False


def _first_request(text: str) -> str:
    """The request in the first turn's message, without any worked examples.

    Under `join_user_turns`, and for some providers, the examples stand before it in the same message.
    """
    last_line = text.rpartition("\n")[2]
    return last_line if last_line.startswith("write a ") else text


def _inline_turns(messages: Sequence[MessageTuple]) -> Iterator[Turn]:
    """The turns of a conversation in DeepMind's format, where the last message holds them all."""
    _, text = messages[-1]
    chars_before = _chars(messages[:-1])
    start = max(text.rfind(_END_OF_EXAMPLES), 0)
    end = len(text) - len(inline_question(text))
    requests = list(_INLINE_REQUEST.finditer(text, start, end))
    for next_index, request in enumerate(requests, 1):
        reply_end = requests[next_index].start() if next_index < len(requests) else end
        reply = text[request.end() : reply_end].removesuffix("\n\n")
        yield Turn(request[1], reply, chars_before + request.end())


def find_needles(dialogue: Dialogue, answer: str, prefix: str) -> tuple[list[Turn], int | None]:
    """A row's needles, and which of them is wanted, from 1."""
    needle = answer.lstrip().removeprefix(prefix)
    found = dialogue.needles(needle)
    return found, dialogue.ordinal(found, needle)


def other_prefix(prefix: str, key: str) -> str:
    """Another prefix of the same length, which `key` fixes on any machine and in any Python."""
    drawn = (_draw(f"{key}/{prefix}/{draw}", len(prefix)) for draw in count())
    return next(each for each in drawn if each != prefix)


def with_prefix(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", new, text)


def _draw(key: str, length: int) -> str:
    draws = (int(digest(key, str(at)), 16) for at in range(length))
    return "".join(_ALPHABET[draw % len(_ALPHABET)] for draw in draws)
