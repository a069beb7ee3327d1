"""Leaves a long conversation out of the request that Inspect logs with a model call."""

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ModelCall, active_model_event_id

_CONVERSATION_FIELDS = ("messages", "contents", "input", "inputs", "prompt")


def without_messages(call: ModelCall) -> ModelCall:
    left_out = dict.fromkeys(call.request.keys() & _CONVERSATION_FIELDS, "(see the messages)")
    return call.model_copy(update={"request": call.request | left_out})


def drop_messages_from_event() -> None:
    """A provider that raises returns no call, but has already put it into the event."""
    uuid = active_model_event_id()
    event = transcript().history.find_last(lambda event: event.uuid == uuid)
    if isinstance(event, ModelEvent) and event.call:
        event.call = without_messages(event.call)
