"""What MRCR writes into a log. Its writers and its readers share these records."""

import re
from typing import Any, Self

from inspect_ai.log import EvalSpec
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import SampleScore
from inspect_ai.solver import TaskState
from pydantic import BaseModel, Field, field_validator

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.logs import older
from inspect_tasks.model_calls.tokens import ASKED_OLLAMA, written_tokens
from inspect_tasks.mrcr_data.bins import BY_LABEL, Cell
from inspect_tasks.mrcr_data.origins import Origin
from inspect_tasks.mrcr_data.rows import Format

UNRECORDED = "mrcr:unrecorded"
"""In an output's metadata: the file of recorded responses has none for this row."""

EMPTY_CELL = "mrcr:empty_cell"
"""In an output's metadata: it is an empty cell of a CSV file, and so may stand for no response at all."""

DECIDING_SCORE = "lenient_ratio"
"""For a retry around MRCR. By `ratio`, a right copy with other whitespace around it would be wrong."""

_RUN = "mrcr"
_HAYSTACK = "mrcr:haystack"
_SENT = "mrcr:sent"
_FILLER = re.compile(r"keep.?alive|heart.?beat|ping", re.IGNORECASE)


class GateRecord(BaseModel):
    """What a gate tested its rows against."""

    baseline: str
    """A hash of the baseline's scores in these rows."""
    margin: float
    bin_margin: float


class RunRecord(BaseModel):
    """In the log's metadata: the data, and the rows that the task's arguments selected."""

    data: Origin
    cells: dict[str, str]
    """Each cell's ids, joined by spaces. From these a report knows the rows that never ran."""
    skipped: dict[str, str] = {}
    """Likewise the rows that `skip` left out, which belong to the run though other logs hold them."""
    continues: list[str] = []
    """The task ids of those logs. A task keeps its id when it is resumed."""
    version: int
    release: str | None = None
    """The version of this package."""
    on_overflow: str
    threshold: float | None
    gate: GateRecord | None = None
    verdict: str | None = None
    """A gate's, with its reason, once it has ended."""
    rows_in_file: dict[str, int] = {}
    """All the rows that each cell has, for DeepMind's source and users' files."""
    shares_conversations: bool = False
    seeds_by_row: bool = False
    """Whether `--seed` gives each row and epoch a seed of its own, and not the same to all."""
    deciding_score: str | None = DECIDING_SCORE

    @property
    def is_adaptive(self) -> bool:
        """Whether it is a search or a gate, whose scores decide which rows run."""
        return bool(self.threshold or self.gate)

    def as_metadata(self) -> dict[str, Any]:
        return {_RUN: self.model_dump(exclude_defaults=True)}

    @classmethod
    def of(cls, spec: EvalSpec) -> Self | None:
        """A log's record; None for another task, whose metadata may use the same name."""
        stored = (spec.metadata or {}).get(_RUN)
        if not (isinstance(stored, dict) and "cells" in stored):
            return None
        return cls(**older.run_fields(stored, spec))


class NeedlePlace(BaseModel):
    """The part of a sample's metadata that is known once its conversation is read, if a needle is found."""

    ordinal: int | None = None
    """The needle that is asked for, from 1."""
    depth: float | None = None
    """Where it starts, from 0 to 1 by characters."""


class RowRecord(NeedlePlace):
    """A sample's metadata."""

    needles: int
    bin: str
    row: int
    chars: int
    conversation: str
    group: str = Field(default_factory=lambda row: row["conversation"])
    """Equal for rows that ask among the same needles. Where a log lacks it, the conversation errs wide."""
    rows_in_bin: int
    dealt_from: str | None = None
    """Under `deal`, the published conversation."""
    threshold: float | None = None
    """In a search, its threshold."""
    gated: bool | None = None
    """True in a gate."""

    @property
    def cell(self) -> Cell:
        return Cell(self.needles, BY_LABEL[self.bin])

    @classmethod
    def of(cls, score: SampleScore) -> Self:
        return cls.model_validate(score.sample_metadata)


class Haystack(BaseModel):
    """In a sample's store: what the scorers need of its conversation, also under `inspect score`."""

    format: Format
    prefix: str
    needles: list[str]
    ordinal: int | None
    chars_per_token: float
    by_reference: bool
    """Whether the messages hold a reference in place of the conversation."""
    chars: int | None = None
    published: str | None = None
    """For a dealt row, the needle that stood in the wanted place before."""

    def save(self, state: TaskState) -> None:
        state.store.set(_HAYSTACK, self.model_dump())

    @classmethod
    def load(cls, state: TaskState) -> Self:
        if _HAYSTACK not in state.store:
            raise InputError(
                f"Sample {state.sample_id} has no MRCR conversation. The scorers ratio, lenient_ratio and "
                "outcome of inspect_tasks need the set-up step of inspect_tasks/mrcr. To score a log with "
                "another scorer of the same name, pass --scorer FILE.py@NAME."
            )
        return cls(**state.store.get(_HAYSTACK))


class SentRequest(BaseModel):
    """In an output's metadata, and so in Inspect's cache too: the request behind it."""

    chars: int
    tools: int
    max_tokens: int | None
    expanded: bool
    """Whether a reference was replaced by its conversation."""
    window: int | None = None
    """The server's window in tokens, where Ollama or llama.cpp told it."""
    base_url: str | None = None
    fingerprint: str | None = None
    """The reply's `system_fingerprint`."""
    limit_is_users: bool | None = None
    """Whether the user set `max_tokens`."""
    words: int | None = None
    """The words that were sent, where the server counted few tokens for so many characters."""
    evidence_of_truncation: str | None = None
    """A sentence on a truncation of the prompt that these counts would not show."""

    def as_metadata(self) -> dict[str, Any]:
        return {_SENT: self.model_dump(exclude_unset=True)}

    @classmethod
    def of(cls, output: ModelOutput) -> Self | None:
        stored = (output.metadata or {}).get(_SENT)
        return cls(**older.request_fields(stored, output)) if stored else None


class RatioRecord(BaseModel):
    """The metadata of a sample's `ratio`."""

    grader: str | None = None
    """Only DeepMind's has a name. Scores by two graders cannot be compared."""
    success: bool | None = None
    """Whether the outcome is `exact`. Without this, Inspect Scout takes any score above 0 for a success."""


class ReplyRecord(BaseModel):
    """The part of an `outcome`'s metadata that is about the output, which a log's summaries do not hold."""

    tokens_written: int = 0
    model: str | None = None
    """The model that the reply names."""
    ollama_was_asked: bool = False
    chars: int | None = None
    """The characters of the request, with whatever a solver added to the conversation."""
    max_tokens: int | None = None
    limit_is_users: bool | None = None
    window: int | None = None
    base_url: str | None = None
    fingerprint: str | None = None

    @field_validator("model")
    @classmethod
    def _is_no_filler(cls, name: str | None) -> str | None:
        """A stream is named after its first chunk, which some servers send only to keep the connection."""
        return None if name and _FILLER.fullmatch(name) else name

    @property
    def server_told_its_window(self) -> bool:
        """Whether the server is one that refuses a long prompt, so that its count need not be checked."""
        return self.ollama_was_asked or bool(self.window)

    @staticmethod
    def of(output: ModelOutput) -> "ReplyRecord":
        marks = output.metadata or {}
        sent = SentRequest.of(output)
        return ReplyRecord(
            tokens_written=written_tokens(output.usage) if output.usage else 0,
            # Where the server refused, the name is only the one that was asked for.
            model=None if output.error or marks.get(UNRECORDED) else output.model,
            ollama_was_asked=ASKED_OLLAMA in marks,
            **(sent.model_dump(include=set(ReplyRecord.model_fields)) if sent else {}),
        )


class OutcomeRecord(ReplyRecord, serialize_by_alias=True, validate_by_name=True):
    """The metadata of a sample's `outcome`."""

    returned: int | None = None
    """The needle that the response copies, from 1."""
    tools: bool = False
    warnings: list[str] = Field(default=[], validation_alias="troubles", serialization_alias="troubles")
    """Those that the sample drew by itself."""
    tokens_seen: int | None = None
    """The size of the prompt as the server counted it."""
    seconds: float | None = None
    """How long the model took to answer the sample's calls; None if Inspect's cache answered one."""
    sent_share: float | None = None
    control_token: str | None = None
    """A token of the chat template that the server left in the response."""
    response_hash: str | None = None
    """Equal for one response, where the diagnosis does not account for it."""
    published: bool | None = None
    """For a wrong needle in a dealt row: whether it is the published answer."""
    published_chance: float | None = None
    """The chance of that for a wrong needle picked at random."""

    @property
    def is_truncated_by_limit_or_window(self) -> bool:
        """Whether the response was truncated, and nothing tells if by an output limit or a full window."""
        return "output_cut" in self.warnings and "window_full" in self.warnings and not self.window

    @property
    def reached_its_limit(self) -> bool:
        return "output_cut" in self.warnings or 0 < (self.max_tokens or 0) <= self.tokens_written

    @property
    def shown_warnings(self) -> list[str]:
        """The warnings to show, without those whose cause another of them names."""
        if self.is_truncated_by_limit_or_window:
            return [kind for kind in self.warnings if kind != "window_full"]
        if self.control_token:
            return [kind for kind in self.warnings if kind != "bad_prefix"]
        return self.warnings
