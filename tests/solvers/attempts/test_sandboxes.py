"""What an attempt can find in the sandbox of the attempts and the checks before it."""

import pytest
from inspect_ai import eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import registry_create, sandbox, sandboxenv

from inspect_tasks import with_retry
from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from support.evals import learner, quiz, report, reward, run, scripted


@scorer(metrics=[accuracy()])
def hiding(write):
    async def score(state, target):
        await write()
        return Score(value="swordfish" in state.output.completion)

    return score


async def write_the_tests():
    await sandbox().write_file("tests/hidden.txt", "swordfish")


def shell(command):
    """A model that runs a command, and answers with its output."""

    def answer(messages, _):
        if messages[-1].role == "tool":
            return f"I saw: {messages[-1].text}"
        return ModelOutput.for_tool_call("m", "bash", {"command": command})

    return scripted(answer)


def with_a_shell(**options):
    return quiz(**{"solver": [use_tools(bash()), generate()], "sandbox": "local"} | options)


def answers(log):
    return [attempt["answer"] for attempt in reward(log)["attempts"]]


@pytest.mark.parametrize("way", ["scorer", "verifier", "feedback", "solver alone"])
def test_hidden_tests_that_a_check_wrote_are_gone_in_the_next_attempt(way, warnings):
    async def feedback(state, scores):
        await write_the_tests()
        return "No."

    async def nothing():
        pass

    hidden = hiding(write_the_tests)
    tasks = {
        "scorer": lambda: with_retry(with_a_shell(scorer=hidden)),
        "verifier": lambda: with_retry(with_a_shell(scorer=hiding(nothing)), verifier=hidden),
        "feedback": lambda: with_retry(with_a_shell(scorer=hiding(nothing)), feedback=feedback),
        "solver alone": lambda: with_a_shell(
            solver=retry([use_tools(bash()), generate()]), scorer=[hidden, retry_reward()]
        ),
    }
    log = run(tasks[way](), shell("cat tests/hidden.txt"))
    assert (reward(log)["reward"], reward(log)["attempts_used"]) == (0, 3)
    assert warnings == []


def test_a_file_that_a_check_wrote_over_is_put_back_and_the_models_own_work_stays():
    async def overwrite_twice():
        for text in ("swordfish", "swordfish again"):
            await sandbox().write_file("log", text)

    base = with_a_shell(dataset=[Sample("?", files={"log": "given\n"})], scorer=hiding(overwrite_twice))
    log = run(with_retry(base), shell("echo mine >> log; cat log"))
    assert answers(log) == ["I saw: given\n" + "mine\n" * number for number in (1, 2, 3)]


def test_a_verifier_does_not_find_the_hidden_tests():
    @scorer(metrics=[accuracy()])
    def public():
        async def score(state, target):
            return Score(value=0, explanation=(await sandbox().exec(["grep", "-r", "fish", "."])).stdout)

        return score

    base = quiz(scorer=hiding(write_the_tests), sandbox="local")
    model = scripted(lambda messages, _: messages[-1].text)
    assert reward(run(with_retry(base, verifier=public(), feedback_from="explanation"), model))["reward"] == 0


@sandboxenv("two-local")
class TwoLocal(type(registry_create("sandboxenv", "local"))):
    @classmethod
    async def sample_init(cls, task_name, config, metadata):
        return {"default": cls(), "other": cls()}


def test_a_write_to_a_named_sandbox_is_undone_too():
    @solver
    def look():
        async def solve(state, generate):
            await generate(state)
            state.output.completion = (await sandbox("other").exec(["cat", "hidden"])).stdout
            return state

        return solve

    base = quiz(
        solver=look(),
        scorer=hiding(lambda: sandbox("other").write_file("hidden", "swordfish")),
        sandbox="two-local",
    )
    assert reward(run(with_retry(base), learner()))["reward"] == 0


@pytest.mark.parametrize("has_tools", [True, False])
def test_a_checks_command_draws_a_warning_only_where_the_model_could_find_what_it_left(warnings, has_tools):
    base = with_a_shell(scorer=hiding(lambda: sandbox().exec(["true"])))
    run(with_retry(base), shell("ls") if has_tools else learner())
    assert [each["kind"] for each in report()["runs"][0]["warnings"]] == (["sandbox"] if has_tools else [])
    assert len(warnings) == has_tools


@solver
def runs_the_calls_itself():
    async def solve(state, generate):
        await generate(state, tool_calls="none")
        await sandbox().exec(["sh", "-c", state.output.message.tool_calls[0].arguments["command"]])
        return state

    return solve


@pytest.mark.parametrize("agent", ["generate", "react", "its own"])
def test_a_resample_whose_tools_used_the_sandbox_is_an_error_that_names_epochs(agent):
    ran = ModelOutput.for_tool_call("m", "bash", {"command": "touch work"})
    steps, script = {
        "generate": ([use_tools(bash()), generate()], [ran, "5"]),
        "react": (react(tools=[bash()]), [ran, ModelOutput.for_tool_call("m", "submit", {"answer": "5"})]),
        "its own": ([use_tools(bash()), runs_the_calls_itself()], [ran]),
    }[agent]
    model = scripted(*script)
    (log,) = eval(with_retry(with_a_shell(solver=steps), mode="resample"), model)
    assert "Use --epochs" in log.error.message
    assert len(model.api.requests) == len(script)


def test_a_resample_may_have_a_sandbox_that_only_its_set_up_and_its_checks_use(warnings):
    @solver
    def prepare():
        async def solve(state, generate):
            await sandbox().exec(["touch", "ready"])
            return state

        return solve

    submitting = scripted(lambda *_: ModelOutput.for_tool_call("m", "submit", {"answer": "5"}))
    base = with_a_shell(solver=[prepare(), react()], scorer=hiding(lambda: sandbox().exec(["true"])))
    assert reward(run(with_retry(base, mode="resample"), submitting))["attempts_used"] == 3
    assert warnings == []


def test_a_resample_whose_solver_puts_each_answer_into_the_sandbox_draws_a_warning(warnings):
    @solver
    def apply():
        async def solve(state, generate):
            await sandbox().write_file("answer", state.output.completion)
            return state

        return solve

    run(with_retry(with_a_shell(solver=[generate(), apply()]), mode="resample"), learner())
    assert ["--epochs" in warning for warning in warnings] == [True]
