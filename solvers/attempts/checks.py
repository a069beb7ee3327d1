"""Checks that a further attempt got its feedback, or a new answer."""

from collections.abc import Sequence

from inspect_ai.event import ModelEvent

from inspect_tasks.core.arguments import InputError


def check_feedback_arrived(feedback: str, calls: Sequence[ModelEvent]) -> None:
    if not any(feedback.strip() in message.text for call in calls for message in reversed(call.input)):
        raise InputError(
            "The feedback never reached the model, so this was not a retry: the solver builds its own "
            "prompt and ignores the sample's messages. Use mode=resample for independent attempts, "
            "or have the solver send state.messages."
        )


def check_answer_is_fresh(calls: Sequence[ModelEvent], earlier: set[str | None]) -> None:
    """`generate` gets a cache entry for each attempt, but a solver that calls the model itself does not."""
    ends = [call for call in (*calls[:1], *calls[-1:]) if call.cache == "read" and not call.output.empty]
    if any(call.output.message.id in earlier for call in ends):
        raise InputError(
            "mode=resample cannot be used with --cache for this solver: it calls the model itself, so the "
            "cache gave it an earlier attempt's answer again. Run without the cache."
        )
