"""What the commands' processes have in memory when they are forked, as each would take seconds to load it."""

import gc
from contextlib import suppress
from importlib import import_module

from inspect_ai.model import get_model_info

# Inspect imports most of these only once an evaluation runs. A name that no longer exists is passed over.
for name in [
    "inspect_ai.agent._acp.server",
    "inspect_ai.model._providers.anthropic",
    "inspect_ai.model._providers.openai_compatible",
    "fastapi",
    "uvicorn",
    "pydantic.v1",
    "matplotlib.figure",
    "scipy.stats",
    "pytest",
]:
    with suppress(ImportError):
        import_module(name)

get_model_info("openai/gpt-4o")
gc.freeze()
