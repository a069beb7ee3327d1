# inspect-evals-lint: ignore-file[private_api_imports] -- see "Workarounds" in docs/development.md
"""The context variables in which Inspect keeps a running sample's model, transcript, id and sandboxes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from inspect_ai.log import Transcript
from inspect_ai.model import GenerateConfig, Model
from inspect_ai.util import SandboxEnvironment, sandbox

from inspect_tasks.internals import needed, wanted


@contextmanager
def as_the_active_model(model: Model, settings: Callable[[GenerateConfig], GenerateConfig]) -> Iterator[None]:
    """Make `get_model()` give this model, with the settings that a function makes of the run's."""
    with needed("give later attempts to a second model"):
        from inspect_ai.model._generate_config import active_generate_config_context_var as config
        from inspect_ai.model._model import active_model_context_var
    with holding(active_model_context_var, model), holding(config, settings(config.get())):
        yield


@contextmanager
def request_unlogged() -> Iterator[None]:
    """Give a provider a transcript that keeps no request, in place of the sample's.

    A provider copies its request into the transcript before it sends it. For a long conversation that costs
    more than all else in the sample. Request ids and retries are written to the call's event, and are kept.
    """
    with ExitStack() as until_the_end:
        with wanted("inspect-tasks will be slower, and write larger logs"):
            from inspect_ai.log._transcript import _transcript

            until_the_end.enter_context(holding(_transcript, Transcript(log_model_api=False)))
        yield


@contextmanager
def routed_by(key: str) -> Iterator[None]:
    """Show a provider this key as the running sample's id.

    OpenRouter, Fireworks, Cloudflare, Meta, Mistral and xAI send requests with one id to one server, which
    has their common start in its prompt cache.
    """
    with ExitStack() as until_the_end:
        with wanted("inspect-tasks may miss the provider's prompt cache, and so cost more"):
            from inspect_ai.log._samples import _sample_active

            until_the_end.enter_context(holding(_sample_active, _WithAnotherId(_sample_active.get(), key)))
            until_the_end.enter_context(holding(is_routed, True))
        yield


is_routed: ContextVar[bool] = ContextVar("is_routed", default=False)


def sample_sandboxes() -> list[SandboxEnvironment]:
    """All the running sample's sandboxes. Inspect gives one only by its name."""
    try:
        default = sandbox()
    except ProcessLookupError:
        return []
    with needed("remove hidden tests from a sample's sandboxes"):
        from inspect_ai.util._sandbox.context import sandbox_environments_context_var

        found = list(dict.fromkeys(sandbox_environments_context_var.get().values()))
        if default not in found:
            raise LookupError("the default sandbox is not among the sample's")
    return found


class _WithAnotherId:
    """Stands for Inspect's object of the running sample in all but its id."""

    def __init__(self, sample: Any, id: str) -> None:
        if not hasattr(sample, "sample_uuid"):
            raise AttributeError("the running sample has no sample_uuid")
        vars(self).update(_sample=sample, sample_uuid=id)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sample, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._sample, name, value)


@contextmanager
def holding(variable: ContextVar[Any], value: object) -> Iterator[None]:
    """Give a context variable a value within this block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
