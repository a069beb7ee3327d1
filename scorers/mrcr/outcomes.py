"""The scorer that explains an MRCR score."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

from inspect_ai.scorer import Score, Scorer, Target, frequency, scorer
from inspect_ai.solver import TaskState

from inspect_tasks.core.usage import tokens_seen
from inspect_tasks.data.rows import digest
from inspect_tasks.logs.across_rows import Counted, cut_to_one_count, given_one_response
from inspect_tasks.logs.standings import Evidence
from inspect_tasks.scorers.mrcr.diagnosis import Diagnosis, Outcome, as_published
from inspect_tasks.scorers.mrcr.metrics import doubtful_samples
from inspect_tasks.scorers.mrcr.response import explain, no_response, sent_share
from inspect_tasks.scorers.mrcr.submission import response_of
from inspect_tasks.scorers.mrcr.warnings import MrcrWarning, advice, from_the_server
from inspect_tasks.state.mrcr import Haystack, SentRequest, reply_metadata
from inspect_tasks.state.running import current_run

_WHOLE = 0.99

logger = logging.getLogger(__name__)


@scorer(metrics=[frequency(Outcome), doubtful_samples()])
def outcome() -> Scorer:
    """A label and an explanation for each MRCR response. Warns once of each kind of set-up fault."""
    watchers: defaultdict[str, _Watcher] = defaultdict(_Watcher)

    async def score(state: TaskState, target: Target) -> Score:
        haystack = Haystack.load(state)
        sent = SentRequest.from_output(state.output)
        missing = no_response(state, haystack)
        found = missing or explain(state, target, haystack)
        share = sent_share(state, haystack)
        response_hash = None if _is_explained(found) else _likeness(response_of(state), haystack.prefix)

        watcher = watchers[str(state.model)]
        warnings = list(found.warnings)
        for kind in warnings:
            watcher.warn(state, kind)
        if share is not None and share < _WHOLE:
            warnings.append("shortened")
            watcher.warn(state, "shortened", f" It sent {share:.1%} of the characters.")
        if response_hash:
            watcher.add_response(state, response_hash)

        metadata: dict[str, object] = {
            "returned": found.returned,
            "tools": bool(state.tools or (sent and sent.tools)),
            "troubles": warnings,
            "tokens_seen": None if missing else tokens_seen(state.output),
            "sent_share": share,
            "response_hash": response_hash,
            **reply_metadata(state.output),
        }
        if counted := Evidence(str(state.sample_id), state.metadata, metadata).counted:
            watcher.add_count(state, counted)
        if recall := as_published(haystack.needles, haystack.ordinal, found.returned, haystack.published):
            metadata |= {"published": recall.is_published, "published_chance": recall.chance}
        return Score(value=found.outcome.value, explanation=found.explanation, metadata=metadata)

    return score


def _likeness(response: str, prefix: str) -> str:
    """A hash that is equal for one response. A proxy's error may differ in a request's id or a time."""
    if prefix not in response:
        response = " ".join(word for word in response.split(" ") if not any(map(str.isdigit, word)))
    return digest(ascii(response))[:12]


def _is_explained(found: Diagnosis) -> bool:
    """Whether the diagnosis accounts for the response's text. A cut prompt or a full window does not."""
    if found.returned is not None or found.outcome in (Outcome.DISTRACTOR, Outcome.OUTPUT_CUT):
        return True
    return any(kind not in ("input_cut", "window_full") for kind in found.warnings)


@dataclass
class _Watcher:
    """Follows one model's responses, and gives each kind of warning once."""

    warned: set[MrcrWarning] = field(default_factory=set)
    counts: list[Counted] = field(default_factory=list)
    highest: int = 0
    responses: list[tuple[str, str]] = field(default_factory=list)

    def add_count(self, state: TaskState, counted: Counted) -> None:
        """Take in a row's prompt tokens, and warn if several rows seem cut to one count."""
        self.counts.append(counted)
        is_a_tie = counted.tokens == self.highest
        self.highest = max(self.highest, counted.tokens)
        if is_a_tie and "input_cut" not in self.warned and (cut := cut_to_one_count(self.counts)):
            detail = f" {len(cut)} different prompts were all counted as {cut[0].tokens:,} tokens."
            self.warn(state, "input_cut", detail)

    def add_response(self, state: TaskState, response_hash: str) -> None:
        """Take in a row's unexplained response, and warn if several rows got the same."""
        if "same_response" not in self.warned:
            self.responses.append((str(state.sample_id), response_hash))
            if given_one_response(self.responses):
                self.warn(state, "same_response", f" It reads {response_of(state)[:200]!r}.")

    def warn(self, state: TaskState, kind: MrcrWarning, detail: str = "") -> None:
        if kind not in self.warned:
            self.warned.add(kind)
            run = current_run.get()
            text = advice(kind, run.spec if run else None) + from_the_server(kind, state.output)
            logger.warning(f"MRCR {kind} with {state.model}, seen in {state.sample_id}: {text}{detail}")
