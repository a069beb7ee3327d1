"""What MRCR's set-up step and its requests record for the scorers."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from inspect_ai.model import ModelOutput
from inspect_ai.solver import TaskState

from inspect_tasks.core.arguments import InputError
from inspect_tasks.core.usage import ASKED_OLLAMA, written_tokens
from inspect_tasks.data.rows import UNRECORDED, Format

_HAYSTACK = "mrcr:haystack"
_SENT = "mrcr:sent"


@dataclass(frozen=True)
class Haystack:
    """What the scorers need of a conversation.

    Kept in the sample's store, so that a log can be scored again without the data.
    """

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
        state.store.set(_HAYSTACK, asdict(self))

    @classmethod
    def load(cls, state: TaskState) -> Self:
        if _HAYSTACK not in state.store:
            raise InputError(
                f"Sample {state.sample_id} has no MRCR conversation. The scorers ratio, lenient_ratio and "
                "outcome of inspect_tasks need the set-up step of inspect_tasks/mrcr. To score a log with "
                "another scorer of the same name, pass --scorer FILE.py@NAME."
            )
        return cls(**state.store.get(_HAYSTACK))


@dataclass(frozen=True)
class SentRequest:
    """The request behind an output. It rides in the output's metadata, and so through `--cache`."""

    chars: int
    tools: int
    max_tokens: int | None
    expanded: bool
    """Whether a reference was replaced by its conversation."""
    window: int | None = None
    """The server's window in tokens, where Ollama or llama.cpp told it."""
    cut_to_window: bool = False
    """Whether release 0.3.0 found that Ollama had cut the prompt. Later ones do not send such a prompt."""
    base_url: str | None = None
    """The server's address, which releases up to 0.2.0 did not record."""
    limit_is_users: bool | None = None
    """Whether the user set `max_tokens`, which releases up to 0.3.0 did not record."""
    words: int | None = None
    """The words that were sent, where the server counted few tokens for so many characters."""

    def as_metadata(self) -> dict[str, Any]:
        return {_SENT: asdict(self)}

    @classmethod
    def from_output(cls, output: ModelOutput) -> Self | None:
        fields = (output.metadata or {}).get(_SENT)
        return cls(**fields) if fields else None


def reply_metadata(output: ModelOutput) -> dict[str, Any]:
    """What a sample's `outcome` records of its output, as a log's summaries hold no outputs."""
    sent = SentRequest.from_output(output)
    metadata: dict[str, Any] = {
        "tokens_written": written_tokens(output.usage) if output.usage else 0,
        # Where the server refused, the name is only the one that was asked for.
        "model": None if output.error or (output.metadata or {}).get(UNRECORDED) else output.model,
    }
    if (output.metadata or {}).get(ASKED_OLLAMA):
        metadata[ASKED_OLLAMA] = True
    if sent:
        optional = {"limit_is_users": sent.limit_is_users, "window": sent.window, "base_url": sent.base_url}
        metadata["max_tokens"] = sent.max_tokens
        metadata |= {name: value for name, value in optional.items() if value is not None}
    return metadata
