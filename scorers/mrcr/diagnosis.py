"""Why a response got its score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from inspect_tasks.data.rows import Format
from inspect_tasks.scorers.mrcr.grading import after_prefix, needle_of, starts_with_prefix
from inspect_tasks.scorers.mrcr.matching import copied_from

INPUT_CUT_SHARE = 0.75
_EXCERPT_CHARS = 40


class Outcome(StrEnum):
    """In order: a response gets the first that fits."""

    OVERFLOW = "overflow"
    EXACT = "exact"
    OUTPUT_CUT = "output_cut"
    BAD_PREFIX = "bad_prefix"
    INEXACT = "inexact"
    INPUT_CUT = "input_cut"
    WRONG_NTH = "wrong_nth"
    DISTRACTOR = "distractor"
    OTHER = "other"


class Diagnosis(NamedTuple):
    outcome: Outcome
    explanation: str
    returned: int | None = None
    """The needle that the response copies, from 1."""


@dataclass(frozen=True)
class Case:
    format: Format
    response: str
    answer: str
    prefix: str
    needles: Sequence[str]
    ordinal: int | None
    hit_output_limit: bool = False
    tokens_sent: float | None = None
    tokens_seen: int | None = None


def diagnose(case: Case, find_distractor: Callable[[str], str | None]) -> Diagnosis:
    """The outcome of a response that the server did give.

    Args:
        case: The response and what it is judged against.
        find_distractor: Gives the request of the other reply that a text copies, if any. It reads the
            whole conversation, so it is called only when nothing else explains the response.
    """
    needle = needle_of(case.answer, case.prefix)
    has_prefix = starts_with_prefix(case.format, case.response, case.prefix)
    if has_prefix and needle_of(case.response, case.prefix) == needle:
        return Diagnosis(Outcome.EXACT, _exact(case), case.ordinal)

    copy = after_prefix(case.response, case.prefix) or needle_of(case.response, case.prefix)
    # The answer stands first, so that it wins over a needle with the same text.
    match = copied_from(copy, [needle, *case.needles])
    returned = case.ordinal if match == 0 else match
    if case.hit_output_limit and needle not in case.response:
        said = f"The output limit ended the response after {len(case.response):,} characters."
        return Diagnosis(Outcome.OUTPUT_CUT, f"{said} The answer has {len(case.answer):,}.", returned)
    if match == 0 and not has_prefix:
        said = f"The right needle, but the response starts {_excerpt(case.response)}, not {case.prefix!r}."
        return Diagnosis(Outcome.BAD_PREFIX, said, returned)
    if match == 0:
        said = _first_difference(needle_of(case.response, case.prefix), needle)
        return Diagnosis(Outcome.INEXACT, f"The right needle, with changes. {said}", returned)

    miss = _miss(case, copy, match, find_distractor)
    if case.tokens_seen and case.tokens_sent and case.tokens_seen < INPUT_CUT_SHARE * case.tokens_sent:
        said = f"The server counted {case.tokens_seen:,} prompt tokens of about {case.tokens_sent:,.0f} sent."
        return Diagnosis(Outcome.INPUT_CUT, f"{said} {miss.explanation}", returned)
    return miss


def _miss(case: Case, copy: str, match: int | None, find: Callable[[str], str | None]) -> Diagnosis:
    if match is not None:
        said = f"Returned needle {match} of {len(case.needles)}; asked for {case.ordinal}."
        if match == case.ordinal:
            return Diagnosis(Outcome.OTHER, f"{said} The row's stored answer is a different text.", match)
        return Diagnosis(Outcome.WRONG_NTH, said, match)
    if not copy:
        return Diagnosis(Outcome.OTHER, "The response is empty, or only the prefix.")
    if (request := find(copy)) is not None:
        return Diagnosis(Outcome.DISTRACTOR, f'Returned the reply to another request: "{request}".')
    return Diagnosis(Outcome.OTHER, f"Copies no reply in the conversation. It reads {_excerpt(copy)}.")


def _exact(case: Case) -> str:
    if case.response == case.answer or case.format == "deepmind":
        return "The prefix, then the right needle."
    return "The prefix, then the right needle, apart from whitespace around it, which the ratio counts."


def _first_difference(copy: str, needle: str) -> str:
    differing = (index for index, (a, b) in enumerate(zip(copy, needle, strict=False)) if a != b)
    at = next(differing, min(len(copy), len(needle)))
    return (
        f"It first differs after {at:,} of {len(needle):,} characters: "
        f"{_excerpt(copy[at:])} where the needle has {_excerpt(needle[at:])}."
    )


def _excerpt(text: str) -> str:
    return repr(text[:_EXCERPT_CHARS]) + "…" * (len(text) > _EXCERPT_CHARS) if text else "nothing"
