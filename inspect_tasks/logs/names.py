"""The names of this package's steps, scorers and keys in a log. A user's own may have the same."""

from typing import Any, NamedTuple

from inspect_ai.log import EvalSpec

MRCR_SET_UP = "inspect_tasks/load_conversation"
RETRY_LOOP = "inspect_tasks/retry_base"
SCORERS = ("ratio", "lenient_ratio", "outcome", "retry_reward")

# What any task can tell a retry around it, in the sample's store.
SCORE_KEY = "retry:score_key"
"""The scorer that decides, unless `score_key` names another."""
GROUP_KEY = "retry:cluster"
"""The field of the samples' metadata that is equal for those that are not independent."""
DOUBT_KEY = "retry:doubtful"
"""True if the response that was last scored says nothing of the model, as the set-up was at fault."""
FAILED_KEY = "retry:failed"
"""In the metadata of a sample that failed after a graded attempt, and keeps that attempt's scores."""
NO_RETRY = "why_no_retry"
"""An attribute that a task's `SampleSource` may have: why it cannot be retried, to follow the task's name."""

INCORRECT = "Incorrect response. Try again!"
"""A retry's default feedback."""
REVISE = "Check your answer, and give your final answer."
"""The default feedback of a loop that makes every attempt."""


class LoggedScorer(NamedTuple):
    name: str
    options: dict[str, Any]


def is_ours(scorer: Any, spec: EvalSpec) -> bool:
    """Whether a scorer in a log's header is this package's. Only its options and metrics can tell."""
    if scorer.name == "outcome":
        # Metrics that are set on a task replace those of all its scorers.
        first = (spec.scorers or [scorer])[0]
        replaced = first.name == "ratio" and scorer.metrics == first.metrics
        return replaced or "wrong_nth" in str(scorer.metrics)
    has_our_option = bool((scorer.options or {}).keys() & {"on_overflow", "retry_penalty"})
    return scorer.name in SCORERS and (has_our_option or "inspect_tasks/" in str(scorer.metrics))


def our_scorers(spec: EvalSpec) -> dict[str, LoggedScorer]:
    """This package's scorers in a log, oldest first, by the name that their scores have in the samples.

    Inspect adds a number to a name that is taken, as it is after `inspect score --action append`.
    """
    scorers = spec.scorers or []
    taken = {scorer.score_name for scorer in scorers}
    found = {}
    for scorer in scorers:
        numbered = (f"{scorer.name}{number or ''}" for number in range(len(scorers) + 1))
        name = scorer.score_name or next(each for each in numbered if each not in taken)
        taken.add(name)
        if is_ours(scorer, spec):
            found[name] = LoggedScorer(scorer.name, scorer.options or {})
    return found
