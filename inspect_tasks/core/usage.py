"""The token counts that a server reports."""

from inspect_ai.model import ModelOutput, ModelUsage

INPUT_CUT_SHARE = 0.75
"""The share of a prompt's expected tokens that any server's count of the whole prompt reaches."""


def prompt_tokens(usage: ModelUsage) -> int:
    """The input tokens, with those that were read from a cache or written to one."""
    return usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)


def written_tokens(usage: ModelUsage) -> int:
    """The output tokens with the reasoning, which some providers count only in the total."""
    return max(usage.output_tokens, usage.total_tokens - prompt_tokens(usage))


def reached_limit(output: ModelOutput, max_tokens: int | None) -> bool:
    """Whether an output that gives no reason for its end is as long as its limit, as the hf provider's is."""
    if output.empty or output.stop_reason != "unknown" or not output.usage or not max_tokens:
        return False
    return written_tokens(output.usage) >= max_tokens


def tokens_seen(output: ModelOutput) -> int | None:
    """The size of the prompt as the server counted it; None if it did not say."""
    if output.input_context_tokens or output.usage is None:
        return output.input_context_tokens
    return prompt_tokens(output.usage)
