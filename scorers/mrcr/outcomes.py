"""The scorer that explains an MRCR score."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

from inspect_ai.scorer import Score, Scorer, Target, frequency, scorer
from inspect_ai.solver import TaskState

from inspect_tasks.data.rows import digest
from inspect_tasks.scorers.mrcr.diagnosis import Outcome, as_published
from inspect_tasks.scorers.mrcr.remedies import REMEDIES, Trouble
from inspect_tasks.scorers.mrcr.response import explain, no_response, sent_share, tokens_seen
from inspect_tasks.scorers.mrcr.signs import Counted, cut_to_one_count, given_one_response
from inspect_tasks.state.mrcr import Haystack, SentRequest

_WHOLE = 0.99

logger = logging.getLogger(__name__)


@scorer(metrics=[frequency(Outcome)])
def outcome() -> Scorer:
    """A label and an explanation for each MRCR response. Warns once of each kind of set-up fault."""
    runs: defaultdict[str, _Run] = defaultdict(_Run)

    async def score(state: TaskState, target: Target) -> Score:
        haystack, sent = Haystack.load(state), SentRequest.from_output(state.output)
        missing = no_response(state, haystack)
        found = missing or explain(state, target, haystack)
        share, tokens = sent_share(state, haystack), None if missing else tokens_seen(state.output)
        troubles: list[Trouble] = [*found.troubles]
        if share is not None and share < _WHOLE:
            troubles.append("shortened")
        explained = (
            found.returned or found.outcome == Outcome.DISTRACTOR or set(found.troubles) - {"input_cut"}
        )
        response = digest(ascii(state.output.completion))[:12] if not explained else None
        runs[str(state.model)].watch(state, troubles, tokens, response, share)
        recall = as_published(haystack.needles, haystack.ordinal, found.returned, haystack.published)
        return Score(
            value=found.outcome.value,
            explanation=found.explanation,
            metadata={
                "returned": found.returned,
                "tools": bool(state.tools or (sent and sent.tools)),
                "troubles": troubles,
                "tokens_seen": tokens,
                "sent_share": share,
                "response_hash": response,
                **({"published": recall[0], "published_chance": recall[1]} if recall else {}),
            },
        )

    return score


@dataclass
class _Run:
    """What has been seen of one model's responses."""

    warned: set[Trouble] = field(default_factory=set)
    highest: list[Counted] = field(default_factory=list)
    responses: list[tuple[str, str]] = field(default_factory=list)

    def watch(
        self,
        state: TaskState,
        troubles: list[Trouble],
        tokens: int | None,
        response: str | None,
        share: float | None,
    ) -> None:
        id = str(state.sample_id)
        for trouble in troubles:
            self._warn(
                state, trouble, f" It sent {share:.1%} of the characters." if trouble == "shortened" else ""
            )
        if tokens:
            counted = Counted(id, state.metadata["conversation"], state.metadata["chars"], tokens)
            self.highest = [row for row in self.highest if row.tokens >= tokens] + [counted]
            if cut := cut_to_one_count(self.highest):
                self._warn(
                    state,
                    "input_cut",
                    f" {len(cut)} different prompts were all counted as {cut[0].tokens:,} tokens.",
                )
        if response and "same_response" not in self.warned:
            self.responses.append((id, response))
            if given_one_response(self.responses):
                self._warn(state, "same_response", f" It reads {state.output.completion[:200]!r}.")

    def _warn(self, state: TaskState, trouble: Trouble, detail: str) -> None:
        if trouble not in self.warned:
            self.warned.add(trouble)
            logger.warning(
                f"MRCR {trouble} with {state.model}, seen in {state.sample_id}: {REMEDIES[trouble]}{detail}"
            )
