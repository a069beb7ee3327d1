"""The majority vote among a resample's attempts. docs/reference.md gives the rules."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cache

from inspect_tasks.logs.retry_records import Attempt, History

_CLOSING_PUNCTUATION = ".,;:!?。"
_NUMBER = re.compile(r"[+-]?(\d{1,30}/0*[1-9]\d{0,30}|(\d{1,30}(\.\d{1,30})?|\.\d{1,30})(e[+-]?\d{1,2})?)")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}([, ]\d{3})+(?![\d,])")
_MOST_VOTES_IN_DOUBT = 0.1
_RIGHT = "\0right"


def is_solved_by_vote(history: History, by: int) -> bool:
    """Whether the commonest answer of this many attempts is accepted. A tie goes to the earliest."""
    graded = _graded(history, by)
    return _winner_is_accepted(history, graded, _ballots(graded))


def is_vote_in_doubt(history: History, by: int) -> bool:
    """Whether the vote would end otherwise if right answers in different words counted as one answer."""
    graded = _graded(history, by)
    ballots = _ballots(graded)
    joined = [
        _RIGHT if history.accepts(attempt.score) else ballot
        for attempt, ballot in zip(graded, ballots, strict=True)
    ]
    return _winner_is_accepted(history, graded, joined) != _winner_is_accepted(history, graded, ballots)


def why_no_majority(histories: Sequence[History]) -> str | None:
    """Why a vote among these samples' attempts would mislead; None if it would not."""
    graded = [history for history in histories if history.attempts[0].score is not None]
    attempts = [attempt for history in graded for attempt in _graded(history, history.max_attempts)]
    worst = min((attempt.score or 0 for attempt in attempts), default=0)
    with_an_answer = {attempt.score for attempt in attempts if attempt.has_answer}
    wrong_ones_wrote = any(attempt.answer.strip() for attempt in attempts if attempt.score == worst)
    if with_an_answer and worst not in with_an_answer and wrong_ones_wrote:
        return (
            "The deciding scorer gave no answer for any wrong attempt, so only right ones would vote. Use a "
            "scorer that sets Score.answer for every attempt."
        )
    in_doubt = sum(
        any(is_vote_in_doubt(history, by) for by in range(1, history.max_attempts + 1)) for history in graded
    )
    if in_doubt > _MOST_VOTES_IN_DOUBT * len(graded):
        return (
            f"In {in_doubt:,} of {len(graded):,} samples the right answers are worded differently and split "
            "the vote. Use a scorer whose Score.answer holds just the answer, such as pattern() or choice()."
        )
    return None


# Each vote after each number of attempts needs it, and an answer can be a whole response.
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


def _graded(history: History, by: int) -> list[Attempt]:
    return [attempt for attempt in history.attempts[:by] if attempt.score is not None]


def _ballots(attempts: Sequence[Attempt]) -> list[str]:
    """What each attempt votes for; empty if it abstains. Whole responses vote only if none has an answer."""
    any_has_an_answer = any(attempt.has_answer for attempt in attempts)
    return [spelling(each.answer) if each.has_answer or not any_has_an_answer else "" for each in attempts]


def _winner_is_accepted(history: History, attempts: Sequence[Attempt], ballots: Sequence[str]) -> bool:
    votes = Counter(filter(None, ballots))
    if not votes:
        return False
    # Among equal counts, the first that was counted comes first.
    ((winner, _),) = votes.most_common(1)
    return history.accepts(attempts[ballots.index(winner)].score)
