"""The token counts that a server reports."""

import re
from collections.abc import Iterable

from inspect_ai.model import ChatMessage, ModelOutput, ModelUsage

ENOUGH_OUTPUT_TOKENS = 16_000
"""A model that has written this much without an answer has had its chance. A needle has under 900 tokens."""

MOST_CHARS_PER_TOKEN = 5.5
"""The most in OpenAI's release, so that a text has at least its characters over this in tokens."""

ASKED_OLLAMA = "ollama_was_asked"
"""In an output's metadata: Ollama said whether the prompt fits, so an answer is to the whole of it."""

_TRUNCATED_SHARE = 0.75
_SHORT_OF_THE_LIMIT = 0.9
# Outside ASCII there may be no spaces between words, so a few characters count as one.
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W\x00-\x7f]{1,4}")


def prompt_tokens(usage: ModelUsage) -> int:
    """The input tokens, with those that were read from a cache or written to one."""
    return usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)


def written_tokens(usage: ModelUsage) -> int:
    """The output tokens with the reasoning, which some providers count only in the total."""
    return max(usage.output_tokens, usage.total_tokens - prompt_tokens(usage))


def with_the_cached_tokens(usage: ModelUsage) -> ModelUsage:
    """A usage put right, if its server left the cached tokens out of the prompt's.

    Inspect subtracts them as if they were a part. It shows where too few are left, or the total has them.
    """
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    whole = prompt_tokens(usage) + cached + usage.output_tokens
    is_in_the_total = usage.total_tokens == whole and usage.reasoning_tokens != cached
    if not cached or not (usage.input_tokens < 0 or is_in_the_total):
        return usage
    right = {"input_tokens": usage.input_tokens + cached, "total_tokens": max(whole, usage.total_tokens)}
    return usage.model_copy(update=right)


def reached_limit(output: ModelOutput, max_tokens: int | None, breaks_off: bool = False) -> bool:
    """Whether a limit seems to have ended an output, though its finish reason does not say so.

    The hf provider gives no reason, and some gateways give `stop`. A limit of the server's own is not known,
    so it takes an output that has not reached its answer, and a round number of tokens.

    Args:
        output: The output.
        max_tokens: The limit that was sent.
        breaks_off: Whether the caller knows that the text is unfinished.
    """
    if output.empty or output.stop_reason not in ("unknown", "stop") or not output.usage:
        return False
    written = written_tokens(output.usage)
    if max_tokens and (written == max_tokens or (output.stop_reason == "unknown" and written > max_tokens)):
        return True
    text = output.completion.strip()
    is_still_reasoning = not text or (text.startswith("<think>") and "</think>" not in text)
    is_round = written > 0 and (written % 1000 == 0 or written % 1024 == 0 or written in (256, 512))
    return is_round and (breaks_off or is_still_reasoning)


def tokens_seen(output: ModelOutput) -> int | None:
    """The size of the prompt as the server counted it; None if it did not say."""
    if output.usage is None or (output.input_context_tokens and output.usage.input_tokens >= 0):
        return output.input_context_tokens
    return prompt_tokens(with_the_cached_tokens(output.usage))


def is_far_below(counted: int | None, expected: float) -> bool:
    """Whether a server counted fewer of a prompt's expected tokens than any does for the whole of it."""
    return counted is not None and 0 < counted < _TRUNCATED_SHARE * expected


def count_words(messages: Iterable[ChatMessage]) -> int:
    """The words in some messages. However well a tokenizer packs a text, a word takes about a token."""
    return sum(len(_WORD.findall(message.text)) for message in messages)


def ended_at_the_limit(written: int, max_tokens: int | None) -> bool:
    """Whether a limit accounts for an output that ended after this many tokens, or an unknown number."""
    return max_tokens is not None and not 0 < written < _SHORT_OF_THE_LIMIT * max_tokens
