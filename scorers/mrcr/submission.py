"""The text that is graded: the model's completion, or what an agent submitted."""

from inspect_ai.event import ModelEvent, ToolEvent
from inspect_ai.log import transcript
from inspect_ai.solver import TaskState

from inspect_tasks.data.rows import digest
from inspect_tasks.state.running import running_row

_SUBMISSIONS = "mrcr:submissions"


def response_of(state: TaskState) -> str:
    """A sample's response. A submission is stored by its completion, for `inspect score`."""
    completion = state.output.completion
    key = digest(ascii(completion))[:16]
    stored: dict[str, str] = state.store.get(_SUBMISSIONS, {})
    if running_row(state) and (submitted := _submitted(completion)):
        stored = stored | {key: submitted}
        state.store.set(_SUBMISSIONS, stored)
    return stored.get(key, completion)


def _submitted(completion: str) -> str | None:
    """The result of the tool call that an agent made this completion from, if it did.

    `react()` joins the model's last message and the submission, and strips the whitespace that is graded.
    """
    history = transcript().history
    last_call = history.find_last(lambda event: event.event == "model")
    if not isinstance(last_call, ModelEvent) or last_call.output.empty:
        return None
    message = last_call.output.message
    said = message.text.strip()
    if not (message.tool_calls and completion.startswith(said)):
        return None
    called = {call.id for call in message.tool_calls}
    added = completion.removeprefix(said)
    for event in reversed(history.events_from(0)):
        if isinstance(event, ToolEvent) and event.id in called and not event.error:
            result = str(event.result)
            if result.strip() and added.endswith(result.strip()):
                return result
    return None
