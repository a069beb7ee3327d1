"""The fields by which OpenAI's models cache a conversation that other rows share, and no other prompt.

Inspect sends a mark only to OpenAI's own address, and has no setting that turns the cache off.
"""

from typing import Any

from inspect_ai.model import ContentText, Model

from inspect_tasks.model_calls.prices import caches_only_at_marks
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.model_calls.requests import Request

_EXPLICIT = {"mode": "explicit"}


def set_cache_fields(body: dict[str, Any], model: Model, request: Request, shared: str | None) -> None:
    """Add the cache's fields to a request's body. `shared` is its conversation, if other rows have it."""
    if isinstance(body.get("input"), str):
        # This is Inspect's own request, by which it learns whether the account gets summaries of reasoning.
        return
    users_fields = {**model.model_args, **(request.config.extra_body or {})}
    if users_fields.get("explicit_prompt_cache") is False:
        # In `--extra-body` the setting is meant for this task, and a strict server would refuse it.
        (body.get("extra_body") or {}).pop("explicit_prompt_cache", None)
        return
    added: dict[str, Any] = {}
    client, service, name = route_of(model)
    if shared and client.name == "openai" and (service.name == "azure" or name.startswith("gpt-")):
        added["prompt_cache_key"] = shared
    is_off = request.config.cache_prompt is False
    # With no mark, the explicit mode caches nothing.
    if caches_only_at_marks(str(model)) and (is_off or _copy_the_mark(request, body)):
        added["prompt_cache_options"] = _EXPLICIT
    if fields := {name: value for name, value in added.items() if name not in users_fields}:
        body["extra_body"] = fields | (body.get("extra_body") or {})


def _copy_the_mark(request: Request, body: dict[str, Any]) -> bool:
    """Mark the text in the body that is marked in the request. Returns whether there is one."""
    contents = (
        part for message in request.input if isinstance(message.content, list) for part in message.content
    )
    marked = {part.text for part in contents if isinstance(part, ContentText) and part.cache_breakpoint}
    sent = body.get("messages") or body["input"]
    parts = [
        part for message in sent if isinstance(message.get("content"), list) for part in message["content"]
    ]
    # A request can come again in a conversation, and it is the last that is marked.
    for part in reversed(parts):
        if part.get("text") in marked:
            part["prompt_cache_breakpoint"] = _EXPLICIT
            return True
    return False
