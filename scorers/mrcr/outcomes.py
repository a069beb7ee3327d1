"""The scorer that explains an MRCR score."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

from inspect_ai.scorer import Score, Scorer, Target, frequency, scorer
from inspect_ai.solver import TaskState

from inspect_tasks.core.usage import tokens_seen
from inspect_tasks.data.rows import EMPTY_CELL, digest
from inspect_tasks.scorers.mrcr.across_rows import Counted, cut_to_one_count, given_one_response
from inspect_tasks.scorers.mrcr.diagnosis import Diagnosis, Outcome, as_published
from inspect_tasks.scorers.mrcr.response import explain, no_response, sent_share
from inspect_tasks.scorers.mrcr.warnings import MrcrWarning, message
from inspect_tasks.state.mrcr import Haystack, SentRequest
from inspect_tasks.state.running import current_run

_WHOLE = 0.99

logger = logging.getLogger(__name__)


@scorer(metrics=[frequency(Outcome)])
def outcome() -> Scorer:
    """A label and an explanation for each MRCR response. Warns once of each kind of set-up fault."""
    watchers: defaultdict[str, _Watcher] = defaultdict(_Watcher)

    async def score(state: TaskState, target: Target) -> Score:
        haystack = Haystack.load(state)
        sent = SentRequest.from_output(state.output)
        missing = no_response(state, haystack)
        found = missing or explain(state, target, haystack)
        share = sent_share(state, haystack)
        tokens = None if missing else tokens_seen(state.output)
        window = sent.window if sent else None
        response_hash = None if _is_explained(found) else digest(ascii(state.output.completion))[:12]

        watcher = watchers[str(state.model)]
        warnings = list(found.warnings)
        if (state.output.metadata or {}).get(EMPTY_CELL):
            warnings.append("empty_cell")
        for kind in warnings:
            watcher.warn(state, kind)
        if share is not None and share < _WHOLE:
            warnings.append("shortened")
            watcher.warn(state, "shortened", f" It sent {share:.1%} of the characters.")
        if tokens and not window:
            watcher.add_count(state, tokens)
        if response_hash:
            watcher.add_response(state, response_hash)

        metadata: dict[str, object] = {
            "returned": found.returned,
            "tools": bool(state.tools or (sent and sent.tools)),
            "troubles": warnings,
            "tokens_seen": tokens,
            "sent_share": share,
            "response_hash": response_hash,
        }
        if window:
            metadata["window"] = window
        if sent and sent.base_url is not None:
            metadata["base_url"] = sent.base_url
        if recall := as_published(haystack.needles, haystack.ordinal, found.returned, haystack.published):
            metadata |= {"published": recall.is_published, "published_chance": recall.chance}
        return Score(value=found.outcome.value, explanation=found.explanation, metadata=metadata)

    return score


def _is_explained(found: Diagnosis) -> bool:
    """Whether the diagnosis accounts for the response's text. A cut prompt or a full window does not."""
    if found.returned is not None or found.outcome in (Outcome.DISTRACTOR, Outcome.OUTPUT_CUT):
        return True
    return any(kind not in ("input_cut", "window_full") for kind in found.warnings)


@dataclass
class _Watcher:
    """Follows one model's responses, and gives each kind of warning once."""

    warned: set[MrcrWarning] = field(default_factory=set)
    highest: list[Counted] = field(default_factory=list)
    responses: list[tuple[str, str]] = field(default_factory=list)

    def add_count(self, state: TaskState, tokens: int) -> None:
        """Take in a row's prompt tokens, and warn if several rows seem cut to one count."""
        counted = Counted(
            id=str(state.sample_id),
            conversation=state.metadata["conversation"],
            chars=state.metadata["chars"],
            tokens=tokens,
        )
        self.highest = [row for row in self.highest if row.tokens >= tokens] + [counted]
        if cut := cut_to_one_count(self.highest):
            detail = f" {len(cut)} different prompts were all counted as {cut[0].tokens:,} tokens."
            self.warn(state, "input_cut", detail)

    def add_response(self, state: TaskState, response_hash: str) -> None:
        """Take in a row's unexplained response, and warn if several rows got the same."""
        if "same_response" not in self.warned:
            self.responses.append((str(state.sample_id), response_hash))
            if given_one_response(self.responses):
                self.warn(state, "same_response", f" It reads {state.output.completion[:200]!r}.")

    def warn(self, state: TaskState, kind: MrcrWarning, detail: str = "") -> None:
        if kind not in self.warned:
            self.warned.add(kind)
            run = current_run.get()
            text = message(kind, state.output, run.spec if run else None)
            logger.warning(f"MRCR {kind} with {state.model}, seen in {state.sample_id}: {text}{detail}")
