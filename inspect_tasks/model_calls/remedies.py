"""What to tell the user about a request that failed. Each remedy suits the provider that it is given for."""

import re
from dataclasses import dataclass
from inspect import signature

from inspect_ai.model import Model, ModelAPI

from inspect_tasks.model_calls import refusal_patterns
from inspect_tasks.model_calls.providers import TIMEOUT_VARIABLE, route_of
from inspect_tasks.model_calls.reply_kinds import Classified
from inspect_tasks.model_calls.requests import openai_client
from inspect_tasks.model_calls.tokens import MOST_CHARS_PER_TOKEN

_ROLES = r"roles? (must|should) alternate|alternating|(consecutive|successive) (user )?messages"
_PROXY_TIMEOUTS = (504, 524)


@dataclass(frozen=True)
class TaskRemedies:
    """The remedies that only the running task can name, each as a sentence."""

    shorter_prompts: str = ""
    alternating_roles: str = ""


def hopeless(said: str, error: Exception | None, chars: int, task: TaskRemedies) -> str | None:
    """Why a request of this many characters can never succeed, though its provider would try it again."""
    if refusal_patterns.says_over_quota(said, chars / MOST_CHARS_PER_TOKEN):
        return sentences(
            "This request alone is larger than the account's per-minute quota, so it can never succeed.",
            "Raise the quota.",
            task.shorter_prompts,
        )
    if _is_batch_result(error, "APIConnectionError"):
        return "The batch was cancelled, so it is not submitted again. To go on, run inspect eval-retry."
    if refusal_patterns.says_no_credit(said):
        return "The account has no credit or budget left. Add some, then run inspect eval-retry."
    return None


def remedy(classified: Classified, error: Exception | None, model: Model, task: TaskRemedies) -> str:
    """The cause of a failure and what to do about it, or an empty text if neither is known."""
    said = classified.said
    if refusal_patterns.says_output_limit_only(said):
        if refusal_patterns.says_thinking_limit(said):
            return "Check --reasoning-tokens, and that --max-tokens is above it."
        return "Check --max-tokens."
    if refusal_patterns.says_body_limit_only(said, classified.status):
        return (
            "A proxy before the model refused the request's size. Raise its limit on request bodies, "
            "which in nginx is client_max_body_size."
        )
    if (
        classified.status in (400, 422)
        and openai_client(model.api)
        and refusal_patterns.says_cache_fields(said)
    ):
        # Only `openai/` takes that model argument.
        option = "-M explicit_prompt_cache=false"
        if route_of(model).client.name != "openai":
            option = """--extra-body '{"explicit_prompt_cache": false}'"""
        return f"The server refuses the fields that control the prompt cache. Leave them out with {option}."
    if refusal_patterns.says_out_of_memory(said):
        return "The server ran out of memory. Lower --max-connections, or give it more."
    if classified.status in _PROXY_TIMEOUTS:
        return (
            "A proxy timed out before the reply came. Raise its timeout, or stream the replies with "
            f"{_stream_setting(model.api)}."
        )
    if _is_batch_result(error, "APITimeoutError"):
        return "The batch expired before this request ran, which is not billed. Smaller batches end sooner."
    if re.fullmatch(r"(API|Read)?Timeout(Error)?", type(error).__name__):
        setting = _timeout_setting(model)
        longer = f"Allow more seconds with {setting}, or lower" if setting else "Lower"
        return f"The request timed out. {longer} --max-connections."
    if re.search(_ROLES, said.lower()):
        return sentences("This model needs user and assistant messages to alternate.", task.alternating_roles)
    if refusal_patterns.says_slots_are_crowded(said):
        return "llama.cpp's slots share one context window, so the run now sends one request at a time."
    return ""


def sentences(*parts: str | None) -> str:
    """The parts that are not empty, as one text."""
    return " ".join(filter(None, parts))


def _is_batch_result(error: Exception | None, name: str) -> bool:
    """Whether an error of this class stands for a line of an Anthropic batch, not for a failed connection.

    Inspect makes one up for a line that was cancelled or has expired. A real one has a cause.
    """
    address = str(getattr(getattr(error, "request", None), "url", ""))
    return (
        type(error).__name__ == name
        and address.endswith("/messages/batches")
        and not getattr(error, "__cause__", None)
    )


def _stream_setting(api: ModelAPI) -> str:
    """The option that makes a provider stream. Some, such as `ollama/`, take none."""
    parameters = signature(type(api)).parameters
    for name in ("stream", "streaming"):
        if hasattr(api, name) and (name in parameters or "model_args" in parameters):
            return f"-M {name}=true"
    return "-M stream=true, through Inspect's openai-api/ provider"


def _timeout_setting(model: Model) -> str | None:
    """What sets the time that a provider's client waits. A model argument overrides the variable."""
    for name in ("client_timeout", "timeout"):
        if name in model.model_args:
            return f"-M {name}"
    built_on_openais_client = hasattr(model.api, "client_timeout")
    return TIMEOUT_VARIABLE if built_on_openais_client else route_of(model).client.timeout_setting
