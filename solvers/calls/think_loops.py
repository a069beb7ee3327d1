"""Keeps a reply that repeats `<think>` from freezing the run.

Inspect searches for the end of a block from each such tag, which takes time by the square of their number
if none ends. It does not search a message that has its reasoning in a field.
"""

from collections.abc import Callable
from typing import Any

from inspect_ai.model import ModelAPI

from inspect_tasks.core.thinking import split_thinking
from inspect_tasks.solvers.calls.native import openai_client

_MANY_TAGS = 50


def spare_the_search(completion: Any) -> None:
    """Give blank reasoning to each message whose tags never end, in a completion of OpenAI's client."""
    for choice in getattr(completion, "choices", None) or []:
        message: Any = getattr(choice, "message", None)
        text = getattr(message, "content", None)
        if isinstance(text, str) and text.count("<think") > _MANY_TAGS and split_thinking(text) is None:
            # Inspect reads this field last, so the server's own reasoning still wins.
            message.reasoning = getattr(message, "reasoning", None) or " "


def spare_openais_provider(api: ModelAPI) -> Callable[[], object]:
    """Spare the completions that a provider's client returns, if the provider has no method that gets them.

    Returns what undoes that.
    """
    client = openai_client(api)
    if client is None or hasattr(api, "chat_choices_from_completion"):
        return lambda: None
    completions = client.chat.completions
    own = completions.create

    async def create(*args: Any, **kwargs: Any) -> Any:
        completion = await own(*args, **kwargs)
        spare_the_search(completion)
        return completion

    completions.create = create
    return lambda: vars(completions).pop("create", None)
