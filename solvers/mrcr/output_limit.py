"""The limit on output where the user set none.

Inspect gives some providers 2,048 tokens, which hold an answer but no reasoning. Sending no limit does not
help there: Together, Fireworks and Groq then stop at 2,048 tokens, Azure's partner models at 4,096,
Cloudflare at 256 and transformers at 20.
"""

import re

from inspect_ai.model import GenerateConfig, Model

from inspect_tasks.logs.run_settings import users_limit
from inspect_tasks.model_calls.failures import RequestFailed
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.model_calls.reply_kinds import classify
from inspect_tasks.model_calls.requests import Reply, Request, Send
from inspect_tasks.model_calls.tokens import ENOUGH_OUTPUT_TOKENS
from inspect_tasks.mrcr_run.live_run import LiveRun

_OPENAIS_OWN = re.compile(r"gpt-\d|o\d", re.IGNORECASE)
_ROOM_FOR_A_NEEDLE = 1000
_TOO_MUCH_ASKED = (400, 413, 422, 424, 429)


def default_limit(model: Model, inspects: int | None) -> int | None:
    """The limit to send in place of Inspect's default for this model; None for no limit."""
    client, service, name = route_of(model)
    if client.name == "azureai" and _OPENAIS_OWN.match(name):
        return None
    return ENOUGH_OUTPUT_TOKENS if service.needs_a_limit else inspects


def may_be_refused(model: Model) -> bool:
    """Whether a model's default limit was chosen with no knowledge of what its server allows.

    That holds for ours, and for the one that Inspect's client for Claude sends to any other model.
    """
    client, _, name = route_of(model)
    return default_limit(model, None) is not None or (client.name == "anthropic" and "claude" not in name)


def is_users_limit(config: GenerateConfig, model: Model, run: LiveRun) -> bool:
    """Whether a request has a limit that the user set, for the run or in a solver."""
    if config.max_tokens is None:
        return False
    default = model.api.max_tokens_for_config(config) or model.api.max_tokens()
    set_by_the_user = model.config.max_tokens if model.role else users_limit(run.spec, run.plan)
    return config.max_tokens != default or set_by_the_user is not None


async def send_with_an_accepted_limit(request: Request, send: Send, limit: int) -> tuple[Reply, int]:
    """Send a request, and halve its limit for as long as the server refuses it. Returns the last limit too.

    A model may allow less output, and servers count the limit towards the context window and the quota. A
    prompt that fits must not score 0 for a limit that the user never chose. Refusals cost nothing.
    """
    while True:
        is_the_last = limit <= _ROOM_FOR_A_NEEDLE
        config = request.config.model_copy(update={"max_tokens": limit})
        try:
            output, call = await send(request._replace(config=config))
        except RequestFailed as failure:
            if is_the_last or failure.decision or failure.status_code not in _TOO_MUCH_ASKED:
                raise
        else:
            if is_the_last or classify(output).kind != "overflow":
                return (output, call), limit
        limit //= 2
