"""Changes to a provider's own client, for which Inspect has no setting. They apply to guarded calls alone."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from typing import Any

import httpx
from inspect_ai.model import Model

from inspect_tasks.internals.context import holding, is_routed
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.model_calls.requests import openai_client

USUAL_TIMEOUT = 600
"""The seconds for which Inspect has most clients wait."""

Edit = Callable[[dict[str, Any]], None]
"""Changes the arguments of a request of OpenAI's client, which are the fields of its body."""

_edit: ContextVar[Edit | None] = ContextVar("edit_of_the_body", default=None)


def editing_the_body(edit: Edit) -> AbstractContextManager[None]:
    """Apply an edit to the requests in this block. Inspect's record of a request does not show it."""
    return holding(_edit, edit)


def adjust_client(model: Model, is_guarded: Callable[[], bool]) -> ExitStack:
    """Make the changes to a model's client, and return what undoes them."""
    api: Any = model.api
    undo = ExitStack()

    def wrap_create(resource: Any, **added: Any) -> None:
        own = resource.create

        async def create(**body: Any) -> Any:
            if not is_guarded():
                return await own(**body)
            if edit := _edit.get():
                edit(body)
            return await own(**body | added)

        resource.create = create
        undo.callback(vars(resource).pop, "create", None)

    if client := openai_client(api):
        wrap_create(client.chat.completions)
        wrap_create(client.responses)
    is_users_timeout = "timeout" in model.model_args or "INSPECT_HTTP_REQUEST_TIMEOUT" in os.environ
    if route_of(model).client.name == "groq" and hasattr(api, "client") and not is_users_timeout:
        # Its client stops waiting after 60 seconds.
        timeout = httpx.Timeout(USUAL_TIMEOUT, connect=api.client.timeout.connect)
        wrap_create(api.client.chat.completions, timeout=timeout)
    if getattr(api, "conversation_api", False) and "conversation_api" not in model.model_args:
        undo.callback(setattr, api, "conversation_api", True)
        api.conversation_api = _TrueUnlessRouted()
    return undo


class _TrueUnlessRouted:
    """Mistral's setting `conversation_api`. That API, Inspect's default, takes no key for routing."""

    def __bool__(self) -> bool:
        return not is_routed.get()
