"""What each of a resample's attempts votes for. docs/reference.md gives the rules."""

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from functools import cache

import numpy as np

from inspect_tasks.logs.retry_records import Attempt, History

_CLOSING_PUNCTUATION = ".,;:!?。"
_NUMBER = re.compile(r"[+-]?(\d{1,30}/0*[1-9]\d{0,30}|(\d{1,30}(\.\d{1,30})?|\.\d{1,30})(e[+-]?\d{1,2})?)")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}([, ]\d{3})+(?![\d,])")


def ballots_of(attempts: Sequence[Attempt]) -> np.ndarray:
    """A number for each attempt's answer, or -1 if it abstains. Whole responses vote only if none has one."""
    any_has_an_answer = any(attempt.has_answer for attempt in attempts)
    answers = [spelling(each.answer) if each.has_answer or not any_has_an_answer else "" for each in attempts]
    numbers = {answer: number for number, answer in enumerate(dict.fromkeys(["", *answers]), -1)}
    return np.array([numbers[answer] for answer in answers])


def why_only_right_ones_vote(histories: Sequence[History]) -> str | None:
    """Why the answers that these samples' scorer gave cannot be voted on; None if they can."""
    attempts = [attempt for history in histories for attempt in history.attempts if attempt.score is not None]
    worst = min((attempt.score or 0 for attempt in attempts), default=0)
    with_an_answer = {attempt.score for attempt in attempts if attempt.has_answer}
    wrong_ones_wrote = any(attempt.answer.strip() for attempt in attempts if attempt.score == worst)
    if with_an_answer and worst not in with_an_answer and wrong_ones_wrote:
        return (
            "The deciding scorer gave no answer for any wrong attempt, so only right ones would vote. Use a "
            "scorer that sets Score.answer for every attempt."
        )
    return None


# Each kind of vote needs it, and an answer can be a whole response.
@cache
def spelling(answer: str) -> str:
    """An answer without its letter case, its spaces, its closing punctuation and the form of a number."""
    text = " ".join(unicodedata.normalize("NFKC", answer).casefold().split())
    text = text.replace("\N{MINUS SIGN}", "-").rstrip(f"{_CLOSING_PUNCTUATION} ")
    text = _THOUSANDS.sub(lambda number: re.sub("[, ]", "", number[0]), text)
    text = re.sub(r"(?<=\d)\.0+(?![\d.])", "", text)
    # A space between digits stays, as 1 2 is not 12.
    text = re.sub(r"(?<!\d) | (?!\d)", "", text)
    return str(Fraction(text)) if _NUMBER.fullmatch(text) else text
