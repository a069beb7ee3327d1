"""The two official graders, as pure functions.

Both are `difflib.SequenceMatcher.ratio()` with its defaults. They differ in where the prefix may stand,
in what they strip and in the order of its arguments, and each detail moves a score.
"""

from difflib import SequenceMatcher

from inspect_tasks.mrcr_data.rows import Format

Compared = tuple[str, str]
"""`SequenceMatcher`'s `a` and `b`."""

DEEPMIND_GRADER = "deepmind, after the last prefix"
"""The name that a score records of its grader."""


def openai_ratio(response: str, answer: str, prefix: str) -> float:
    """The official score of a response to one of OpenAI's rows, from 0 to 1.

    Args:
        response: What the model wrote, unstripped.
        answer: The row's answer, which starts with the prefix.
        prefix: The row's `random_string_to_prepend`.
    """
    return similarity(official_pair("openai", response, answer, prefix))


def deepmind_ratio(response: str, answer: str, prefix: str) -> float:
    """The official score of a response to one of DeepMind's rows, from 0 to 1.

    Args:
        response: What the model wrote.
        answer: The row's answer, which starts with the prefix.
        prefix: The first 12 characters of the answer.
    """
    return similarity(official_pair("deepmind", response, answer, prefix))


def official_pair(format: Format, response: str, answer: str, prefix: str) -> Compared | None:
    """The texts that a release's grader compares, or None where it gives 0 outright."""
    graded = graded_text(format, response, prefix)
    if graded is None:
        return None
    if format == "openai":
        return graded, answer.removeprefix(prefix)
    return needle_of(answer, prefix), graded


def lenient_pair(format: Format, response: str, answer: str, prefix: str) -> Compared | None:
    """The text after the prefix's last occurrence and the needle, stripped; None if there is no prefix."""
    if prefix not in response:
        return None
    copy = after_prefix(response, prefix)
    needle = needle_of(answer, prefix)
    return (copy, needle) if format == "openai" else (needle, copy)


def similarity(pair: Compared | None) -> float:
    """The ratio of two texts, or 0 where there is nothing to compare."""
    if pair is None:
        return 0.0
    a, b = pair
    return 1.0 if a == b else SequenceMatcher(None, a, b).ratio()


def graded_text(format: Format, response: str, prefix: str) -> str | None:
    """The part of a response that is graded; None if the prefix is not where it must be.

    OpenAI needs the prefix at the very start. DeepMind takes what follows its last occurrence.
    """
    if format == "openai":
        return response.removeprefix(prefix) if response.startswith(prefix) else None
    return after_prefix(response, prefix) if prefix in response else None


def needle_of(text: str, prefix: str) -> str:
    """A text without its prefix and the whitespace around it."""
    return text.strip().removeprefix(prefix).strip()


def after_prefix(response: str, prefix: str) -> str:
    """The text after the last occurrence of the prefix, or all of it where there is none."""
    return response.rpartition(prefix)[2].strip()
