"""Leaves a long conversation out of the request that Inspect logs with a model call."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from inspect_ai.log import Transcript, transcript
from inspect_ai.model import ModelCall

_CONVERSATION_FIELDS = ("messages", "contents", "input", "inputs", "prompt")


def without_messages(call: ModelCall) -> ModelCall:
    """A call's record with a short text in place of its conversation."""
    left_out = dict.fromkeys(call.request.keys() & _CONVERSATION_FIELDS, "(see the messages)")
    return call.model_copy(update={"request": call.request | left_out})


@contextmanager
def request_unlogged() -> Iterator[None]:
    """Give a provider a transcript that keeps no request, in place of the sample's.

    A provider copies its request into the transcript before it sends it. For a long conversation that costs
    more than all else in the sample, and the text stays in the log even after the request is replaced.
    Request ids and retries are written to the call's event itself, so they are kept.
    """
    own = transcript()
    holders = [variable for variable, value in copy_context().items() if value is own]
    tokens = [variable.set(Transcript(log_model_api=False)) for variable in holders]
    try:
        yield
    finally:
        for variable, token in zip(holders, tokens, strict=True):
            variable.reset(token)
