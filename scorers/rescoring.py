"""Lets a bare `inspect score LOG` find packaged scorers.

A log names its scorers without their package, and Inspect looks for them so (Inspect issue 4541).
"""

from typing import Any

from inspect_ai.log import EvalLog
from inspect_ai.scorer import Scorer, scorer
from inspect_ai.util import registry_create, registry_info

from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.names import SCORERS, is_ours
from inspect_tasks.logs.retry_records import BaseRecord


def register_scorers_of(header: EvalLog) -> None:
    """Register a log's packaged scorers under their bare names, if it is one of this package's.

    For any other log those names could hide a user's own scorers.
    """
    for name, options in _packaged_scorers(header).items():
        _register_bare(name, options)


def _packaged_scorers(header: EvalLog) -> dict[str, dict[str, Any]]:
    """The full names of the scorers that a log of this package may need, with their options."""
    spec = header.eval
    logged = spec.scorers or []
    base = BaseRecord.of(header)
    has_our_task = RunRecord.of(spec) or base
    has_our_metrics = "inspect_tasks/" in str([each.metrics for each in logged])
    if not (has_our_task or has_our_metrics):
        return {}
    namesakes = {each.name for each in logged if not is_ours(each, spec)}
    names = set(SCORERS) - namesakes
    found: dict[str, dict[str, Any]] = {f"inspect_tasks/{name}": {} for name in names}
    # A retry's log has the full names of its base's scorers, which may come from other packages.
    base_scorers = (base.scorers if base else None) or []
    for name, each in zip(base_scorers, logged, strict=False):
        if "/" in name and not name.startswith("inspect_ai/"):
            found[name] = each.options or {}
    return found


def _register_bare(name: str, options: dict[str, Any]) -> None:
    """Register the scorer `package/name` again as `name`, with the same metrics."""

    def alias(**given: Any) -> Scorer:
        return registry_create("scorer", name, **given)

    # Inspect takes the package from the module, so a module that does not exist gives none.
    alias.__module__ = "a scorer without its package"
    metadata = dict(registry_info(alias(**options)).metadata)
    metrics = metadata.pop("metrics")
    bare_name = name.partition("/")[2]
    register = scorer(metrics, bare_name, **metadata)
    register(alias)
