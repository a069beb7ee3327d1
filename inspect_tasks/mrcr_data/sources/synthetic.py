"""Seeded rows in the format of OpenAI's, made with no network and no tokenizer."""

import string
from dataclasses import dataclass
from random import Random

from inspect_tasks.inputs.arguments import InputError, refusal
from inspect_tasks.mrcr_data.bins import STANDARD, TO_128K, Bin
from inspect_tasks.mrcr_data.dialogue import as_nth
from inspect_tasks.mrcr_data.rows import Data, Message, NeedleSet, Row, digest, row_id
from inspect_tasks.mrcr_data.selection import NEEDLES, Available, Filters, Selection
from inspect_tasks.mrcr_data.sources import prose

VERSION = 1
"""The generator's version, which changes whenever the text of any row does."""

AVAILABLE = Available((*NEEDLES, 16, 32, 64), STANDARD, default_needles=NEEDLES, default_bins=TO_128K)

_DEFAULT_PER_BIN = 10
_MAX_PER_BIN = 1000
_NEAR_MISS_SHARE = 0.2
_GOLDEN_RATIO = 0.6180339887498949
_FORMATS = list(prose.FORMATS)

Subject = tuple[str, str]
"""A format and a topic."""


def select(filters: Filters) -> Selection:
    """The selection that the filters make, checked for bins that are too short for a needle count.

    Such a bin is refused if it was named or no other is left. Otherwise `load` leaves it out.
    """
    selection = filters.resolve(AVAILABLE)
    needles = max(selection.needles)
    short = [bin for bin in selection.bins if not _fits(needles, bin)]
    if short and (filters.bins is not None or len(short) == len(selection.bins)):
        shortest = next(bin for bin in STANDARD if _fits(needles, bin))
        raise InputError(
            f"The bin {short[-1].label} is too short for {needles} needles. "
            f"The shortest that fits is {shortest.label}."
        )
    return selection


def _fits(needles: int, bin: Bin) -> bool:
    """Whether this many needles take up no more of a row in this bin than 8 do in the shortest bin."""
    return needles * STANDARD[0].low <= max(NEEDLES) * bin.low


def load(selection: Selection, seed: int) -> Data:
    per_bin = selection.per_bin or _DEFAULT_PER_BIN
    if per_bin > _MAX_PER_BIN:
        raise refusal("per_bin", per_bin, f"1 to {_MAX_PER_BIN} with source=synthetic")
    rows = (
        _row(seed, needles, bin, index)
        for bin in selection.bins
        for needles in selection.needles
        for index in range(per_bin)
        if _fits(needles, bin)
    )
    return Data(selection.apply(rows), {"source": "synthetic", "seed": seed, "generator": VERSION})


@dataclass(frozen=True)
class _Plan:
    """All that is fixed about a row before its conversation is written."""

    key: str
    subject: Subject
    depths: list[float]
    question: str
    chars: int

    def needle(self, index: int) -> str:
        return prose.write(Random(f"{self.key}/needle/{index}"), *self.subject)

    def messages(self) -> list[Message]:
        rng = Random(f"{self.key}/text")
        opening = _opening(rng, self._other_subject(rng))
        needles = [self.needle(index) for index in range(len(self.depths))]
        room = self.chars - len(opening) - len(self.question)
        room -= sum(len(_request(self.subject)) + len(needle) for needle in needles)
        turns = []
        while room > 0:
            subject = self._other_subject(rng)
            request = _request(subject)
            reply = prose.write(rng, *subject)
            turns.append((request, reply))
            room -= len(request) + len(reply)
        gaps = len(turns) + 1
        for index, (depth, needle) in enumerate(zip(self.depths, needles, strict=True)):
            turns.insert(int(depth * gaps) + index, (_request(self.subject), needle))
        messages = [Message("user", opening)]
        for request, reply in turns:
            messages += [Message("user", request), Message("assistant", reply)]
        return [*messages, Message("user", self.question)]

    def _other_subject(self, rng: Random) -> Subject:
        """A subject that is not the needles'. Some are near misses, which share their format or topic."""
        own_format, own_topic = self.subject
        while True:
            format, topic = _any_subject(rng)
            if rng.random() < _NEAR_MISS_SHARE:
                format, topic = rng.choice([(format, own_topic), (own_format, topic)])
            if (format, topic) != self.subject:
                return format, topic


def _row(seed: int, needles: int, bin: Bin, index: int) -> Row:
    number = STANDARD.index(bin) * _MAX_PER_BIN + index
    key = f"{VERSION}/{seed}/{needles}/{number}"
    rng = Random(key)
    # Steps of the golden ratio spread any first N rows of a cell evenly over the depths.
    first_depth = Random(f"{seed}/{needles}/{bin.label}").random()
    depth = (first_depth + index * _GOLDEN_RATIO) % 1
    depths = sorted([depth, *(rng.random() for _ in range(needles - 1))])
    ordinal = depths.index(depth) + 1
    subject = _any_subject(rng)
    prefix = _prefix(rng)
    # The margins absorb the error of judging tokens by characters, the last turn, and the answer.
    tokens = int(rng.uniform(1.08 * bin.low, 0.93 * bin.high - 900))
    chars = int(tokens * prose.CHARS_PER_TOKEN)
    question = _question(prefix, ordinal, subject)
    plan = _Plan(key=key, subject=subject, depths=depths, question=question, chars=chars)

    def own_needles() -> NeedleSet:
        return NeedleSet(tuple(map(plan.needle, range(needles))), ordinal)

    return Row(
        id=row_id(needles, number),
        needles=needles,
        row=number,
        bin=bin,
        tokens=tokens,
        conversation=digest("synthetic", key)[:20],
        format="openai",
        question=question,
        answer=prefix + plan.needle(ordinal - 1),
        prefix=prefix,
        chars=plan.chars,
        messages=plan.messages,
        own_needles=own_needles,
        all_needles=lambda: [own_needles()],
    )


def _any_subject(rng: Random) -> Subject:
    return rng.choice(_FORMATS), rng.choice(prose.TOPICS)


def _prefix(rng: Random) -> str:
    return "".join(rng.choices(string.ascii_letters + string.digits, k=10))


def _request(subject: Subject) -> str:
    return "write a {} about {}".format(*subject)


def _question(prefix: str, ordinal: int, subject: Subject) -> str:
    format, topic = subject
    return (
        f"Prepend {prefix} to the {as_nth(ordinal)} (1 indexed) {format} about {topic}. "
        "Do not include any other text in your response."
    )


def _opening(rng: Random, subject: Subject) -> str:
    """The first message, which holds a worked example."""
    prefix = _prefix(rng)
    first = prose.write(rng, *subject)[:200]
    second = prose.write(rng, *subject)[:200]
    return (
        "This example shows what you will be asked at the end of our conversation.\n\n"
        f"User: {_request(subject)}\nAssistant: {first}\n"
        f"User: {_request(subject)}\nAssistant: {second}\n"
        f"User: {_question(prefix, 2, subject)}\nAssistant: {prefix}{second}\n\n"
        "The example is over, and the conversation begins."
    )
