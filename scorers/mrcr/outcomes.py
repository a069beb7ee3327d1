"""The scorer that explains an MRCR score."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

from inspect_ai.scorer import Score, Scorer, Target, frequency, scorer
from inspect_ai.solver import TaskState

from inspect_tasks.logs.mrcr_records import Haystack, OutcomeRecord, ReplyRecord, RowRecord, SentRequest
from inspect_tasks.logs.names import DOUBT_KEY
from inspect_tasks.logs.statuses import (
    AcrossRows,
    Evidence,
    decide_statuses,
    hash_of_response,
)
from inspect_tasks.model_calls.requests import answering_time
from inspect_tasks.model_calls.tokens import tokens_seen
from inspect_tasks.scorers.mrcr.advice import ADVICE, MrcrWarning, advice, from_the_server
from inspect_tasks.scorers.mrcr.diagnosis import Diagnosis, Outcome, as_published
from inspect_tasks.scorers.mrcr.metrics import doubtful_samples
from inspect_tasks.scorers.mrcr.response import explain, no_response, response_of, sent_share
from inspect_tasks.scorers.scored_run import failed_with_nothing_to_grade

_WHOLE = 0.99

logger = logging.getLogger(__name__)


@scorer(metrics=[frequency(Outcome), doubtful_samples()])
def outcome() -> Scorer:
    """A label and an explanation for each MRCR response. Warns once of each kind of set-up fault."""
    watchers: defaultdict[str, _Watcher] = defaultdict(_Watcher)

    async def score(state: TaskState, target: Target) -> Score | None:
        if failed_with_nothing_to_grade(state):
            return None
        found, record = examine(state, target)
        evidence = Evidence(str(state.sample_id), RowRecord(**state.metadata), record)
        watchers[str(state.model)].add(state, evidence)
        ((status, _),) = decide_statuses([evidence])
        state.store.set(DOUBT_KEY, status == "doubtful")
        return Score(value=found.outcome.value, explanation=found.explanation, metadata=record.model_dump())

    return score


def examine(state: TaskState, target: Target) -> tuple[Diagnosis, OutcomeRecord]:
    """A sample's diagnosis, and the record from which its status is decided."""
    haystack = Haystack.load(state)
    sent = SentRequest.of(state.output)
    missing = no_response(state, haystack)
    found = missing or explain(state, target, haystack)
    share = sent_share(state, haystack)
    warnings = list(found.warnings)
    if share is not None and share < _WHOLE:
        warnings.append("shortened")
    wrong = as_published(haystack.needles, haystack.ordinal, found.returned, haystack.published)
    return found, OutcomeRecord(
        **dict(ReplyRecord.of(state.output)),
        returned=found.returned,
        tools=bool(state.tools or (sent and sent.tools)),
        warnings=list(warnings),
        tokens_seen=None if missing else tokens_seen(state.output),
        seconds=answering_time(str(state.model)),
        sent_share=share,
        control_token=found.control_token,
        response_hash=None if _is_explained(found) else hash_of_response(response_of(state), haystack.prefix),
        published=wrong.is_published if wrong else None,
        published_chance=wrong.chance if wrong else None,
    )


def _is_explained(found: Diagnosis) -> bool:
    """Whether the diagnosis accounts for the response's text. Truncation alone does not."""
    if found.returned is not None or found.outcome in (Outcome.DISTRACTOR, Outcome.OUTPUT_CUT):
        return True
    return any(kind not in ("input_cut", "window_full", "control_token") for kind in found.warnings)


@dataclass
class _Watcher:
    """Follows one model's responses, and gives each kind of warning once."""

    warned: set[MrcrWarning] = field(default_factory=set)
    across_rows: AcrossRows = field(default_factory=AcrossRows)

    def add(self, state: TaskState, evidence: Evidence) -> None:
        """Give a row's own warnings, and warn if several rows got one response or seem truncated."""
        outcome = evidence.outcome
        for kind in ADVICE:
            if kind in outcome.shown_warnings:
                share = f" It sent {outcome.sent_share:.1%} of the characters." if kind == "shortened" else ""
                self._warn(state, outcome, kind, share)
        self.across_rows.add(evidence)
        findings = self.across_rows.findings()
        if outcome.response_hash in findings.repeated:
            self._warn(state, outcome, "same_response", f" It reads {response_of(state)[:200]!r}.")
        if ceiling := findings.ceiling:
            detail = f" However long the prompt, it has counted at most {ceiling.highest:,} tokens."
            self._warn(state, outcome, "input_cut", detail)

    def _warn(self, state: TaskState, outcome: OutcomeRecord, kind: MrcrWarning, detail: str) -> None:
        if kind not in self.warned:
            self.warned.add(kind)
            text = advice(kind, [outcome]) + from_the_server(kind, state.output)
            logger.warning(f"MRCR {kind} with {state.model}, seen in {state.sample_id}: {text}{detail}")
