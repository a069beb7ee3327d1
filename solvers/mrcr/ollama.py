"""Tells when Ollama has cut a prompt. Other servers refuse one that does not fit their window.

Ollama drops whole messages from the front until the rest fits, and counts the tokens of the rest.
"""

import logging
import re
from collections.abc import Sequence

import httpx
from inspect_ai.model import ChatMessage, Model, ModelCall
from inspect_ai.util import warn_once
from pydantic import BaseModel, ValidationError

from inspect_tasks.core.usage import INPUT_CUT_SHARE
from inspect_tasks.data.rows import estimated_tokens

_TIMEOUT_SECONDS = 5
# A word, a run of line breaks, or any other character. In English, tokenizers count about one token for each.
_PIECE = re.compile(r"[A-Za-z]{1,12}|\n+|\S")
_MOST_TOKENS_PER_PIECE = 1.3
_TEMPLATE_PIECES = 5
# How much denser in tokens one message may be than the messages after it.
_MARGIN = 1.15

logger = logging.getLogger(__name__)


class _Loaded(BaseModel):
    name: str
    context_length: int = 0


class _Listing(BaseModel):
    models: list[_Loaded]


def is_ollama(model: Model, call: ModelCall | None) -> bool:
    """Whether Ollama answered a call, through Inspect's provider for it or through another."""
    response = (call.response if call else None) or {}
    return str(model).startswith("ollama/") or response.get("system_fingerprint") == "fp_ollama"


async def window_of(model: Model, name: str) -> int | None:
    """The window of the model of this name that has just answered; None, with a warning, if it is not told.

    It is asked after each reply: Ollama lists only a loaded model, and may be restarted during a run.
    """
    address = str(model.api.base_url).rstrip("/").removesuffix("/v1")
    key = {"Authorization": f"Bearer {model.api.api_key}"} if model.api.api_key else {}
    try:
        async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS) as client:
            reply = await client.get(f"{address}/api/ps", headers=key)
        listed = _Listing.model_validate_json(reply.raise_for_status().content).models
    except (httpx.HTTPError, httpx.InvalidURL, ValidationError):
        listed = []
    for loaded in listed:
        if loaded.name.lower() in (name.lower(), f"{name.lower()}:latest") and loaded.context_length:
            return loaded.context_length
    warn_once(
        logger,
        f"Ollama did not tell the window of {model} at /api/ps, so a prompt that it cuts by less than a "
        "quarter goes unnoticed. Check that OLLAMA_CONTEXT_LENGTH holds the longest row and its answer.",
    )
    return None


def may_be_cut(messages: Sequence[ChatMessage], counted: int | None, window: int) -> bool:
    """Whether Ollama cut these messages, or may have. Its tokenizer is not known, so doubt counts as yes.

    Args:
        messages: What was sent.
        counted: The prompt tokens that Ollama reported. Some versions leave out those that it had cached.
        window: Its window, in tokens.
    """
    counted = counted or 0
    # A single message that is too long is cut to the window itself.
    if counted >= window:
        return True
    expected = estimated_tokens(sum(len(message.text) for message in messages))
    if expected > window and counted < INPUT_CUT_SHARE * expected:
        return True

    sizes = [len(_PIECE.findall(message.text)) + _TEMPLATE_PIECES for message in messages]
    kept = sum(sizes)
    # Another language may take more tokens, which then shows in the count.
    most_tokens_per_piece = max(_MOST_TOKENS_PER_PIECE, counted / kept / INPUT_CUT_SHARE)
    # After a cut, the rest alone gives the count, and the last message dropped does not fit beside it.
    for dropped in sizes[:-1]:
        kept -= dropped
        tokens_per_piece = counted / kept
        if tokens_per_piece > most_tokens_per_piece:
            return False
        if counted + dropped * tokens_per_piece * _MARGIN > window:
            return True
    return False
