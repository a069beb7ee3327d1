"""MRCR for an agent: the conversation is a file in its sandbox, and it gets the question and a shell.

    inspect eval examples/agent.py -T needles=8 -T max_context=32k --model openai/gpt-5.4

Its score is made with tools, so it is not official. The sandbox is Docker. With `-T sandbox=local`, the
model's commands run on this machine.
"""

from typing import Any

from inspect_ai import Task, task, task_with
from inspect_ai.agent import as_solver, react
from inspect_ai.model import ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import bash
from inspect_ai.util import sandbox as the_sandbox

from inspect_tasks.mrcr import mrcr

FILE = "conversation.txt"


@solver
def conversation_to_file() -> Solver:
    """Move the conversation from the messages into a file, and leave only the question."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        # The sample's input is a label in brackets, and then the question.
        question = state.input_text.partition("] ")[2]
        transcript = "\n\n".join(f"<{message.role}>\n{message.text}" for message in state.messages)
        await the_sandbox().write_file(FILE, transcript.removesuffix(question))
        state.messages = [ChatMessageUser(content=f"Our conversation so far is in {FILE}.\n\n{question}")]
        return state

    return solve


@task
def agent(sandbox: str = "docker", **mrcr_arguments: Any) -> Task:
    searcher = react(tools=[bash(timeout=60)])
    return task_with(
        mrcr(**mrcr_arguments),
        name="mrcr_agent",
        solver=[conversation_to_file(), as_solver(searcher)],
        sandbox=sandbox,
        turn_limit=30,
    )
