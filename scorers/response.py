"""Whether an MRCR sample has a response that may be graded."""

from inspect_ai.solver import TaskState
from inspect_tasks.scorers.diagnosis import Diagnosis, Outcome

from inspect_tasks.haystack import Haystack, Sent
from inspect_tasks.refusals import overflowed


def no_response(state: TaskState, haystack: Haystack) -> Diagnosis | None:
    """Why there is nothing to grade, or None where there is."""
    output = state.output
    # Some servers give the same stop reason when the window fills during a real answer.
    if overflowed(output) and not output.completion.lstrip().startswith(haystack.prefix):
        said = output.error or output.completion
        return Diagnosis(Outcome.OVERFLOW, f"The prompt was refused as too long: {said[:500]}")
    if output.empty and not output.completion:
        return Diagnosis(Outcome.OTHER, "No response arrived: a limit or an error ended the sample first.")
    sent = Sent.of(output)
    if haystack.by_reference and not (sent and sent.expanded):
        raise RuntimeError(
            "The model was sent a reference in place of the conversation, so its response cannot be scored. "
            "Run with --log-model-api, which uses no references."
        )
    return None
