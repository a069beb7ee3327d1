"""The address of the server that a run used. Inspect logs one only if it was given as an option."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from inspect_ai.log import EvalSampleSummary, EvalSpec
from inspect_ai.model import Model

from inspect_tasks.core.arguments import listing
from inspect_tasks.core.secrets import public_url

_SCORERS_THAT_LOG_IT = ("outcome", "retry_reward")


class Address(NamedTuple):
    """Where a run's requests went, without credentials."""

    given: str | None
    """What `--model-base-url` said."""
    used: str | None
    """What `address_of` said; None if the log does not hold that."""

    @classmethod
    def logged(cls, spec: EvalSpec, samples: Iterable[EvalSampleSummary]) -> Self:
        """The address in a log. Its shards, or its `eval-retry`, may have used several."""
        used = {
            (score.metadata or {}).get("base_url")
            for sample in samples
            for name, score in (sample.scores or {}).items()
            if name in _SCORERS_THAT_LOG_IT
        }
        known = sorted({public_url(address) for address in used if address is not None})
        return cls(given=_given(spec), used=listing(known) if known else None)

    @classmethod
    def running(cls, spec: EvalSpec, model: Model) -> Self:
        # The vllm provider finds its address only with its first request.
        return cls(given=_given(spec), used=address_of(model) or None)

    def differences(self, other: Self) -> list[str]:
        """A phrase for how two addresses differ, if they do: those used where both are known."""
        both_known = self.used is not None and other.used is not None
        first, second = (self.used, other.used) if both_known else (self.given, other.given)
        if (first or "").rstrip("/") == (second or "").rstrip("/"):
            return []
        return [f"base_url ({first or None} and {second or None})"]


def address_of(model: Model) -> str:
    """A model's address; empty for its provider's default, and for a server that Inspect itself started."""
    # Such a server gets a new port in each run.
    if getattr(model.api, "server_is_running", False):
        return ""
    return public_url(model.api.base_url or "")


def _given(spec: EvalSpec) -> str | None:
    return public_url(spec.model_base_url) if spec.model_base_url else None
