"""Decides the status of each MRCR sample. docs/scores.md has the rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from inspect_tasks.logs.mrcr_records import OutcomeRecord, RowRecord
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.logs.truncation import Ceiling, Counted, PromptCounts
from inspect_tasks.model_calls.tokens import ENOUGH_OUTPUT_TOKENS, ended_at_the_limit
from inspect_tasks.mrcr_data.rows import digest
from inspect_tasks.stats.scores import ANY_SCORE, Bounds, exactly

Status = Literal["graded", "refused", "doubtful", "missing"]

STATUSES: tuple[Status, ...] = ("graded", "refused", "doubtful", "missing")
"""From the one that says most about the model to the one that says least."""

REFUSALS = {"overflow", "blocked"}
_NO_RESPONSE = {"no_response", "unrecorded", "empty_cell"}
_FAULTY_SET_UP = {"input_cut", "in_reasoning", "control_token", "no_usage"}

_FEWEST_ROWS = 3


class Evidence(NamedTuple):
    """What a sample's status is decided from."""

    id: str
    row: RowRecord
    outcome: OutcomeRecord
    failed: bool = False
    is_scored: bool = True

    @property
    def counted(self) -> Counted | None:
        """The size of its prompt; None if that is not known, or is no evidence of truncation."""
        outcome = self.outcome
        if not outcome.tokens_seen or outcome.server_told_its_window or "shortened" in outcome.warnings:
            return None
        chars = outcome.chars or self.row.chars
        is_truncated = "input_cut" in outcome.warnings
        return Counted(self.row.conversation, self.row.group, chars, outcome.tokens_seen, is_truncated)


class SampleStatus(NamedTuple):
    """A sample with its status, its own warnings and those that show across the run."""

    sample: LoggedSample
    status: Status
    warnings: set[str]

    @property
    def is_result(self) -> bool:
        """Whether the sample tells how the model does, so that there is no need to run it again."""
        return self.status in ("graded", "refused")

    @property
    def bounds(self) -> Bounds:
        """What its `ratio` may be in a conclusion: an interval, a rank, a length or a verdict."""
        score = self.score()
        return ANY_SCORE if score is None or self.status == "doubtful" else exactly(score)

    def score(self, scorer: str = "ratio") -> float | None:
        """Its score in a mean. A refused one has 0, whatever its log holds, and a missing one none."""
        if self.status == "missing":
            return None
        return 0.0 if self.status == "refused" else self.sample.score(scorer)


def evidence_of(sample: LoggedSample) -> Evidence:
    is_scored = sample.score() is not None
    return Evidence(sample.id, sample.row, sample.outcome, failed=not sample.is_finished, is_scored=is_scored)


def statuses_of(samples: Sequence[LoggedSample]) -> list[SampleStatus]:
    found = decide_statuses(list(map(evidence_of, samples)))
    return [SampleStatus(sample, *own) for sample, own in zip(samples, found, strict=True)]


def decide_statuses(run: Sequence[Evidence]) -> Iterator[tuple[Status, set[str]]]:
    """The status and the warnings of each sample of a run, in order."""
    across_rows = AcrossRows()
    for each in run:
        across_rows.add(each)
    return map(across_rows.findings().status_of, run)


class RunFindings(NamedTuple):
    """What shows only across a run's samples, and can change the status of any."""

    ceiling: Ceiling | None = None
    """Where the server seems to truncate prompts."""
    repeated: frozenset[str] = frozenset()
    """The hashes of the responses that several rows got."""
    most_written: int = 0

    def may_differ(self, other: "RunFindings", sample: Evidence) -> bool:
        """Whether a sample's status may differ under other findings. This is quick to tell."""
        if sample.outcome.warnings or sample.outcome.response_hash:
            return True
        return self.ceiling != other.ceiling and self._is_truncated(sample) != other._is_truncated(sample)

    def status_of(self, sample: Evidence) -> tuple[Status, set[str]]:
        warnings = set(sample.outcome.shown_warnings)
        if self._is_truncated(sample):
            warnings.add("input_cut")
        if sample.outcome.response_hash in self.repeated:
            warnings.add("same_response")
        if self.most_written and _has_no_counts(sample.outcome):
            warnings.add("no_usage")
        status = _status(sample, warnings, self.most_written)
        if status == "graded" and not (sample.outcome.tokens_seen or sample.outcome.server_told_its_window):
            warnings.add("unchecked")
        return status, warnings

    def _is_truncated(self, sample: Evidence) -> bool:
        return bool(self.ceiling and (counted := sample.counted) and self.ceiling.has_truncated(counted))


class AcrossRows:
    """Gathers those findings, one sample at a time."""

    def __init__(self) -> None:
        self._counts = PromptCounts()
        self._rows_by_response: defaultdict[str, set[str]] = defaultdict(set)
        self._repeated: frozenset[str] = frozenset()
        self._most_written = 0

    def add(self, sample: Evidence) -> None:
        self._most_written = max(self._most_written, sample.outcome.tokens_written)
        if (response := sample.outcome.response_hash) and response not in self._repeated:
            self._rows_by_response[response].add(sample.id)
            if len(self._rows_by_response[response]) >= _FEWEST_ROWS:
                self._repeated |= {response}
        if counted := sample.counted:
            self._counts.add(counted)

    def findings(self) -> RunFindings:
        return RunFindings(self._counts.ceiling(), self._repeated, self._most_written)


def _status(sample: Evidence, warnings: set[str], most_written: int) -> Status:
    if sample.failed or warnings & _NO_RESPONSE:
        return "missing"
    if warnings & REFUSALS:
        return "refused"
    if not sample.is_scored:
        return "missing"
    outcome = sample.outcome
    has_read_and_said_nothing = outcome.response_hash == hash_of_response("", "") and bool(
        outcome.tokens_seen
    )
    is_not_the_models = "same_response" in warnings and not (
        outcome.tokens_written or has_read_and_said_nothing
    )
    if warnings & _FAULTY_SET_UP or is_not_the_models or _is_truncated_early(outcome, most_written):
        return "doubtful"
    return "graded"


def _has_no_counts(outcome: OutcomeRecord) -> bool:
    """Whether a response copies nothing and came with no token counts, as a proxy's error text does."""
    return bool(outcome.response_hash) and not (outcome.tokens_seen or outcome.tokens_written)


def _is_truncated_early(outcome: OutcomeRecord, most_written: int) -> bool:
    """Whether a limit that the user did not set seems to have ended an output too soon."""
    written = outcome.tokens_written
    if "output_cut" not in outcome.warnings or written >= ENOUGH_OUTPUT_TOKENS:
        return False
    if outcome.limit_is_users and ended_at_the_limit(written, outcome.max_tokens):
        return False
    if "window_full" in outcome.warnings:
        # Most servers do not say which of the two it was. A limit would have held for every row.
        was_the_window = outcome.window or not ended_at_the_limit(written, most_written)
        return not was_the_window
    return True


def hash_of_response(response: str, prefix: str) -> str:
    """A hash that is equal for one response. A proxy's error may differ in a request's id or a time."""
    if prefix not in response:
        response = " ".join(word for word in response.split(" ") if not any(map(str.isdigit, word)))
    return digest(ascii(response))[:12]
