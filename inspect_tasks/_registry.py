"""Inspect's entry point. Every `inspect` command imports it, so all of it must be quick to import."""

from inspect_tasks import mrcr, retry
from inspect_tasks.model_calls.own_prices import register_priced_models
from inspect_tasks.mrcr_models import baselines, recorded
from inspect_tasks.scorers.rescoring import register_scorers_of_log

__all__ = ["baselines", "mrcr", "recorded", "retry"]

register_scorers_of_log()
register_priced_models()
