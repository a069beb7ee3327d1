"""What an attempt can find in the sandbox of the attempts and the checks before it."""

import os
import shutil
import sys
from pathlib import Path

import anyio
import pytest
from inspect_ai import eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import fork, generate, solver, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import registry_create, sandbox, sandboxenv

from inspect_tasks import with_retry
from inspect_tasks.scorers import retry_reward
from inspect_tasks.solvers import retry
from inspect_tasks.solvers.attempts import working_directory
from support.evals import failure, learner, quiz, report, reward, run, scripted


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


def running(script):
    return hiding(lambda: sandbox().exec(["sh", "-c", script]))


LEAVINGS = {
    "a new file": "echo swordfish > expected",
    "a new folder": "mkdir -p out/deep && echo swordfish > 'out/deep/a b'",
    "a changed file": "echo swordfish > given",
    "a file of the same size and date": "touch -r given t; printf swordfish > given; touch -r t given; rm t",
    "a link in a file's place": "echo swordfish > new && ln -sf new given",
    "a file in a folder's place": "rm -r folder && echo swordfish > folder",
    "one of two names of a file": "echo swordfish > twin",
    "compiled tests": f"echo 'x = \"swordfish\"' > hidden.py && {sys.executable} -m py_compile hidden.py; "
    "rm hidden.py",
}


@pytest.mark.parametrize("name", LEAVINGS)
def test_what_a_checks_command_left_in_the_working_directory_is_put_back(name):
    files = {"given": "some text", "folder/inner": "more text"}
    dataset = [Sample("?", files=files, setup="ln folder/inner twin")]
    model = shell("find . | sort; grep -rah -e text -e fish . | sort; cat given")
    log = run(with_retry(with_a_shell(dataset=dataset, scorer=running(LEAVINGS[name])), 2), model)
    first, second = answers(log)
    assert "some text" in first
    assert second == first


def test_putting_back_touches_nothing_outside_the_sandbox(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/inner").write_text("mine")
    check = running(f"rm -r folder && ln -s {tmp_path}/outside folder")
    base = with_a_shell(dataset=[Sample("?", files={"folder/inner": "given"})], scorer=check)
    assert answers(run(with_retry(base, 2), shell("cat folder/inner"))) == ["I saw: given"] * 2
    assert (tmp_path / "outside/inner").read_text() == "mine"


def files_at_the_end(seen):
    async def look(state):
        seen.append((await sandbox().exec(["sh", "-c", "grep -r . . | sort"])).stdout.split())

    return look


@pytest.mark.parametrize(
    ("limit", "check", "cause", "left"),
    [
        ("MOST_BYTES", "mv work moved", "changed or moved ./work", ["./moved:mine", "./other:given"]),
        ("MOST_ENTRIES", "rm other", "a directory of over 0 entries", ["./work:mine"]),
    ],
)
def test_where_a_check_cannot_be_undone_nothing_changes_and_the_sample_fails(
    monkeypatch, limit, check, cause, left
):
    monkeypatch.setattr(working_directory, limit, 0)
    dataset, seen = [Sample("?", files={"other": "given"})], []
    base = with_a_shell(dataset=dataset, scorer=running(check), cleanup=files_at_the_end(seen))
    model = shell("echo mine > work")
    message = failure(with_retry(base), model)
    assert cause in message
    assert "a sandbox of their own" in message
    assert (seen, len(model.api.requests)) == ([left], 2)


@pytest.mark.parametrize(("limit", "check"), [("MOST_ENTRIES", "cat work"), ("MOST_BYTES", "touch new")])
def test_a_large_directory_is_no_obstacle_where_nothing_of_it_needs_a_copy(monkeypatch, limit, check):
    monkeypatch.setattr(working_directory, limit, 0)
    log = run(with_retry(with_a_shell(scorer=running(check)), 2), shell("echo mine >> work; ls; cat work"))
    assert answers(log)[1].split()[2:] == ["work", "mine", "mine"]


@pytest.mark.parametrize("work", ["echo late >> log", "echo late > new"])
def test_what_the_models_own_process_writes_during_a_check_is_never_undone(work):
    seen = []
    model = shell(
        f"echo early > log; (until [ -e go ]; do sleep 0.05; done; {work}; rm go) >/dev/null 2>&1 &"
    )
    check = running("touch go; while [ -e go ]; do sleep 0.05; done")
    message = failure(with_retry(with_a_shell(scorer=check, cleanup=files_at_the_end(seen))), model)
    assert "a process that the model started" in message
    assert [line.partition(":")[2] for line in seen[0]] == ["early", "late"]


@pytest.mark.parametrize(("tool", "cause"), [("stat", "lacks find or stat"), ("tar", "there is no copy")])
def test_a_sandbox_that_lacks_a_tool_says_so(monkeypatch, tool, cause):
    Path("bin").mkdir()
    Path("bin", tool).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    base = with_a_shell(scorer=running("echo swordfish > work"))
    assert cause in failure(with_retry(base), shell("echo mine > work"))


@pytest.mark.skipif(not shutil.which("busybox"), reason="needs busybox")
@pytest.mark.parametrize("name", LEAVINGS)
def test_a_check_is_undone_with_the_tools_of_busybox(monkeypatch, name):
    Path("bin").mkdir()
    for tool in ("sh", "tar", "find", "stat", "xargs", "head", "mktemp", "rm", "mkdir"):
        Path("bin", tool).symlink_to(shutil.which("busybox"))
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    test_what_a_checks_command_left_in_the_working_directory_is_put_back(name)


def test_two_loops_in_one_sandbox_are_refused():
    @solver
    def both():
        async def solve(state, generate):
            return (await fork(state, [retry(), retry()]))[0]

        return solve

    async def slowly(messages, _):
        await anyio.sleep(0.05)
        return "5"

    assert "Two retry loops" in failure(quiz(solver=both(), sandbox="local"), scripted(slowly))
