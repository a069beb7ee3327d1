"""What is known of each provider, and the one parser of a model's name. A new provider is one line."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

TIMEOUT_VARIABLE = "the environment variable INSPECT_HTTP_REQUEST_TIMEOUT"
LOST_BY_OPENAIS_CLIENT = ("best_of", "top_k")


@dataclass(frozen=True)
class Provider:
    """A provider as the service that answers, and as Inspect's client for it, where Inspect has one."""

    name: str

    # The service.
    seller: str | None = None
    """Its name in genai-prices. One's own server has no price."""
    is_cloud: bool = False
    """Whether it can stand in the middle of a name, as in `anthropic/bedrock/claude`."""
    needs_a_limit: bool = False
    """Whether a request with no limit on output gets too few tokens for reasoning."""
    takes_top_k: bool = False
    takes_cache_fields: bool = False
    """Whether the fields that control OpenAI's prompt cache reach a GPT through it."""
    may_have_slots: bool = False
    """Whether it may be llama.cpp or Ollama, which keep a conversation only in the slot that read it."""
    is_a_model: bool = True

    # Inspect's client.
    has_batches: bool = False
    """Whether `--batch` has any effect."""
    sends_extra_body: bool = True
    loses: tuple[str, ...] = ()
    """The sampling options that it leaves out of a request without a warning."""
    timeout_setting: str | None = None
    """What sets the time for which it waits."""
    marks_claude: Literal["where told", "last parts", "last messages", "whole messages"] | None = None
    """Where it marks a prompt for Claude's cache."""
    needs: tuple[str, ...] = ()
    """Its attributes without which a reply cannot be checked."""
    wants: tuple[str, ...] = ()
    """Its attributes without which a run is only slower or dearer."""


_compatible = partial(Provider, loses=LOST_BY_OPENAIS_CLIENT, needs=("on_response",))
_open_weights = partial(_compatible, takes_top_k=True)
_local = partial(_compatible, may_have_slots=True, needs=("on_response", "client"))
_own_client = partial(Provider, sends_extra_body=False)
_AND_LOGIT_BIAS = (*LOST_BY_OPENAIS_CLIENT, "logit_bias")

# fmt: off
_TABLE = (
    Provider("anthropic", "anthropic", has_batches=True, timeout_setting=TIMEOUT_VARIABLE, marks_claude="where told"),
    Provider("azure", "azure", is_cloud=True, takes_cache_fields=True),
    _own_client("azureai", "azure", needs_a_limit=True, loses=_AND_LOGIT_BIAS),
    _own_client("bedrock", "aws", is_cloud=True, takes_top_k=True, timeout_setting="-M read_timeout", marks_claude="whole messages", wants=("resolved_read_timeout",)),
    Provider("cerebras", "cerebras"),
    _open_weights("cf", "cloudflare", needs_a_limit=True),
    _open_weights("cloudflare", "cloudflare", needs_a_limit=True),
    _compatible("deepseek", "deepseek"),
    _open_weights("fireworks", "fireworks", needs_a_limit=True),
    Provider("google", "google", has_batches=True, timeout_setting="--timeout"),
    _own_client("grok", "x-ai", has_batches=True),
    _own_client("groq", "groq", needs_a_limit=True, loses=_AND_LOGIT_BIAS, timeout_setting=TIMEOUT_VARIABLE, wants=("client",)),
    Provider("hf", needs_a_limit=True),
    # It may pass a request on to Together, Fireworks or Groq, whether or not the name says so.
    _compatible("hf-inference-providers", needs_a_limit=True),
    _open_weights("litellm-proxy", marks_claude="last messages"),
    _open_weights("llama-cpp-python"),
    Provider("minimax", "minimax"),
    _own_client("mistral", "mistral", timeout_setting=TIMEOUT_VARIABLE, wants=("conversation_api",)),
    _compatible("moonshot", "moonshotai"),
    Provider("mrcr-baseline", is_a_model=False),
    Provider("mrcr-recorded", is_a_model=False),
    _local("ollama"),
    Provider("openai", "openai", takes_cache_fields=True, has_batches=True, loses=LOST_BY_OPENAIS_CLIENT, wants=("client",)),
    _local("openai-api", takes_top_k=True),
    _open_weights("openrouter", "openrouter", takes_cache_fields=True, marks_claude="last parts"),
    _compatible("perplexity", "perplexity"),
    Provider("sagemaker", needs_a_limit=True, timeout_setting="-M read_timeout"),
    _open_weights("sambanova"),
    _open_weights("sglang"),
    _open_weights("together", "together", needs_a_limit=True, has_batches=True),
    Provider("vertex", "google", is_cloud=True, takes_top_k=True),
    _open_weights("vllm"),
    Provider("xai", "x-ai"),
    Provider("zai", "zai"),
)
# fmt: on
PROVIDERS = {provider.name: provider for provider in _TABLE}


class Route(NamedTuple):
    """How a model is reached."""

    client: Provider
    """Inspect's provider, which makes the request."""
    service: Provider
    """Who answers it. That is the client too, unless the name gives another provider that is known."""
    name: str
    """The model's own name."""


def route_of(model: object) -> Route:
    """The parts of a model's name as Inspect has it, such as `groq/m` or `openai-api/groq/m`."""
    first, _, name = str(model).partition("/")
    client = service = PROVIDERS.get(first, Provider(first))
    if first == "openai-api":
        second, _, name = name.partition("/")
        service = PROVIDERS.get(second.lower(), client)
    cloud, slash, rest = name.partition("/")
    # In OpenRouter's names, that place holds the model's maker.
    if slash and cloud in PROVIDERS and PROVIDERS[cloud].is_cloud and service.name != "openrouter":
        service, name = PROVIDERS[cloud], rest
    return Route(client, service, name)
