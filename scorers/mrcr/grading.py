"""The two official graders, as pure functions.

Both are `difflib.SequenceMatcher.ratio()` with its defaults. They differ in what they strip and in
the order of its arguments, and either detail moves a score.
"""

from difflib import SequenceMatcher

from inspect_tasks.data.rows import Format

Pair = tuple[str, str]
"""`SequenceMatcher`'s `a` and `b`."""


def official_pair(format: Format, response: str, answer: str, prefix: str) -> Pair | None:
    """The texts that a release's grader compares, or None where it gives 0 outright."""
    if not starts_with_prefix(format, response, prefix):
        return None
    if format == "openai":
        return response.removeprefix(prefix), answer.removeprefix(prefix)
    return needle_of(answer, prefix), needle_of(response, prefix)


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


def starts_with_prefix(format: Format, response: str, prefix: str) -> bool:
    return (response if format == "openai" else response.lstrip()).startswith(prefix)


def needle_of(text: str, prefix: str) -> str:
    return text.strip().removeprefix(prefix).strip()


def after_prefix(response: str, prefix: str) -> str:
    """The text after the last occurrence of the prefix, or all of it where there is none."""
    return response.rpartition(prefix)[2].strip()
