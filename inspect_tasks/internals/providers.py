"""The parts of Inspect's providers that the guard replaces or changes."""

from collections.abc import Sequence

from inspect_ai.model import Model

from inspect_tasks.internals import needed, wanted

_OF_EVERY_PROVIDER = ("generate", "should_retry", "is_auth_failure", "max_tokens")


def methods_to_replace(model: Model, needs: Sequence[str], wants: Sequence[str]) -> list[str]:
    """The methods of a model's provider that the guard stands in for. Checks that it has those expected."""
    with needed(f"check the replies of {model}"):
        for name in [*_OF_EVERY_PROVIDER, *needs]:
            getattr(model.api, name)
    with wanted("inspect-tasks may be slower, time out sooner or cost more"):
        for name in wants:
            getattr(model.api, name)
    others = ("on_response", "resolved_read_timeout")
    return [*_OF_EVERY_PROVIDER, *(name for name in others if hasattr(model.api, name))]
