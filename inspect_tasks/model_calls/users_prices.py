"""The prices that a user gave Inspect. Its logs hold only costs, and `eval-retry` forgets the prices."""

from pathlib import Path

import yaml
from inspect_ai.model import ModelInfo, get_model_info, set_model_info
from inspect_ai.solver import TaskState

from inspect_tasks.model_calls.requests import model_calls

PRICES_KEY = "inspect_tasks:prices"
"""In a sample's metadata: the fields of Inspect's `ModelCost`, for each of its models that had one."""


def record_prices(state: TaskState) -> None:
    """Keep in the running sample the prices by which Inspect has charged its calls."""
    usages = [(call.model, call.output.usage) for call in model_calls()]
    # Asked about another model, Inspect might load it.
    priced = {
        model: get_model_info(model) for model, usage in usages if usage and usage.total_cost is not None
    }
    if prices := {model: info.cost.model_dump() for model, info in priced.items() if info and info.cost}:
        state.metadata[PRICES_KEY] = prices


def register_priced_models(file: str) -> None:
    """Make the models in a file of prices known to Inspect, which would refuse one on the user's server."""
    for model in yaml.safe_load(Path(file).read_bytes()):
        if get_model_info(model) is None:
            set_model_info(model, ModelInfo())
