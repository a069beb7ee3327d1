"""The prices that a user gave Inspect. Its logs hold only costs, and `eval-retry` forgets the prices."""

from pathlib import Path

import yaml
from inspect_ai.model import ModelInfo, get_model, get_model_info, set_model_info
from inspect_ai.solver import TaskState

from inspect_tasks.model_calls.requests import model_calls

PRICES_KEY = "inspect_tasks:prices"
"""In a sample's metadata: the fields of Inspect's `ModelCost`, for each of its models that had one."""

_LOADED_HERE = ("hf/", "nnterp/", "sglang/", "transformer_lens/", "vllm/")


def record_prices(state: TaskState) -> None:
    """Keep in the running sample this run's prices for its models, also where the cache gave every reply."""
    calls = model_calls()
    cached = {call.model for call in calls if call.cache == "read"}
    paid = [call for call in calls if call.cache != "read"]
    priced = {call.model for call in paid if call.output.usage and call.output.usage.total_cost is not None}
    # Asked for the name of a model that has no price, Inspect makes it anew, which for some loads weights.
    found = {
        name: get_model_info(get_model() if name == str(state.model) else name)
        for name in sorted(priced | cached)
        if name in (*priced, str(state.model)) or not name.startswith(_LOADED_HERE)
    }
    state.metadata[PRICES_KEY] = {
        name: info.cost.model_dump() for name, info in found.items() if info and info.cost
    }


def register_priced_models(file: str) -> None:
    """Make the models in a file of prices known to Inspect, which would refuse one on the user's server."""
    for model in yaml.safe_load(Path(file).read_bytes()):
        if get_model_info(model) is None:
            set_model_info(model, ModelInfo())
