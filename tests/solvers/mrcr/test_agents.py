"""MRCR under agents and compaction."""

import os
import shlex

import pytest
from inspect_ai import eval, task_with
from inspect_ai.agent import AgentSubmit, react
from inspect_ai.model import CompactionSummary, CompactionTrim, ModelOutput

from support.evals import metrics, report, run, scripted, synthetic, tables, values
from support.shared import ROOT


def submit(answer, saying=""):
    return ModelOutput.for_tool_call("m", "submit", {"answer": answer}, content=saying)


@pytest.mark.parametrize("strategy", [CompactionTrim, CompactionSummary])
def test_compaction_shortens_the_conversation_and_keeps_the_question_last(byte_tokens, strategy):
    task = synthetic("16k")
    (sample,) = task.dataset
    model = scripted(lambda _, tools: submit(sample.target) if tools else "They wrote many pieces.")
    agent = react(compaction=strategy(threshold=40_000), submit=AgentSubmit(answer_only=True))
    log = run(task_with(task, solver=agent), model)
    last_request = model.api.requests[-1]
    assert last_request[-1].text.endswith(sample.input.partition("] ")[2])
    assert sum(len(message.text) for message in last_request) < 40_000 < sample.metadata["chars"]
    assert log.samples[0].scores["outcome"].metadata["sent_share"] < 0.9
    assert "shortened" in [warning["kind"] for warning in report()["runs"][0]["warnings"]]


@pytest.mark.parametrize(("answer_only", "outcome"), [(True, "exact"), (False, "bad_prefix")])
def test_under_react_answer_only_grades_what_is_submitted_and_the_warning_names_it(
    warnings, answer_only, outcome
):
    task = synthetic()
    model = scripted(submit(task.dataset[0].target, saying="I found it."))
    log = run(task_with(task, solver=react(submit=AgentSubmit(answer_only=answer_only))), model)
    assert list(values(log, "outcome").values()) == [outcome]
    assert any("answer_only=True" in warning for warning in warnings) != answer_only


FIND = """
import re, sys
needle = "<user>\\nwrite a " + sys.argv[1] + "\\n\\n<assistant>\\n(.*?)(?=\\n\\n<user>)"
replies = re.findall(needle, open("conversation.txt").read(), re.S)
print(replies[int(sys.argv[2]) - 1], end="")
"""


def test_the_example_agent_finds_the_needle_in_its_file_and_is_not_official():
    def search(messages, tools):
        question = next(message.text for message in messages if message.role == "user").rpartition("\n")[2]
        _, prefix, _, _, nth, _, _, subject = question.partition(". Do not")[0].split(" ", 7)
        if messages[-1].role == "tool":
            return submit(prefix + messages[-1].text, saying="Here it is.")
        return ModelOutput.for_tool_call(
            "m", "bash", {"command": shlex.join(["python3", "-c", FIND, subject, nth[:-2]])}
        )

    model = scripted(search)
    arguments = {"source": "synthetic", "needles": 4, "bins": "64k", "per_bin": 2, "sandbox": "local"}
    (log,) = eval(os.path.relpath(ROOT / "examples/agent.py"), model, task_args=arguments)
    assert metrics(log, "ratio")["mean"] == 1
    assert max(sum(len(message.text) for message in request) for request in model.api.requests) < 10_000
    (found,) = report()["runs"]
    assert found["tools"]
    assert not found["official"]
    assert "made with tools" in tables()[0].title
