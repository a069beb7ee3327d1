"""Why a response got its score."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from inspect_tasks.model_calls.tokens import is_far_below
from inspect_tasks.mrcr_data.rows import Format
from inspect_tasks.scorers.mrcr.advice import MrcrWarning
from inspect_tasks.scorers.mrcr.alterations import alterations, shared_length
from inspect_tasks.scorers.mrcr.copies import copied_from
from inspect_tasks.scorers.mrcr.grading import after_prefix, graded_text, needle_of

_EXCERPT_CHARS = 40
_LOOP_CHARS = 10_000
_FEWEST_REPEATS = 8
_WITHOUT_THE_PREFIX = "It does not start with the prefix, so it gets no partial credit."
# Most templates write their tokens between <| and |>. DeepSeek's bars are the wide ones.
_CONTROL_TOKEN = re.compile(
    r"[<\[][|\uff5c][\w\u2581]{1,40}[|\uff5c][>\]]|<(turn|channel)\|>|<(end|start)_of_turn>|<eos>|</s>|\[/INST\]"
    r"|</(\w{1,10}:)?think>|\[/THINK\]|\u25c1/think\u25b7|\[e~\["
)

Ending = Literal["own", "limit", "window", "limit or window"]
"""What ended a response: the model, the output limit, or a full context window."""

_TRUNCATIONS: dict[Ending, tuple[str, tuple[MrcrWarning, ...]]] = {
    "limit": ("The output limit", ("output_cut",)),
    "window": ("The full context window", ("window_full",)),
    "limit or window": (
        "The server's own output limit, or a full context window,",
        ("output_cut", "window_full"),
    ),
}


class Outcome(StrEnum):
    """What became of a row. It gets the first of these that fits."""

    OVERFLOW = "overflow"
    BLOCKED = "blocked"
    EXACT = "exact"
    OUTPUT_CUT = "output_cut"
    BAD_PREFIX = "bad_prefix"
    INEXACT = "inexact"
    INPUT_CUT = "input_cut"
    WRONG_NTH = "wrong_nth"
    DISTRACTOR = "distractor"
    OTHER = "other"


_MISSES = (Outcome.WRONG_NTH, Outcome.DISTRACTOR, Outcome.OTHER)


class Diagnosis(NamedTuple):
    outcome: Outcome
    explanation: str
    returned: int | None = None
    """The needle that the response copies, from 1."""
    warnings: tuple[MrcrWarning, ...] = ()
    """Faults of the set-up that the response shows."""
    control_token: str | None = None


class WrongNeedle(NamedTuple):
    """How a wrong needle in a row with reshuffled needles relates to the row's published answer."""

    is_published: bool
    chance: float
    """The chance that a wrong needle picked at random is the published one."""


@dataclass(frozen=True)
class Case:
    """A response, and what it is judged against."""

    format: Format
    response: str
    answer: str
    prefix: str
    needles: Sequence[str]
    ordinal: int | None
    ending: Ending = "own"
    tokens_sent: float | None = None
    tokens_seen: int | None = None
    window: int | None = None
    """The server's window, where it is known."""
    evidence_of_truncation: str | None = None
    tokens_written: int = 0
    reasoning: str = ""
    published: str | None = None


def diagnose(case: Case, find_distractor: Callable[[str], str | None]) -> Diagnosis:
    """The outcome of a response that the server did give.

    Args:
        case: The response and what it is judged against.
        find_distractor: Gives the request of another reply that a text is more like than any needle. It
            reads the whole conversation, so it is not called for a needle copied word for word.
    """
    found = _by_text(case, find_distractor)
    if (
        found.outcome in _MISSES
        and case.response
        and graded_text(case.format, case.response, case.prefix) is None
    ):
        found = found._replace(explanation=f"{found.explanation} {_WITHOUT_THE_PREFIX}")
    wrong = as_published(case.needles, case.ordinal, found.returned, case.published)
    if wrong and wrong.is_published:
        found = found._replace(explanation=f"{found.explanation} That is the published answer to this row.")
    if token := _control_token(case):
        found = _with_warning(found, "control_token", f"The response holds the control token {token}.")
        found = found._replace(control_token=token)
    if case.window and (case.tokens_seen or 0) + case.tokens_written > case.window:
        said = f"The prompt and the response together exceed the context window of {case.window:,} tokens."
        found = _with_warning(found, "window_full", said)
    if evidence := _prompt_truncation(case):
        found = _with_warning(found, "input_cut", evidence)
        if found.outcome in _MISSES:
            found = found._replace(outcome=Outcome.INPUT_CUT)
    return found


def _control_token(case: Case) -> str | None:
    """The first token of a chat template that the grader would read, unless a needle holds that text too."""
    # DeepMind's grader ignores whatever stands before the prefix.
    read = case.response if case.format == "openai" else graded_text(case.format, case.response, case.prefix)
    tokens = dict.fromkeys(found[0] for found in _CONTROL_TOKEN.finditer(read or ""))
    copied = "\n".join([case.answer, *case.needles]) if tokens else ""
    return next((token for token in tokens if token not in copied), None)


def _prompt_truncation(case: Case) -> str | None:
    """A sentence with the evidence that the server truncated the prompt; None if there is none."""
    seen = case.tokens_seen or 0
    sent = case.tokens_sent or 0
    if is_far_below(seen, sent):
        return f"The server counted {seen:,} prompt tokens of about {sent:,.0f} sent."
    return case.evidence_of_truncation


def _with_warning(found: Diagnosis, kind: MrcrWarning, said: str) -> Diagnosis:
    warnings = found.warnings if kind in found.warnings else (*found.warnings, kind)
    return found._replace(explanation=f"{said} {found.explanation}", warnings=warnings)


def as_published(
    needles: Sequence[str], ordinal: int | None, returned: int | None, published: str | None
) -> WrongNeedle | None:
    """Compare a wrong needle with the published answer. None unless the row is dealt and the needle wrong."""
    if not (published and ordinal and returned) or needles[returned - 1] == needles[ordinal - 1]:
        return None
    wrong = [needle for needle in needles if needle != needles[ordinal - 1]]
    return WrongNeedle(
        is_published=needles[returned - 1] == published, chance=wrong.count(published) / len(wrong)
    )


def _by_text(case: Case, find_distractor: Callable[[str], str | None]) -> Diagnosis:
    """The diagnosis as far as the response's text and its ending tell it."""
    needle = needle_of(case.answer, case.prefix)
    graded = graded_text(case.format, case.response, case.prefix)
    if graded is not None and graded.strip() == needle:
        return Diagnosis(Outcome.EXACT, _exact(case), case.ordinal)

    copy = after_prefix(case.response, case.prefix) or needle_of(case.response, case.prefix)
    # The answer stands first, so that it wins over a needle with the same text.
    needles = [needle, *(text.strip() for text in case.needles)]
    match = copied_from(copy, needles)
    returned = case.ordinal if match == 0 else match
    if case.ending != "own" and needle not in case.response:
        cause, warnings = _TRUNCATIONS[case.ending]
        if looped := _repeated_text(case.response or case.reasoning):
            # More room would not have helped, so the set-up is not at fault.
            said = f"The model repeated {_excerpt(looped)} until {cause[0].lower()}{cause[1:]} stopped it."
            return Diagnosis(Outcome.OUTPUT_CUT, said, returned)
        said = f"{cause} ended the response after {len(case.response):,} characters."
        return Diagnosis(
            Outcome.OUTPUT_CUT, f"{said} The answer has {len(case.answer):,}.", returned, warnings
        )
    request = find_distractor(copy) if copy and copy not in needles else None
    if request is not None:
        return Diagnosis(Outcome.DISTRACTOR, f'Returned the reply to another request: "{request}".')
    if match is None:
        return _no_copy(case, copy, needles)
    if match == 0 and graded is None:
        said = f"The right needle, but the response starts {_excerpt(case.response)}, not {case.prefix!r}."
        # A prefix that the model left out or miscopied is no fault of the server's parser.
        return Diagnosis(
            Outcome.BAD_PREFIX, said, returned, ("bad_prefix",) if case.prefix in case.response else ()
        )
    if match == 0:
        given = (graded or "").strip()
        said = f"The right needle, with {alterations(given, needle)}. {_first_difference(given, needle)}"
        return Diagnosis(Outcome.INEXACT, said, returned)
    said = f"Returned needle {match} of {len(case.needles)}; asked for {case.ordinal}."
    if match == case.ordinal:
        return Diagnosis(Outcome.OTHER, f"{said} The row's stored answer is a different text.", match)
    return Diagnosis(Outcome.WRONG_NTH, said, match)


def _repeated_text(text: str) -> str | None:
    """The text that fills the whole end of an output, over and over; None if the output is no such loop."""
    end = text[len(text) // 2 :][-_LOOP_CHARS:]
    lengths = range(1, len(end) // _FEWEST_REPEATS + 1)
    return next((end[:length] for length in lengths if end[length:] == end[:-length]), None)


def _no_copy(case: Case, copy: str, needles: Sequence[str]) -> Diagnosis:
    in_reasoning = case.prefix in case.reasoning and case.prefix not in case.response
    if in_reasoning and copied_from(after_prefix(case.reasoning, case.prefix), needles) is not None:
        said = f"The answer came in the reasoning field. The response is {_excerpt(copy)}."
        return Diagnosis(Outcome.OTHER, said, warnings=("in_reasoning",))
    if not copy:
        return Diagnosis(Outcome.OTHER, "The response is empty, or only the prefix.")
    return Diagnosis(
        Outcome.OTHER, f"No close copy of any of the assistant's replies. It reads {_excerpt(copy)}."
    )


def _exact(case: Case) -> str:
    if case.response == case.answer or case.format == "deepmind":
        return "The prefix, then the right needle."
    return "The prefix, then the right needle, apart from whitespace around it, which the ratio counts."


def _first_difference(copy: str, needle: str) -> str:
    at = shared_length(copy, needle)
    return (
        f"It first differs after {at:,} of {len(needle):,} characters: "
        f"{_excerpt(copy[at:])} where the needle has {_excerpt(needle[at:])}."
    )


def _excerpt(text: str) -> str:
    if not text:
        return "nothing"
    ellipsis = "…" if len(text) > _EXCERPT_CHARS else ""
    return f"{text[:_EXCERPT_CHARS]!r}{ellipsis}"
