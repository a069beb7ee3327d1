"""What each sample of an MRCR run counts as. It is decided here alone. docs/scores.md describes it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from inspect_ai.log import EvalSampleSummary
from inspect_ai.scorer import Score

from inspect_tasks.core.bounds import ANY_SCORE, Bounds, exactly
from inspect_tasks.core.usage import ASKED_OLLAMA, ENOUGH_OUTPUT_TOKENS, ended_at_the_limit
from inspect_tasks.logs.across_rows import Counted, cut_to_one_count, given_one_response

Standing = Literal["graded", "refused", "doubtful", "missing"]

STANDINGS: tuple[Standing, ...] = ("graded", "refused", "doubtful", "missing")
"""From the one that says most about the model to the one that says least."""

_REFUSALS = {"overflow", "blocked"}
_NO_RESPONSE = {"no_response", "unrecorded", "empty_cell"}
_FAULTY_SET_UP = {"input_cut", "in_reasoning"}


@dataclass(frozen=True)
class Evidence:
    """What a sample's standing is decided from."""

    id: str
    row: Mapping[str, Any]
    """The sample's metadata."""
    response: Mapping[str, Any]
    """The metadata of its `outcome`."""
    failed: bool = False
    is_scored: bool = True

    @classmethod
    def of(cls, sample: EvalSampleSummary) -> Self:
        outcome = (sample.scores or {}).get("outcome")
        return cls(
            id=str(sample.id),
            row=sample.metadata,
            response=(outcome.metadata if outcome else None) or {},
            failed=not is_finished(sample),
            is_scored=logged_score(sample) is not None,
        )

    @property
    def warnings(self) -> set[str]:
        """The warnings that the sample drew by itself."""
        return set(self.response.get("troubles", []))

    @property
    def written(self) -> int:
        """The output tokens; 0 if the server counted none."""
        return self.response.get("tokens_written") or 0

    @property
    def counted(self) -> Counted | None:
        """The size of its prompt; None if that is not known, or is no evidence of a cut."""
        tokens = self.response.get("tokens_seen")
        server_has_told = self.response.get(ASKED_OLLAMA) or self.response.get("window")
        if not tokens or server_has_told or "shortened" in self.warnings:
            return None
        conversation = self.row["conversation"]
        return Counted(self.id, conversation, self.row.get("group", conversation), self.row["chars"], tokens)


class Ruling(NamedTuple):
    """A sample's standing, with its own warnings and those that show across the run."""

    standing: Standing
    warnings: frozenset[str]

    @property
    def is_result(self) -> bool:
        """Whether the sample tells how the model does, so that there is no need to run it again."""
        return self.standing in ("graded", "refused")


def rulings(run: Sequence[Evidence]) -> list[Ruling]:
    """The standing of each sample of a run, in order."""
    cut = set(cut_to_one_count([counted for each in run if (counted := each.counted)]))
    hashes = [each.response.get("response_hash") for each in run]
    repeated = given_one_response((each.id, text) for each, text in zip(run, hashes, strict=True) if text)
    most_written = max((each.written for each in run), default=0)
    found = []
    for each, response_hash in zip(run, hashes, strict=True):
        warnings = each.warnings
        if each.counted in cut:
            warnings.add("input_cut")
        if response_hash in repeated:
            warnings.add("same_response")
        found.append(Ruling(_standing(each, warnings, most_written), frozenset(warnings)))
    return found


def rulings_of(samples: Sequence[EvalSampleSummary]) -> list[Ruling]:
    return rulings([Evidence.of(sample) for sample in samples])


def score_by_standing(sample: EvalSampleSummary, standing: Standing, scorer: str = "ratio") -> float | None:
    """A sample's score in a mean. A refused one has 0, whatever its log holds, and a missing one none."""
    if standing == "missing":
        return None
    return 0.0 if standing == "refused" else logged_score(sample, scorer)


def bounds_by_standing(sample: EvalSampleSummary, standing: Standing) -> Bounds:
    """What a sample's `ratio` may be in a conclusion: an interval, a rank, a length or a verdict."""
    score = score_by_standing(sample, standing)
    return ANY_SCORE if score is None or standing == "doubtful" else exactly(score)


def is_finished(sample: EvalSampleSummary) -> bool:
    return sample.error is None and sample.completed


def logged_score(sample: EvalSampleSummary, scorer: str = "ratio") -> float | None:
    """The number that a scorer gave a sample; None if it left it unscored, which Inspect logs as NaN."""
    score: Score | None = (sample.scores or {}).get(scorer)
    if score is None or not isinstance(score.value, int | float) or math.isnan(score.value):
        return None
    return float(score.value)


def _standing(sample: Evidence, warnings: set[str], most_written: int) -> Standing:
    if sample.failed or warnings & _NO_RESPONSE:
        return "missing"
    if warnings & _REFUSALS:
        return "refused"
    if not sample.is_scored:
        return "missing"
    is_not_the_models = "same_response" in warnings and not sample.written
    if warnings & _FAULTY_SET_UP or is_not_the_models or _is_cut_early(sample, most_written):
        return "doubtful"
    return "graded"


def _is_cut_early(sample: Evidence, most_written: int) -> bool:
    """Whether a limit that the user did not set seems to have ended an output too soon."""
    response = sample.response
    if "output_cut" not in sample.warnings or sample.written >= ENOUGH_OUTPUT_TOKENS:
        return False
    if response.get("limit_is_users") and ended_at_the_limit(sample.written, response.get("max_tokens")):
        return False
    if "window_full" in sample.warnings:
        # Most servers do not say which of the two it was. A limit would have held for every row.
        was_the_window = response.get("window") or not ended_at_the_limit(sample.written, most_written)
        return not was_the_window
    return True
