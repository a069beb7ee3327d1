"""Keeps users' secrets out of what is printed. A value is shown only if it is known to be harmless."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

_HARMLESS_ARGUMENTS = {
    # Inspect's providers.
    *("api_version", "betas", "cache_ttl", "client_timeout", "file", "location", "read_timeout"),
    *("region_name", "service_tier", "timeout"),
    # OpenRouter's routing, and the bodies of requests.
    *("chat_template_kwargs", "effort", "extra_body", "ignore", "models", "only", "order", "provider"),
    *("quantizations", "reasoning", "reasoning_effort", "sort", "thinking", "transforms", "type"),
    *("budget_tokens", "max_tokens", "min_tokens", "seed", "thinking_budget"),
    # Servers that Inspect starts, and transformers.
    *("attention_backend", "attn_implementation", "chunked_prefill_size", "context_length", "device"),
    *("dtype", "kv_cache_dtype", "max_model_len", "max_num_batched_tokens", "model_path", "port"),
    *("quantization", "reasoning_parser", "revision", "tokenizer", "tool_call_parser", "torch_dtype"),
    *("hf_overrides", "original_max_position_embeddings", "rope_scaling", "rope_theta", "rope_type"),
    # Solvers and their tools.
    *("feedback", "feedback_from", "mode", "model", "name", "params", "prompt", "score_key", "template"),
    *("tool_calls", "tools", "verifier"),
    # The choice of samples.
    *("against", "base_kwargs", "bins", "deal", "limit", "max_context", "needles", "num_examples"),
    *("on_overflow", "per_bin", "sample_id", "sample_shuffle", "skip", "source", "split"),
    *("base", "base_env", "subjects", "subset"),
}
_TOO_SMALL_FOR_A_SECRET = 1000
_OF_A_COUNT = re.compile(r"tokens|budget")
_OF_A_CREDENTIAL = re.compile(r"(key|token|auth|authorization|secret|password|credential)s?($|[^a-z])", re.I)

_URL = re.compile(r"\b[a-z][a-z0-9+]{0,20}://[^\s'\"]+", re.IGNORECASE)
_FOLDERS = re.compile(r"(?<![\w.~-])(?:~|\.\.?|[A-Za-z]:)?[/\\](?=\S)(?:[^/\\,=]+[/\\]+)+")
_USUAL_PATH_PART = re.compile(
    r"|v\d{1,2}((alpha|beta)\d?)?|api|anthropic|openai|inference|compatible-mode|paas|deployments|models"
    r"|datasets|mrcr|resolve|revision|.*\.(eval|json|csv|parquet)|~[0-9a-f]{6}"
)

_hidden_values: dict[str, int] = {}


def without_secrets(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with `(hidden N)` for each value that may be a secret.

    Within one command, equal values get one number. A hash would let a weak password be guessed.
    """
    return {name: _shown(name, value) for name, value in arguments.items()}


def without_credentials(labels: Mapping[str, Any]) -> dict[str, Any]:
    """Labels that users wrote to be read, with any value hidden whose name suggests a credential."""
    return {
        name: _shown(name, value) if _OF_A_CREDENTIAL.search(name) else value
        for name, value in labels.items()
    }


def without_places(text: str) -> str:
    """A name or an argument with no server's address, and with only the last part of a local path."""
    text = _URL.sub("(address)", text)
    return _FOLDERS.sub(".../", text)


def public_url(url: str) -> str:
    """A URL without its user, password, query and fragment, and with a hash for each unusual part of a path.

    Some gateways take their key in the path. A path in a bucket, such as one under `s3://`, is kept.
    """
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    credentials, _, rest = rest.rpartition("@")
    if "?" in credentials or "#" in credentials:
        # The @ may be in a password or in a query, so no part is sure to be the host.
        return f"{scheme}{separator}(hidden)"
    host, *path = re.split(r"[?#]", rest)[0].split("/")
    if scheme.lower() in ("", "http", "https"):
        path = [part if _USUAL_PATH_PART.fullmatch(part) else f"~{short_hash(part)}" for part in path]
    return scheme + separator + "/".join([host, *path])


def with_public_urls(text: str) -> str:
    """A text with `public_url` applied to each URL in it."""

    def replacement(found: re.Match[str]) -> str:
        url = found[0].rstrip(".,:;)")
        return public_url(url) + found[0].removeprefix(url)

    return _URL.sub(replacement, text)


def short_hash(text: str) -> str:
    """A few characters by which two long texts can be told apart."""
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:6]


def _shown(name: str, value: Any) -> Any:
    if value is None or (isinstance(value, int | float) and abs(value) < _TOO_SMALL_FOR_A_SECRET):
        return value
    if isinstance(value, int) and _OF_A_COUNT.search(name):
        return value
    if name.replace("-", "_") not in _HARMLESS_ARGUMENTS:
        return _hidden(value)
    if isinstance(value, Mapping):
        # YAML reads {key:secret} as one name.
        has_plain_names = all(re.fullmatch(r"[\w-]+", str(inner)) for inner in value)
        return without_secrets(value) if has_plain_names else _hidden(value)
    if isinstance(value, list | tuple):
        return [_shown(name, each) for each in value]
    if isinstance(value, str) and with_public_urls(value) != value:
        return _hidden(value)
    return value


def _hidden(value: Any) -> str:
    written = json.dumps(value, sort_keys=True, default=str)
    return f"(hidden {_hidden_values.setdefault(written, len(_hidden_values) + 1)})"
