"""The guard acts on a running sample's calls to its evaluated model, and leaves all else as it was."""

from contextlib import nullcontext

import anyio
import pytest
from inspect_ai import eval, task_with
from inspect_ai.agent import react
from inspect_ai.model import GenerateConfig, ModelOutput, get_model
from inspect_ai.solver import solver

from inspect_tasks import with_retry
from support.chat import nested
from support.evals import failure, metrics, quiz, run, scripted, synthetic


@pytest.mark.parametrize("task", ["mrcr", "retry"])
def test_another_models_refusal_is_not_rewritten_while_its_own_run_is_under_way(task):
    helped = []
    second_is_running = []

    async def second_answers(messages, _):
        if messages[0].text == "Help?":
            return ModelOutput.from_content("m", "I will not.", "content_filter")
        second_is_running.append(True)
        await until(helped)
        return "No."

    first, second = scripted("No."), scripted(second_answers)

    @solver
    def ask_the_second_too():
        async def solve(state, generate):
            if get_model().api is first.api:
                await until(second_is_running)
                helped.append(await second.generate("Help?"))
            return await generate(state)

        return solve

    if task == "mrcr":
        own = task_with(synthetic(), solver=ask_the_second_too())
    else:
        own = with_retry(quiz(solver=ask_the_second_too()), max_attempts=1)
    logs = eval(own, [first, second])
    assert [log.status for log in logs] == ["success", "success"]
    assert helped[0].completion == "I will not."
    assert helped[0].metadata is None


async def until(happened):
    with anyio.fail_after(30):
        while not happened:
            await anyio.sleep(0.01)


def test_inspect_can_still_tell_a_key_that_needs_renewing(served):
    told = []

    @solver
    def catch():
        async def solve(state, generate):
            with pytest.raises(RuntimeError, match="Expired") as caught:
                await generate(state)
            told.append(get_model().api.is_auth_failure(caught.value))
            return state

        return solve

    for status in (401, 403):
        served(synthetic(), lambda _, status=status: nested("Expired.", status), solver=catch())
    assert told == [True, False]


@pytest.mark.parametrize("task", [synthetic, lambda: with_retry(synthetic())], ids=["mrcr", "retry"])
@pytest.mark.parametrize("answer", ["No.", RuntimeError("Down")])
def test_the_provider_is_as_it_was_when_the_task_ends(task, answer):
    model = scripted(*[answer] * 3)
    before = dict(vars(model.api))
    eval(task(), model)
    assert vars(model.api) == before


@pytest.mark.parametrize(
    "name", ["openai-api/stub/m", "openai/gpt-5.6", "anthropic/claude-sonnet-4-5", "groq/m", "mistral/m"]
)
def test_an_unrelated_task_sends_the_same_requests_before_during_and_after(chat, name):
    """Mistral's default API is not served here, so its requests fail. They are compared all the same."""
    address = chat.url + ("/v1" if name.startswith("openai") else "")
    model = get_model(name, base_url=address, api_key="none", config=GenerateConfig(max_tokens=99))
    sent, mrcr_has_begun = [], []

    def note(reply, headers):
        request = chat.requests[-1]
        if "What is 2+2?" in str(request.body):
            # Inspect gives Mistral a new key for each sample.
            body = request.body | {"prompt_cache_key": None}
            sent.append((request.path, body, headers.get("x-stainless-read-timeout")))
        return reply

    def waiting(until_then):
        async def solve(state, generate):
            if until_then is mrcr_has_begun:
                await until(mrcr_has_begun)
                return await generate(state)
            await generate(state)
            mrcr_has_begun.append(True)
            await until(until_then)
            return state

        return solver(lambda: solve)()

    chat.adjust = note
    chat.behaviour = lambda request: nested("Unknown.", 404) if "conversations" in request.path else "4"
    eval(quiz(), model)
    before = sent.pop()
    shared = task_with(synthetic(needles=2, every_needle=True), solver=waiting(sent))
    logs = eval([shared, quiz(solver=waiting(mrcr_has_begun))], model, max_tasks=2, max_samples=1)
    eval(quiz(), model)
    assert logs[0].status == "success"
    assert sent == [before, before]


def test_the_wrapper_passes_on_any_argument():
    model, seen = scripted("No."), []

    async def generate(input, tools, tool_choice, config, *more, **named):
        seen.append((more, named))
        return await type(model.api).generate(model.api, input, tools, tool_choice, config)

    async def call_with_more(state, _):
        state.output = await get_model().api.generate(state.messages, [], "none", model.config, 5, new="x")
        return state

    model.api.generate = generate
    run(synthetic(), model, solver=solver(lambda: call_with_more)())
    assert seen == [((5,), {"new": "x"})]
    assert model.api.generate == generate


@pytest.mark.parametrize("agent", [False, True], ids=["generate", "react"])
def test_a_short_rows_output_that_bypassed_the_guard_is_an_error(monkeypatch, agent):
    monkeypatch.setattr("inspect_tasks.solvers.mrcr.set_up.guarded", lambda _: nullcontext())
    task = synthetic()
    answer = task.dataset[0].target
    if agent:
        task = task_with(task, solver=react())
        answer = ModelOutput.for_tool_call("m", "submit", {"answer": answer})
    assert "bypassed this task's check" in failure(task, scripted(answer))


def test_an_output_that_a_solver_made_or_took_from_another_model_needs_no_mark():
    task = synthetic()

    async def ask_another(state, _):
        state.output = await scripted(task.dataset[0].target).generate(state.messages)
        return state

    assert metrics(run(task, solver=solver(lambda: ask_another)()), "ratio")["mean"] == 1
