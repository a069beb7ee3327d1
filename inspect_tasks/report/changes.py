"""How a retry's attempts differ from the one before, and its verifier from the deciding score."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from inspect_tasks.report.figures import Changes
from inspect_tasks.state.retry import History


class Revised(NamedTuple):
    """How many right answers, and how many wrong ones, were followed by another graded attempt."""

    right: int
    wrong: int


class _Step(NamedTuple):
    """The step from one graded attempt to the next."""

    was_right: bool
    is_right: bool
    is_worse: bool


def changes(histories: Sequence[History]) -> Changes:
    steps = _steps(histories)
    answers = [[(each.answer.strip(), each.tool_calls) for each in history.attempts] for history in histories]
    verdicts = [
        (history.accepts(each.verified), history.accepts(each.score))
        for history in histories
        for each in history.attempts
        if history.verifier and each.verified is not None and each.score is not None
    ]
    return Changes(
        retries=sum(len(history.attempts) - 1 for history in histories),
        repeated=sum(len(given) - len(set(given)) for given in answers),
        worse=sum(step.is_worse for step in steps),
        right_to_wrong=sum(step.was_right and not step.is_right for step in steps),
        wrong_to_right=sum(step.is_right and not step.was_right for step in steps),
        verified=len(verdicts),
        false_accepts=verdicts.count((True, False)),
        false_rejects=verdicts.count((False, True)),
    )


def revised(histories: Sequence[History]) -> Revised:
    steps = _steps(histories)
    right = sum(step.was_right for step in steps)
    return Revised(right=right, wrong=len(steps) - right)


def copies_in(history: History) -> int:
    """How many attempts seem to be the one before over again: the same answer, tool calls and length.

    The length tells a new line of reasoning that ends in the same answer from a copy.
    """
    responses = [(each.answer.strip(), each.tool_calls, each.output_tokens) for each in history.attempts]
    return sum(before == after for before, after in pairwise(responses))


def _steps(histories: Sequence[History]) -> list[_Step]:
    return [
        _Step(
            was_right=history.accepts(before.score),
            is_right=history.accepts(after.score),
            is_worse=after.score < before.score,
        )
        for history in histories
        for before, after in pairwise(history.attempts)
        if before.score is not None and after.score is not None
    ]
