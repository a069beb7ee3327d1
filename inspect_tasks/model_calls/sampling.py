"""Sampling options that Inspect logs for an OpenAI-compatible provider, but leaves out of the request.

It does so without a warning, and the report would then show a setting that the server never saw.
"""

from inspect_ai.model import GenerateConfig, Model

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.model_calls.providers import LOST_BY_OPENAIS_CLIENT, route_of
from inspect_tasks.model_calls.requests import openai_client


def with_every_option(config: GenerateConfig, model: Model, is_ollama: bool) -> GenerateConfig:
    """The settings in a form that reaches the server. Refuses an option that cannot be sent."""
    client, service, _ = route_of(model)
    # Another package's provider may be built on OpenAI's client too.
    lost = list(client.loses or (LOST_BY_OPENAIS_CLIENT if openai_client(model.api) else ()))
    if not lost:
        return config
    if is_ollama:
        # It ignores both top_k and this in a request.
        lost.append("logit_bias")
    elif client.takes_top_k and service.takes_top_k:
        lost.remove("top_k")
    for name in lost:
        if getattr(config, name) is not None:
            otherwise = ", and set PARAMETER top_k in its Modelfile" if is_ollama and name == "top_k" else ""
            raise InputError(
                f"--{name.replace('_', '-')} cannot be sent to {model}, so the log would show a setting that "
                f"had no effect. Leave it out{otherwise}."
            )
    if config.top_k is None:
        return config
    return config.model_copy(update={"extra_body": {"top_k": config.top_k, **(config.extra_body or {})}})
