"""Requests to a local server's own API, which lies beside its OpenAI-compatible one."""

from typing import Any

from inspect_ai.model import Model, ModelAPI


def openai_client(api: ModelAPI) -> Any:
    """A provider's client if it is OpenAI's, and otherwise None."""
    client = getattr(api, "client", None)
    return client if type(client).__module__.startswith("openai") else None


async def native_request(model: Model, path: str, body: dict[str, Any] | None = None) -> Any:
    """The JSON at a path of a model's server, or the error in its place. With a body it is a POST.

    It goes through the provider's own client, and so has the run's key, headers and time limit. A provider
    that is not built on OpenAI's client gives None.
    """
    client = openai_client(model.api)
    if client is None:
        return None
    # Imported here, as only such providers need that package.
    from openai import APIError

    client = client.with_options(max_retries=0)
    url = str(client.base_url).rstrip("/").removesuffix("/v1") + path
    try:
        if body is None:
            return await client.get(url, cast_to=object)
        return await client.post(url, body=body, cast_to=object)
    except (APIError, ValueError) as error:
        return error
