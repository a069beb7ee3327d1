"""MRCR's two numeric scorers."""

import json
import sys

from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import TaskState
from inspect_ai.util import subprocess

from inspect_tasks.inputs.arguments import one_of
from inspect_tasks.logs.mrcr_records import Haystack, RatioRecord
from inspect_tasks.logs.statuses import REFUSALS
from inspect_tasks.mrcr_stopping.metrics import effective_context, effective_k, gate_verdict
from inspect_tasks.scorers.mrcr.diagnosis import Outcome
from inspect_tasks.scorers.mrcr.grading import (
    DEEPMIND_GRADER,
    Compared,
    lenient_pair,
    official_pair,
    similarity,
)
from inspect_tasks.scorers.mrcr.metrics import (
    bin_means,
    conversation_stderr,
    coverage,
    needle_means,
    overall_mean,
)
from inspect_tasks.scorers.mrcr.outcomes import examine
from inspect_tasks.scorers.mrcr.response import no_response, response_of
from inspect_tasks.scorers.scored_run import failed_with_nothing_to_grade

_INLINE_CHARS = 20_000
_GRADER = "import difflib, json, sys; print(difflib.SequenceMatcher(None, *json.load(sys.stdin)).ratio())"


@scorer(
    metrics=[
        overall_mean(),
        conversation_stderr(),
        gate_verdict(),
        effective_k(),
        bin_means(),
        needle_means(),
        coverage(),
        effective_context(),
    ]
)
def ratio(on_overflow: str = "zero") -> Scorer:
    """The official MRCR score of the sample's source.

    Args:
        on_overflow: How a row that is refused as too long, or blocked, counts: `zero` or `unscored`.
    """
    return _ratio_scorer(on_overflow, official=True)


@scorer(metrics=[overall_mean(), conversation_stderr()])
def lenient_ratio(on_overflow: str = "zero") -> Scorer:
    """The official score of the text after the last occurrence of the prefix, both sides stripped.

    Args:
        on_overflow: How a row that is refused as too long, or blocked, counts: `zero` or `unscored`.
    """
    return _ratio_scorer(on_overflow, official=False)


def _ratio_scorer(on_overflow: str, official: bool) -> Scorer:
    overflow_is_zero = one_of("on_overflow", on_overflow, ["unscored", "zero"]) == "zero"

    async def score(state: TaskState, target: Target) -> Score:
        if failed_with_nothing_to_grade(state):
            return Score.unscored(explanation="An error ended the sample.")
        haystack = Haystack.load(state)
        found, outcome = examine(state, target)
        # The metrics need this record, also where the scorer `outcome` does not run.
        metadata = {"outcome": outcome.model_dump(exclude_defaults=True, exclude={"seconds"})}
        if official:
            grader = DEEPMIND_GRADER if haystack.format == "deepmind" else None
            is_exact = found.outcome == Outcome.EXACT
            metadata |= RatioRecord(grader=grader, success=is_exact).model_dump(exclude_none=True)
        explanation = found.explanation
        if no_response(state, haystack):
            if found.outcome in REFUSALS and overflow_is_zero:
                return Score(value=0.0, explanation=explanation, metadata=metadata)
            return Score.unscored(explanation=explanation, metadata=metadata)
        response = response_of(state)
        pair_of = official_pair if official else lenient_pair
        value = await _similarity(pair_of(haystack.format, response, target.text, haystack.prefix))
        if not official:
            return Score(value=value, explanation=explanation, metadata=metadata)
        return Score(value=value, answer=response[:_INLINE_CHARS], explanation=explanation, metadata=metadata)

    return score


async def _similarity(pair: Compared | None) -> float:
    """The ratio of two texts, computed in another process if one is long.

    A looping response takes difflib many seconds, with the GIL held.
    """
    if pair is None or max(map(len, pair)) <= _INLINE_CHARS:
        return similarity(pair)
    result = await subprocess([sys.executable, "-I", "-c", _GRADER], input=json.dumps(pair))
    if not result.success:
        raise RuntimeError(f"Grading a long response failed: {result.stderr}")
    return float(result.stdout)
