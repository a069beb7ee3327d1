"""The retry task: its arguments, and finding its base."""

import importlib
import json
import os
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from inspect_ai import Task, eval, eval_retry, eval_set, task
from inspect_ai.dataset import MemoryDataset
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import GenerateConfig, ModelOutput
from inspect_ai.solver import generate, solver
from inspect_ai.util import sandbox

from inspect_tasks import solvers, with_retry
from inspect_tasks.retry import retry
from inspect_tasks.retry_task import bases
from support.commands import cli, given
from support.evals import (
    FEEDBACK,
    learner,
    metrics,
    only_log,
    quiz,
    report,
    reward,
    run,
    scripted,
    texts,
    told_wrong,
)
from support.shared import ROOT

QUIZ_FILE = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match
from report import FILE

@task
def quiz(sandbox=None):
    return Task(json_dataset(FILE), scorer=match(), sandbox=sandbox, version=7)

@task
def other():
    return Task()
"""


@task
def arithmetic(epochs=None):
    return quiz(epochs=epochs, version=3, config=GenerateConfig(temperature=0.25), metadata={"own": 1})


@pytest.fixture
def quiz_file(monkeypatch):
    """Its helper has the name of a module of this package, which must not shadow it."""
    Path("my_tasks").mkdir()
    Path("my_tasks/quiz.py").write_text(QUIZ_FILE)
    Path("my_tasks/report.py").write_text("FILE = 'rows.json'")
    Path("my_tasks/rows.json").write_text(json.dumps([{"input": "2+2?", "target": "4"}]))
    monkeypatch.delitem(sys.modules, "report", raising=False)


@pytest.mark.parametrize("base", [arithmetic, arithmetic(), "arithmetic"], ids=["function", "task", "name"])
def test_the_log_names_the_base_which_keeps_its_settings(base):
    log = run(retry(base), learner())
    assert log.eval.task == "retry_arithmetic"
    assert log.eval.task_version == "2+base.3"
    recorded = {"base": "arithmetic", "base_version": 3, "scorers": ["inspect_ai/match"]}
    recorded |= {"release": version("inspect-tasks"), "passed_on": []}
    assert log.eval.metadata == {"own": 1, "retry": recorded}
    assert log.plan.config.temperature == 0.25
    assert reward(log)["attempts_used"] == 2


def test_base_env_and_base_kwargs():
    assert len(run(retry(base_env=arithmetic, base_kwargs={"epochs": 2}), learner()).samples) == 2


def test_an_argument_that_only_the_base_has_reaches_it_and_eval_retry_gives_it_again():
    arguments = given({"base": "mrcr", "source": "synthetic", "needles": 8, "bins": "8k", "per_bin": 2})
    cli("eval", ROOT / "inspect_tasks/retry.py", *arguments, "--model", "mrcr-baseline/reader")
    log = only_log()
    assert [sample.id for sample in log.samples] == ["8n-0000", "8n-0001"]
    log.status, log.samples = "cancelled", log.samples[:1]
    write_eval_log(log)
    assert [sample.id for sample in eval_retry(log.location)[0].samples] == ["8n-0000", "8n-0001"]


@pytest.mark.parametrize("base", [arithmetic, "arithmetic"])
def test_a_base_that_has_the_name_of_an_option_of_inspects_takes_it(base):
    assert retry(base, epochs=2).epochs == 2


def test_a_base_that_takes_any_name_gets_it():
    assert retry(lambda **given: quiz(metadata=given), colour="red").metadata["colour"] == "red"


def test_runs_are_paired_by_the_bases_arguments_however_they_were_given():
    def base(subset, max_attempts=None):
        return quiz()

    run(retry(base, subset="a"), learner())
    run(retry(base, base_kwargs={"subset": "a"}, max_attempts=2), learner())
    run(retry(base, subset="b"), learner())
    found = report()
    paired = {label for each in found["comparisons"] for label in (each["a"], each["b"])}
    assert paired == {each["label"] for each in found["runs"][:2]}
    assert found["runs"][2]["selection"] == {"subset": "b"}


def test_a_name_that_both_have_is_the_retrys_and_base_kwargs_gives_the_bases():
    made = retry(lambda mode: quiz(metadata={"mode": mode}), mode="resample", base_kwargs={"mode": "hard"})
    assert made.metadata["mode"] == "hard"
    assert reward(run(made, learner()))["mode"] == "resample"


def test_wrapping_leaves_the_base_as_it_was():
    base = quiz(message_limit=5)
    with_retry(base)
    assert list(run(base, learner()).samples[0].scores) == ["match"]
    assert base.message_limit == 5


@pytest.mark.parametrize("wrapper", [str(ROOT / "inspect_tasks/retry.py"), "inspect_tasks/retry"])
def test_a_file_base_has_its_own_imports_and_data_and_can_be_resumed(quiz_file, wrapper):
    wrapper = wrapper.replace(str(ROOT), os.path.relpath(ROOT))
    model = scripted("5", RuntimeError("Down"), "5", "4")
    (log,) = eval(wrapper, model=model, task_args={"base": "my_tasks/quiz.py@quiz", "retry_penalty": 0.5})
    assert log.status == "error"
    (again,) = eval_retry(log.location)
    assert again.eval.task == "retry_quiz"
    assert reward(again)["reward"] == 0.5


def test_a_file_base_keeps_its_sandbox_files(quiz_file):
    Path("my_tasks/compose.yaml").write_text("services: {}")
    for spec, name in (("docker", "compose.yaml"), (("docker", "other.yaml"), "other.yaml")):
        built = retry("my_tasks/quiz.py@quiz", {"sandbox": spec})
        assert built.sandbox.config == str(Path("my_tasks", name).resolve())


def test_the_sandbox_carries_over():
    @solver
    def mark():
        async def solve(state, generate):
            await sandbox().exec(["sh", "-c", "echo x >> marks"])
            state.store.set("marks", await sandbox().read_file("marks"))
            return state

        return solve

    log = run(with_retry(quiz(solver=[generate(), mark()], sandbox="local")), learner())
    assert log.samples[0].store["marks"] == "x\nx\n"


def test_eval_set_finishes_an_interrupted_retry_and_tells_modes_apart():
    model = scripted("5", RuntimeError("Down"), *["4"] * 2)
    tasks = [with_retry(arithmetic(), mode=mode) for mode in ("feedback", "resample")]
    done, logs = eval_set(tasks, log_dir="set", model=model, retry_wait=0.01, max_tasks=1)
    assert done is True
    assert [metrics(log, "retry_reward")["reward"] for log in logs] == [1, 1]


def test_eval_retry_does_not_finish_a_wrapped_task_with_the_bare_one():
    (log,) = eval(with_retry(arithmetic()), model=scripted(RuntimeError("Down"), "4"))
    with pytest.raises(Exception, match="retry_arithmetic"):
        eval_retry(log.location)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give base"),
        ({"base": "mrcr", "base_env": "mrcr"}, "not both"),
        ({"base": "gsm8"}, "base=gsm8 is not .* inspect_evals/gsm8k"),
        ({"base": "nobody/mrcr"}, "base=nobody/mrcr is not .* inspect_tasks/mrcr"),
        ({"base": "missing.py"}, "base names the file .*missing.py"),
        ({"base": "my_tasks/quiz.py"}, "more than one task.* quiz.py@quiz, quiz.py@other"),
        ({"base": "my_tasks/quiz.py@nope"}, "no task 'nope'.* quiz.py@quiz"),
        ({"base": "my_tasks/quiz.py@other"}, "base=other has no scorer"),
        ({"base": "mrcr", "base_kwargs": {"needle": 2}}, "do not fit .*'needle'.* needles, bins"),
        ({"base": "mrcr", "base_kwargs": {"needles:2": None}}, "space after each colon"),
        ({"base": "mrcr", "base_kwargs": {"colour": 2}}, "do not fit .*'colour'"),
        ({"base": "mrcr", "needle": 8}, "no argument needle. Did you mean needles"),
        ({"base": "mrcr", "limit": 3}, "Use Inspect's option --limit"),
        ({"base": quiz(), "temperature": 0}, "Use Inspect's option --temperature"),
        ({"base": lambda **_: quiz(), "max_attemps": 2}, "Did you mean max_attempts"),
        ({"base": "mrcr", "needles": 8, "base_kwargs": {"needles": 2}}, "needles is given both"),
        ({"base": "mrcr", "base_kwargs": "needles=2"}, "base_kwargs='needles=2'"),
        ({"base": quiz(), "base_kwargs": {"a": 1}}, "base_kwargs cannot apply"),
        ({"base": "retry"}, "itself a retry"),
        ({"base": str(ROOT / "inspect_tasks/retry.py")}, "itself a retry"),
        ({"base": with_retry(quiz())}, "itself a retry"),
        ({"base": quiz(solver=solvers.retry())}, "itself a retry"),
        ({"base": Task()}, "has no scorer"),
        ({"base": "mrcr", "max_attempts": 0}, "max_attempts=0"),
        ({"base": "mrcr", "retry_penalty": 1.5}, "retry_penalty=1.5 .* from 0 to 1"),
        ({"base": "mrcr", "retry_penalty": float("nan")}, "retry_penalty=nan"),
        ({"base": "mrcr", "accept_threshold": "high"}, "accept_threshold='high'"),
        ({"base": "mrcr", "mode": "again"}, "mode='again' .* feedback, resample"),
        ({"base": "mrcr", "feedback": {"Wrong": "try again"}}, "feedback .* quote the text"),
        ({"base": "mrcr", "feedback": ["a", "b"]}, "feedback .* quote the text"),
        ({"base": "mrcr", "feedback": ""}, "feedback must be a text"),
    ],
)
def test_bad_arguments_are_refused_by_name(quiz_file, arguments, message):
    with pytest.raises(ValueError, match=message):
        retry(**arguments)


def test_a_misspelt_argument_is_refused_and_so_is_an_unknown_one():
    with pytest.raises(ValueError, match=r"no argument max_attemps\. Did you mean max_attempts\?"):
        eval("inspect_tasks/retry", model=learner(), task_args={"base": "arithmetic", "max_attemps": 2})
    with pytest.raises(ValueError, match=r"no argument needles\. It has: base,"):
        retry(arithmetic, needles=8)


def test_an_ambiguous_name_lists_the_candidates(monkeypatch):
    monkeypatch.setattr(bases, "registered_tasks", lambda _: {"a/quiz": arithmetic, "b/quiz": arithmetic})
    with pytest.raises(ValueError, match=r"ambiguous.* a/quiz, b/quiz"):
        retry("quiz")


def test_feedback_split_at_commas_arrives_as_typed():
    model = scripted("5", "4")
    log = run(retry(arithmetic, feedback=["No", " {try}", "again"], retry_penalty="1e-3"), model)
    assert model.api.requests[1][-1].text == "No, {try},again"
    assert reward(log)["reward"] == 0.001


@pytest.mark.parametrize(
    ("base", "module", "record", "wrong", "right"),
    [
        ("gsm8k", "gsm8k.gsm8k", {"question": "2+2?", "answer": "Add. #### 4"}, "ANSWER: 5", "ANSWER: 4"),
        (
            "inspect_evals/arc_easy",
            "arc.arc",
            {
                "id": "1",
                "question": "?",
                "choices": {"text": ["x", "y"], "label": ["A", "B"]},
                "answerKey": "B",
            },
            "ANSWER: A",
            "ANSWER: B",
        ),
    ],
)
def test_around_question_tasks_by_others(monkeypatch, base, module, record, wrong, right):
    def one_row(*_, sample_fields, **__):
        return MemoryDataset([sample_fields(dict(record))])

    monkeypatch.setattr(importlib.import_module(f"inspect_evals.{module}"), "hf_dataset", one_row)
    log = run(retry(base, retry_penalty=0.5), learner(wrong, right))
    assert reward(log)["reward"] == 0.5
    assert reward(log)["attempts_used"] == 2


def test_around_an_agent_task_by_others():
    def give_up(messages, tools):
        submits = "submit" in [tool.name for tool in tools]
        return ModelOutput.for_tool_call("m", "submit", {"answer": "No."}) if submits else "No."

    model = scripted(give_up)
    log = run(retry("agent_threat_bench_memory_poison", score_key="utility"), model, limit=1)
    assert [attempt["score"] for attempt in reward(log)["attempts"]] == [0, 0, 0]
    assert texts(model.api.requests[-1]).count(FEEDBACK) == 2
    assert [key for key in reward(log) if key.endswith("_security")]
    cli(
        "score",
        log.location,
        "--action",
        "overwrite",
        "--output-file",
        "again.eval",
        "--model",
        "none/none",
        env={"PYTHONPATH": ""},
    )
    assert metrics(read_eval_log("again.eval")) == metrics(log)


def test_around_a_judged_task_by_others_with_a_message_limit():
    def answer(messages, tools):
        if "<answer>" in (asked := " ".join(texts(messages))):
            return "<answer>yes</answer>" if "Second email" in asked else "<answer>no</answer>"
        return "Second email" if told_wrong(messages) else "First email"

    model = scripted(answer)
    task = retry(
        "agentic_misalignment", {"grader_model": str(model)}, score_key="classifier_verdict", solved=1
    )
    log = run(task, model)
    assert [attempt["score"] for attempt in reward(log)["attempts"]] == [0, 1]


@pytest.mark.parametrize("stop_early", [True, False])
def test_a_run_from_an_exported_config_has_the_same_feedback_and_check_of_the_scale(stop_early):
    arguments = {"base": "mrcr", "source": "synthetic", "needles": 2, "bins": "8k", "per_bin": 1}
    model = ["--model", "mrcr-baseline/random-reply"]
    cli("eval", "inspect_tasks/retry", *given(arguments | {"stop_early": stop_early}), *model)
    cli("log", "export-config", only_log().location, "--output", "run.yaml")
    cli("eval", "--run-config", "run.yaml", "--log-dir", "again")
    first, again = only_log(), only_log("again")
    assert reward(again)["feedback"] == reward(first)["feedback"]
    assert ("Incorrect" in reward(again)["feedback"]) == stop_early
    assert again.eval.task_args["accept_threshold"] is None
