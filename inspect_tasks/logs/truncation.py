"""Finds a server that truncates prompts in silence, from the token counts that it reports for a whole run.

Such a server cuts a prompt at a fixed number of tokens, or drops whole turns until the rest fits. Either way
its highest counts bunch under a ceiling, however long the prompts were. docs/scores.md has the rule in words.
"""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from statistics import fmean, pstdev
from typing import NamedTuple

from inspect_tasks.mrcr_data.rows import CHARS_PER_TOKEN

_LONGEST_TURN = 4000
"""In tokens. OpenAI's rows open with about 3,000 tokens of worked examples."""
_MOST_CHANCE = 1e-3
_STANDARD_ERRORS = 2
_REFERENCE_PROMPTS = 30
_FIXED_TOKENS = 1000
"""What a server may add to a prompt of any length, such as a system message of its own."""
_FEWEST_TIES = 4
_FEWEST_GROUPS = 5


class Counted(NamedTuple):
    """A prompt, with its size."""

    conversation: str
    group: str
    chars: int
    tokens: int
    """As the server counted them."""
    is_truncated: bool = False
    """Whether its own count is low enough to show that."""


class Ceiling(NamedTuple):
    """The counts at which a server seems to truncate prompts."""

    lowest: int
    highest: int
    most_chars: float = math.inf
    """A longer prompt may not have fitted, whatever its count: the turn that it lost may be a long one."""

    def has_truncated(self, prompt: Counted) -> bool:
        return prompt.tokens >= self.lowest or prompt.chars > self.most_chars


class PromptCounts:
    """Gathers a run's counts, one prompt at a time."""

    def __init__(self) -> None:
        self._questions: defaultdict[str, list[Counted]] = defaultdict(list)
        self._by_count: list[Counted] = []
        """Each conversation's prompt with the highest count, highest first. Its others add no evidence."""
        self._highest: dict[str, Counted] = {}

    def add(self, prompt: Counted) -> None:
        self._questions[prompt.conversation].append(prompt)
        before = self._highest.get(prompt.conversation)
        if before and before.tokens >= prompt.tokens:
            return
        if before:
            self._by_count.remove(before)
        self._highest[prompt.conversation] = prompt
        insort(self._by_count, prompt, key=lambda each: (-each.tokens, each))

    def ceiling(self) -> Ceiling | None:
        """Where the server truncates prompts; None if the counts do not show that it does."""
        if not self._by_count:
            return None
        top = self._by_count[0]
        if found := _ceiling_of(self._by_count):
            return found
        if _all_count_alike(self._questions[top.conversation]):
            return Ceiling(top.tokens, top.tokens)
        return None


def _ceiling_of(by_count: Sequence[Counted]) -> Ceiling | None:
    """The ceiling that the prompts of different conversations show, if they show one."""
    bunch = _bunch(by_count)
    if not bunch:
        return None
    lowest, highest = bunch[-1].tokens, bunch[0].tokens
    # Rows that were made to fill a number of tokens bunch too. But they do not tie, and lack no tokens.
    is_tied = lowest == highest
    if is_tied and len(bunch) >= _FEWEST_TIES and _spread(bunch) > 2 * math.sqrt(highest):
        return Ceiling(lowest, highest)
    reference = _reference(by_count, bunch)
    if not (any(prompt.is_truncated for prompt in bunch) or _lack_tokens(bunch, reference)):
        return None
    if is_tied:
        return Ceiling(lowest, highest)
    chars_per_token = sum(prompt.chars for prompt in reference) / sum(prompt.tokens for prompt in reference)
    return Ceiling(lowest, highest, most_chars=(highest - _usual_error(highest)) * chars_per_token)


def _bunch(by_count: Sequence[Counted]) -> Sequence[Counted]:
    """The prompts with the highest counts, if these lie far closer together than the prompts' lengths.

    The chance of that for k prompts is taken as (1.5 * spread of counts / spread of lengths) ** (k - 1).
    This gives the k prompts for which it is least, or none if it is never small.
    """
    size, least = 0, math.log(_MOST_CHANCE)
    shortest = longest = by_count[0].chars
    for others, prompt in enumerate(by_count):
        below_the_top = by_count[0].tokens - prompt.tokens
        if below_the_top > _LONGEST_TURN:
            break
        shortest, longest = min(shortest, prompt.chars), max(longest, prompt.chars)
        in_length = (longest - shortest) / CHARS_PER_TOKEN
        chance = others * math.log(1.5 * (below_the_top + 1) / (in_length + 1))
        if chance < least:
            size, least = others + 1, chance
    return by_count[:size]


def _reference(by_count: Sequence[Counted], bunch: Sequence[Counted]) -> list[Counted]:
    """The prompts that tell how many tokens the bunch should have: the next that are clearly below it.

    One of the bunch's own shortest is added, as the server may have truncated every prompt.
    """
    width = bunch[0].tokens - bunch[-1].tokens
    below = (prompt for prompt in by_count if prompt.tokens < bunch[-1].tokens - width)
    short = sorted(bunch, key=lambda prompt: prompt.chars)[len(bunch) // 10]
    return [short, *islice(below, _REFERENCE_PROMPTS)]


def _lack_tokens(prompts: Sequence[Counted], reference: Sequence[Counted]) -> bool:
    """Whether some prompts have significantly fewer tokens than the reference prompts' rate gives them."""
    tokens, chars = fmean(each.tokens for each in reference), fmean(each.chars for each in reference)
    fixed = min(_FIXED_TOKENS, tokens / 2)
    rate = (tokens - fixed) / chars
    lacking = fmean(fixed + rate * each.chars - each.tokens for each in prompts)
    # Rows in several languages scatter more than usual.
    scatter = pstdev(each.tokens - each.chars * tokens / chars for each in reference)
    times_as_long = fmean(each.chars for each in prompts) / chars
    error = max(_usual_error(prompts[0].tokens), scatter * times_as_long)
    return lacking > _STANDARD_ERRORS * error * math.sqrt(1 / len(prompts) + 1 / len(reference))


def _usual_error(tokens: int) -> float:
    """The standard deviation of real tokenizers' counts, among OpenAI's rows of one length in characters."""
    return math.hypot(600, 0.01 * tokens)


def _all_count_alike(questions: Sequence[Counted]) -> bool:
    """Whether a conversation's questions all tie, which they cannot: each group has another random prefix."""
    if len({each.tokens for each in questions}) > 1:
        return False
    return len({each.group for each in questions}) >= _FEWEST_GROUPS and _spread(questions) > 1


def _spread(prompts: Sequence[Counted]) -> float:
    """How much longer the longest prompt is than the shortest, in tokens."""
    chars = [prompt.chars for prompt in prompts]
    return (max(chars) - min(chars)) / CHARS_PER_TOKEN
