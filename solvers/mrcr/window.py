"""A local server's window, which tells a response that filled it from one that a limit cut."""

from inspect_ai.model import Model, ModelCall, ModelOutput
from pydantic import BaseModel, ValidationError

from inspect_tasks.core.usage import ASKED_OLLAMA
from inspect_tasks.solvers.calls.native import native_request
from inspect_tasks.solvers.calls.servers import is_llama_cpp


class _OllamaModel(BaseModel):
    name: str
    context_length: int | None = None


class _OllamaListing(BaseModel):
    models: list[_OllamaModel]


class _LlamaSlot(BaseModel):
    n_ctx: int


class _LlamaProperties(BaseModel):
    default_generation_settings: _LlamaSlot


async def window_of(model: Model, output: ModelOutput, call: ModelCall | None) -> int | None:
    """The window in tokens, where the output may have filled it and the server tells it.

    It is asked after each such reply, as a server may be restarted with another window during a run.
    """
    if output.error or output.empty:
        return None
    try:
        # Ollama writes on through a full window, and gives no sign of that.
        if ASKED_OLLAMA in (output.metadata or {}):
            listing = _OllamaListing.model_validate(await native_request(model, "/api/ps"))
            names = (output.model.lower(), f"{output.model.lower()}:latest")
            return next((each.context_length for each in listing.models if each.name.lower() in names), None)
        if is_llama_cpp(call) and output.stop_reason == "max_tokens":
            properties = _LlamaProperties.model_validate(await native_request(model, "/props"))
            return properties.default_generation_settings.n_ctx
    except ValidationError:
        return None
    return None
