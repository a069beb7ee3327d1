"""Grading an attempt inside the loop."""

from collections.abc import Sequence
from functools import wraps
from weakref import WeakKeyDictionary

from inspect_ai.event import ScoreEvent
from inspect_ai.log import transcript
from inspect_ai.scorer import Score, Scorer, Target, score
from inspect_ai.solver import TaskState
from inspect_ai.util import registry_info

Scores = dict[str, Score | None]
"""Each scorer's result, under the name that the log gives it."""


class TaskGrader:
    """Grades with the scorers of whichever task the solver runs in. Inspect then grades the end again."""

    async def grade(self, state: TaskState) -> Scores:
        since = transcript().history.event_count
        given = await score(state)
        # score() returns no names, but its events have them.
        events = [event for event in transcript().history.events_from(since) if isinstance(event, ScoreEvent)]
        names = [event.scorer or "" for event in events[len(events) - len(given) :]]
        return dict(zip(names, given, strict=True))


class BaseGrader:
    """Grades with a base task's scorers, and lets Inspect's scoring of the end reuse the result.

    A model grader asked twice costs twice, and may contradict itself.
    """

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._scorers: dict[str, Scorer] = {}
        for scorer in scorers:
            own = registry_info(scorer).name.split("/", 1)[-1]
            numbered = (own + str(count or "") for count in range(len(scorers) + 1))
            self._scorers[next(name for name in numbered if name not in self._scorers)] = scorer
        self._final: WeakKeyDictionary[TaskState, Scores] = WeakKeyDictionary()

    async def grade(self, state: TaskState) -> Scores:
        scores: Scores = {}
        from_solver = state.scores
        # As at the end of a sample, each scorer sees the scores before its own.
        state.scores = so_far = dict(from_solver or {})
        try:
            for name, scorer in self._scorers.items():
                scores[name] = result = await scorer(state, state.target)
                if result is not None:
                    so_far[name] = result
        finally:
            state.scores = from_solver
        return scores

    def settle(self, state: TaskState, scores: Scores) -> None:
        """Make these the sample's final scores."""
        self._final[state] = dict(scores)

    def scorers(self) -> list[Scorer]:
        """The base's scorers, with their names and metrics, answering once from the settled scores."""
        return [self._reusing(name, scorer) for name, scorer in self._scorers.items()]

    def _reusing(self, name: str, scorer: Scorer) -> Scorer:
        @wraps(scorer)
        async def reuse(state: TaskState, target: Target) -> Score | None:
            final = self._final.get(state, {})
            return final.pop(name) if name in final else await scorer(state, target)

        return reuse
