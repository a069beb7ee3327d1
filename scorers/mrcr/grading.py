"""The two official graders, as pure functions.

Both are `difflib.SequenceMatcher.ratio()` with its defaults. They differ in where the prefix may stand,
in what they strip and in the order of its arguments, and each detail moves a score.
"""

from difflib import SequenceMatcher

from inspect_tasks.data.rows import Format

Pair = tuple[str, str]
"""`SequenceMatcher`'s `a` and `b`."""

DEEPMIND_GRADER = "deepmind, after the last prefix"
"""Marks a score. One of DeepMind's rows without it was graded by a stricter rule, and is not comparable."""


def official_pair(format: Format, response: str, answer: str, prefix: str) -> Pair | None:
    """The texts that a release's grader compares, or None where it gives 0 outright."""
    if (graded := graded_text(format, response, prefix)) is None:
        return None
    return (
        (graded, answer.removeprefix(prefix)) if format == "openai" else (needle_of(answer, prefix), graded)
    )


def lenient_pair(format: Format, response: str, answer: str, prefix: str) -> Pair | None:
    """The same for the text after the last occurrence of the prefix, both sides stripped."""
    if prefix not in response:
        return None
    pair = after_prefix(response, prefix), needle_of(answer, prefix)
    return pair if format == "openai" else pair[::-1]


def similarity(pair: Pair | None) -> float:
    if pair is None:
        return 0.0
    return 1.0 if pair[0] == pair[1] else SequenceMatcher(None, *pair).ratio()


def graded_text(format: Format, response: str, prefix: str) -> str | None:
    """OpenAI needs the prefix at the very start. DeepMind takes what follows its last occurrence."""
    if format == "openai":
        return response.removeprefix(prefix) if response.startswith(prefix) else None
    return after_prefix(response, prefix) if prefix in response else None


def needle_of(text: str, prefix: str) -> str:
    return text.strip().removeprefix(prefix).strip()


def after_prefix(response: str, prefix: str) -> str:
    """The text after the last occurrence of the prefix, or all of it where there is none."""
    return response.rpartition(prefix)[2].strip()
