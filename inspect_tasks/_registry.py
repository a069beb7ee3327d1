"""Inspect's entry point. It is imported by every `inspect` command, so all of it must be quick to import."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from inspect_ai.scorer import Scorer, scorer
from inspect_ai.util import registry_info

from inspect_tasks import baselines, mrcr, retry, scorers

__all__ = ["baselines", "mrcr", "retry"]


def _register_without_package(factory: Callable[..., Scorer]) -> None:
    """Logs name a scorer without its package, so `inspect score LOG` looks for it so (Inspect issue 4541)."""

    @wraps(factory)
    def alias(*args: Any, **kwargs: Any) -> Scorer:
        return factory(*args, **kwargs)

    # Inspect takes the package from the module, so a module that does not exist gives none.
    alias.__module__ = "inspect_tasks without its name"
    scorer(metrics=registry_info(factory).metadata["metrics"])(alias)


for _name in scorers.__all__:
    _register_without_package(getattr(scorers, _name))
