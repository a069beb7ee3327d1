"""The record of one attempt, from its model calls."""

import hashlib
import json
from collections.abc import Sequence

from inspect_ai.event import ModelEvent

from inspect_tasks.core.usage import prompt_tokens
from inspect_tasks.state.retry import Attempt

_ANSWER_CHARS = 20_000


def record(answer: str, tokens: int, calls: Sequence[ModelEvent]) -> Attempt:
    """The record of an attempt that is not graded yet."""
    usages = [call.output.usage for call in calls if call.output.usage and call.cache != "read"]
    used = [
        [tool.function, tool.arguments]
        for call in calls
        if not call.output.empty
        for tool in call.output.message.tool_calls or []
    ]
    hashed = hashlib.sha256(json.dumps(used, sort_keys=True, default=str).encode()).hexdigest()[:12]
    return Attempt(
        score=None,
        answer=answer[:_ANSWER_CHARS],
        tokens=tokens,
        input_tokens=sum(map(prompt_tokens, usages)),
        output_tokens=sum(usage.output_tokens for usage in usages),
        tool_calls=hashed if used else None,
    )
