"""Wraps the evaluated model's provider, so that each of a sample's calls to it is classified.

Inspect has no place for code between its logging of a request and the provider. So while a sample needs
it, this replaces methods of the model's `ModelAPI` object. Being below the solver, it serves any solver.
A call from outside such a sample, or to another model than the sample's, passes through unchanged.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.hooks import BeforeModelGenerate, Hooks, hooks
from inspect_ai.log import transcript
from inspect_ai.model import Model, ModelAPI, ModelOutput, ModelUsage, get_model
from inspect_ai.util import LimitExceededError, sample_limits

from inspect_tasks.internals.providers import methods_to_replace
from inspect_tasks.model_calls import refusal_patterns
from inspect_tasks.model_calls.clients import USUAL_TIMEOUT, adjust_client
from inspect_tasks.model_calls.failures import ErrorInReply, Health, RequestFailed, Tries
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.model_calls.remedies import TaskRemedies
from inspect_tasks.model_calls.replies import Body
from inspect_tasks.model_calls.reply_kinds import as_output, classify
from inspect_tasks.model_calls.requests import Reply, Request, Send
from inspect_tasks.model_calls.sampling import with_every_option
from inspect_tasks.model_calls.seeds import OwnSeed
from inspect_tasks.model_calls.servers import Returned, server_of
from inspect_tasks.model_calls.tokens import ASKED_OLLAMA, with_the_cached_tokens

_PLACED = ("input", "tools", "tool_choice", "config")


async def send_as_it_is(request: Request, send: Send) -> Reply:
    return await send(request)


@dataclass(frozen=True)
class SampleCalls:
    """All that a sample shares with the guard."""

    model: Model
    """The evaluated model."""
    seed: OwnSeed | None = None
    """It takes the place of the run's seed before Inspect logs or caches a request."""
    transport: Callable[[Request, Send], Awaitable[Reply]] = send_as_it_is
    """Makes each try. It may change the request before, and the reply after."""
    default_limit: Callable[[Model, int | None], int | None] | None = None
    """Gives the limit on output in place of Inspect's default, where the user set none."""
    remedies: TaskRemedies = field(default_factory=TaskRemedies)
    when_stuck: Callable[[], None] = lambda: None
    """Is called at each failed try of a request that keeps failing."""
    cost_limited: bool = False
    """Whether there is a cost limit besides the sample's."""
    unanswered: dict[int, Tries] = field(default_factory=dict)
    """Each request's tries, by the id of its config: Inspect makes one for all the tries of a call."""
    replies: set[str | None] = field(default_factory=set)
    """The id of each reply that has passed through the guard."""


_running: ContextVar[SampleCalls | None] = ContextVar("sample_calls", default=None)


def sample_calls() -> SampleCalls:
    """How the running sample's calls are treated, or would be if nothing were set."""
    model = get_model()
    return _calls_to(model.api) or SampleCalls(model)


@contextmanager
def guarded(sample: SampleCalls) -> Iterator[None]:
    """Classify the running sample's calls. The last sample to leave gives the provider its methods back."""
    guard = getattr(sample.model.api.generate, "__self__", None)
    if not isinstance(guard, _Guard):
        guard = _Guard(sample.model)
    guard.users += 1
    if sample.seed:
        _register_the_hook()
    outer = _running.get()
    _running.set(sample)
    try:
        yield
    finally:
        # Not a token's reset, which fails where a hook ends the block from another context.
        _running.set(outer)
        guard.users -= 1
        if not guard.users:
            guard.remove()


def bypassed_the_guard(model: object) -> str:
    """The message of the error for a reply of the evaluated model that the guard has not seen."""
    return (
        f"A request to {model} bypassed this task's check of each reply, so its response cannot be scored. "
        "In a solver, call get_model() with no name. If you do, this version of Inspect is not supported."
    )


def _calls_to(api: ModelAPI) -> SampleCalls | None:
    """The running sample's calls, if this provider serves its evaluated model."""
    sample = _running.get()
    return sample if sample and sample.model.api is api else None


class _Seeding(Hooks):
    async def on_before_model_generate(self, data: BeforeModelGenerate) -> None:
        sample = _running.get()
        if sample and sample.seed and data.model_name == str(sample.model):
            sample.seed.put_into(data.config)


@cache
def _register_the_hook() -> None:
    hooks("seeds", "Gives each sample a seed of its own")(_Seeding)


class _Guard:
    """Stands in for one provider's methods."""

    def __init__(self, model: Model) -> None:
        api = model.api
        self.users = 0
        self._api = api
        self._health = Health()
        client = route_of(model).client
        names = methods_to_replace(model, client.needs, client.wants)
        self._own = {name: getattr(api, name) for name in names}
        self._on_instance = {name: vars(api)[name] for name in names if name in vars(api)}
        vars(api).update({name: getattr(self, name) for name in names})
        self._changes_to_the_client = adjust_client(model, is_guarded=lambda: bool(_calls_to(api)))

    def remove(self) -> None:
        self._changes_to_the_client.close()
        for name in self._own:
            del vars(self._api)[name]
        vars(self._api).update(self._on_instance)

    def should_retry(self, error: Exception, *args: Any, **kwargs: Any) -> Any:
        if isinstance(error, RequestFailed):
            return error.decision
        return self._own["should_retry"](error, *args, **kwargs)

    def is_auth_failure(self, error: Exception) -> Any:
        """Go by the provider's own error, so that Inspect still renews a key that has expired."""
        return self._own["is_auth_failure"](error.__cause__ if isinstance(error, RequestFailed) else error)

    def on_response(self, response: Body) -> Any:
        """Raise the error in the body of an HTTP 200, which OpenAI-compatible providers would lose."""
        if _calls_to(self._api) and (response.get("error") or not response.get("choices")):
            raise ErrorInReply(response)
        return self._own["on_response"](response)

    def max_tokens(self) -> Any:
        sample = _calls_to(self._api)
        inspects = self._own["max_tokens"]()
        return sample.default_limit(sample.model, inspects) if sample and sample.default_limit else inspects

    def resolved_read_timeout(self, *args: Any, **kwargs: Any) -> Any:
        """Bedrock's client goes by the limit on output alone, and gives Claude's short replies a minute."""
        seconds = self._own["resolved_read_timeout"](*args, **kwargs)
        sample = _calls_to(self._api)
        return (
            max(seconds, USUAL_TIMEOUT)
            if sample and "read_timeout" not in sample.model.model_args
            else seconds
        )

    async def generate(self, *args: Any, **kwargs: Any) -> Any:
        sample = _calls_to(self._api)
        if sample is None:
            return await self._own["generate"](*args, **kwargs)
        given = dict(zip(_PLACED, args, strict=False)) | kwargs
        request = Request(input=given["input"], tools=given["tools"], config=given["config"])
        # Inspect only warns if a hook fails.
        if sample.seed and sample.seed.is_lacking_in(request.config):
            raise RuntimeError("The hook that gives each sample a seed of its own did not run.")
        first_try = Tries(sample.model, request.config, sample.remedies, self._health)
        tries = sample.unanswered.setdefault(id(request.config), first_try)
        tries.count += 1
        server = server_of(sample.model)

        async def send(changed: Request) -> Reply:
            # Each argument goes on as it came, by place or by name, also one that a later Inspect adds.
            config = with_every_option(changed.config, sample.model, server.is_ollama)
            named = given | changed._asdict() | {"config": config}
            placed = [named.pop(name) for name in _PLACED[: len(args)]]
            generate = partial(self._own["generate"], *placed, *args[len(placed) :], **named)
            result, call, ollama_was_asked = await server.exchange(changed, partial(_result_of, generate))
            response = call.response if call else None
            classified = classify(result, response, streamed=bool(call and call.request.get("stream")))
            if classified.kind == "failure":
                if refusal_patterns.says_slots_are_crowded(classified.said):
                    server.go_one_at_a_time()
                error = result if isinstance(result, Exception) else None
                failure = tries.failed(classified, error, chars=sum(len(each.text) for each in changed.input))
                if tries.is_stuck:
                    sample.when_stuck()
                raise failure
            output = as_output(classified, self._api.model_name, result, response)
            if output.usage:
                output.usage = with_the_cached_tokens(output.usage)
            if ollama_was_asked:
                output.metadata = (output.metadata or {}) | {ASKED_OLLAMA: True}
            if classified.kind == "answer":
                self._health.answers += 1
            elif sample.cost_limited or sample_limits().cost.limit is not None:
                _make_meterable(output)
            return output, call

        output, call = await sample.transport(request, send)
        sample.unanswered.pop(id(request.config), None)
        sample.replies.update(choice.message.id for choice in output.choices)
        if classify(output).kind == "overflow" and _will_be_cached(request):
            _keep_out_of_the_cache(output)
        return (output, call) if call else output


async def _result_of(generate: Callable[[], Awaitable[Any]]) -> Returned:
    """A provider's output or error, whether it returns or raises that, and its record of the call."""
    try:
        returned = await generate()
    except LimitExceededError:
        raise
    except Exception as error:
        return error, None
    return returned if isinstance(returned, tuple) else (returned, None)


def _will_be_cached(request: Request) -> bool:
    """Whether Inspect means to store a request's output. An agent can ask for that outside the config."""
    event = transcript().history.find_last(lambda each: getattr(each, "config", None) is request.config)
    return isinstance(event, ModelEvent) and event.cache == "write"


def _keep_out_of_the_cache(overflow: ModelOutput) -> None:
    """Keep Inspect from storing an overflow, which a larger window would not repeat.

    Inspect stores every output but one with a filtered choice. All else reads the first choice alone.
    """
    overflow.choices.append(overflow.choices[0].model_copy(update={"stop_reason": "content_filter"}))


def _make_meterable(refusal: ModelOutput) -> None:
    """Give a refusal a usage that costs nothing. Under a cost limit Inspect rejects an output with none."""
    if not (refusal.usage and refusal.usage.total_tokens):
        refusal.usage = ModelUsage(total_tokens=1)
