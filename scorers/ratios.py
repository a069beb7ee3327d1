"""MRCR's two numeric scorers."""

import json
import sys
from collections.abc import Callable

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState
from inspect_ai.util import subprocess
from inspect_tasks.scorers.grading import Pair, lenient_pair, official_pair, similarity
from inspect_tasks.scorers.metrics import bin_means, conversation_stderr, coverage
from inspect_tasks.scorers.response import no_response

from inspect_tasks.arguments import one_of
from inspect_tasks.data.rows import Format
from inspect_tasks.haystack import Haystack

_INLINE_CHARS = 20_000
_GRADER = "import difflib, json, sys; print(difflib.SequenceMatcher(None, *json.load(sys.stdin)).ratio())"


@scorer(metrics=[mean(), conversation_stderr(), bin_means(), coverage()])
def ratio(on_overflow: str = "unscored") -> Scorer:
    """The official MRCR score of the sample's source.

    Args:
        on_overflow: How a prompt that the model refuses as too long counts: `unscored` or `zero`.
    """
    return _ratio_scorer(official_pair, on_overflow, "The response does not start with the prefix")


@scorer(metrics=[mean(), conversation_stderr()])
def lenient_ratio(on_overflow: str = "unscored") -> Scorer:
    """The official score of the text after the last occurrence of the prefix, both sides stripped.

    Args:
        on_overflow: How a prompt that the model refuses as too long counts: `unscored` or `zero`.
    """
    return _ratio_scorer(lenient_pair, on_overflow, "The response does not hold the prefix")


def _ratio_scorer(
    pair_of: Callable[[Format, str, str, str], Pair | None], on_overflow: str, prefix_missing: str
) -> Scorer:
    overflow_is_zero = one_of("on_overflow", on_overflow, ["unscored", "zero"]) == "zero"

    async def score(state: TaskState, target: Target) -> Score:
        haystack = Haystack.of(state)
        if missing := no_response(state, haystack):
            if missing.outcome == "overflow" and overflow_is_zero:
                return Score(value=0.0, explanation=missing.explanation)
            return Score.unscored(explanation=missing.explanation)
        pair = pair_of(haystack.format, state.output.completion, target.text, haystack.prefix)
        return Score(
            value=await _similarity(pair),
            # Once is enough: Inspect is slow to shorten each answer for the log's summaries.
            answer=state.output.completion[:_INLINE_CHARS] if pair_of is official_pair else None,
            explanation=None if pair else f"{prefix_missing} {haystack.prefix!r}.",
        )

    return score


async def _similarity(pair: Pair | None) -> float:
    """A looping response takes difflib many seconds, with the GIL held, so it gets its own process."""
    if pair is None or max(map(len, pair)) <= _INLINE_CHARS:
        return similarity(pair)
    result = await subprocess([sys.executable, "-I", "-c", _GRADER], input=json.dumps(pair))
    if not result.success:
        raise RuntimeError(f"Grading a long response failed: {result.stderr}")
    return float(result.stdout)
