"""An attempt that the server refused or stopped."""

from collections.abc import Sequence

from inspect_ai.event import ModelEvent
from inspect_ai.solver import TaskState
from inspect_ai.util import LimitExceededError

from inspect_tasks.core.verdicts import Verdict, as_output, judge
from inspect_tasks.solvers.attempts.snapshot import set_messages
from inspect_tasks.solvers.calls.failures import RequestFailed


def verdict_on(state: TaskState, error: Exception | None, calls: Sequence[ModelEvent]) -> Verdict:
    """The verdict on an attempt's end. A failure is raised, and a refusal keeps only the model's own text.

    A model that the solver made for itself is not guarded, so its refusals still hold the server's words.
    """
    # Some tasks leave the output empty.
    on_output = Verdict("answer") if state.output.empty else judge(state.output)
    verdict = _on_error(error, calls) if error else on_output
    if verdict.kind == "failure":
        raise RuntimeError(f"The model call failed: {verdict.quote}")
    if verdict.kind != "answer":
        refusal = None if on_output.kind == "answer" else state.output
        state.output = as_output(verdict, str(state.model), refusal)
        blank = {refusal.message.id: state.output.message} if refusal else {}
        set_messages(state, [blank.get(message.id, message) for message in state.messages])
    return verdict


def _on_error(error: Exception, calls: Sequence[ModelEvent]) -> Verdict:
    """The verdict on an error that is an unguarded model's refusal. Any other error is raised."""
    from_a_call = bool(calls and calls[-1].error)
    if not from_a_call or isinstance(error, LimitExceededError | RequestFailed):
        raise error
    verdict = judge(error)
    if verdict.kind == "failure":
        raise error
    return verdict
