"""Inspect's entry point. Every `inspect` command imports it, so all of it must be quick to import."""

from inspect_ai.util import registry_info

from inspect_tasks import mrcr, retry, scorers
from inspect_tasks.providers import baselines
from inspect_tasks.scorers.rescoring import register_base_scorers, register_without_package

__all__ = ["baselines", "mrcr", "retry"]

for _name in scorers.__all__:
    register_without_package(registry_info(getattr(scorers, _name)).name)
register_base_scorers()
