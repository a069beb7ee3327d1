"""Checks that a further attempt got its feedback, or a new answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspect_ai.event import ModelEvent

from inspect_tasks.core.arguments import InputError

Toolset = frozenset[str]


@dataclass
class Checks:
    """One sample's attempts so far, as far as the checks need them."""

    model: str
    replies: set[str | None] = field(default_factory=set)
    evaluated_model_called: bool = False
    served: set[Toolset] = field(default_factory=set)
    """The tools of each agent that talked with a simulated user."""

    def note(self, calls: Sequence[ModelEvent]) -> None:
        own = [call for call in calls if self._is_evaluated(call)]
        self.replies |= {call.output.message.id for call in calls if not call.output.empty}
        self.evaluated_model_called |= bool(own)
        self.served |= _talked_with_a_user(own)

    def feedback_arrived(self, feedback: str, calls: Sequence[ModelEvent]) -> None:
        got = [call for call in calls if any(feedback.strip() in m.text for m in reversed(call.input))]
        # A solver that never calls the evaluated model has put another in its place.
        own = [call for call in got if self._is_evaluated(call) or not self.evaluated_model_called]
        if not own or self.served - set(map(_toolset, own)):
            cause = (
                "only a simulated user or another model got it" if got else "the solver builds its own prompt"
            )
            raise InputError(
                f"The feedback never reached the model, so this was not a retry: {cause}. Use mode=resample "
                "for independent attempts, or have the solver send state.messages to the evaluated model."
            )

    def answer_is_fresh(self, calls: Sequence[ModelEvent]) -> None:
        """`generate` gets a cache entry for each attempt, but a solver that calls the model does not."""
        ends = [call for call in (*calls[:1], *calls[-1:]) if call.cache == "read" and not call.output.empty]
        if any(call.output.message.id in self.replies for call in ends):
            raise InputError(
                "mode=resample cannot be used with --cache for this solver: it calls the model itself, so "
                "the cache gave it an earlier attempt's answer again. Run without the cache."
            )

    def _is_evaluated(self, call: ModelEvent) -> bool:
        return call.model == self.model and not call.role


def _toolset(call: ModelEvent) -> Toolset:
    return frozenset(tool.name for tool in call.tools)


def _talked_with_a_user(calls: Sequence[ModelEvent]) -> set[Toolset]:
    """Unless a simulated user is given a model role, the evaluated model plays it too.

    The two then show in the calls: each side's replies are the other's user messages.
    """
    said = {(_toolset(call), call.output.completion) for call in calls if call.output.completion}
    heard = {(_toolset(c), c.input[-1].text) for c in calls if c.input and c.input[-1].role == "user"}
    told = {(a, b) for a, text in said for b, same in heard if a != b and text == same}
    return {tools for tools, other in told if tools and (other, tools) in told}
