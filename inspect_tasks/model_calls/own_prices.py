"""Lets `--model-cost-config` price a model that Inspect does not know, such as one on the user's server."""

from contextlib import suppress
from pathlib import Path

import click
import yaml
from inspect_ai.model import ModelInfo, get_model_info, set_model_info


def register_priced_models() -> None:
    """Make the models in a command's file of prices known to Inspect, which would refuse the others.

    Inspect reads that file before it loads any task, so this cannot wait to see which task runs.
    """
    command = click.get_current_context(silent=True)
    if not (file := command and command.params.get("model_cost_config")):
        return
    # Whatever is wrong with the file, Inspect meets next, and reports.
    with suppress(OSError, yaml.YAMLError, TypeError):
        for model in yaml.safe_load(Path(file).read_bytes()):
            if get_model_info(model) is None:
                set_model_info(model, ModelInfo())
