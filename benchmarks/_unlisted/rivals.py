"""What the suite is compared with. `rivals.py URL ROWS` prints the floor's CPU for one 512k-1m row.

The underscore in the folder's name keeps these tasks out of `inspect list tasks`.
"""

import json
import sys
import time
from difflib import SequenceMatcher
from urllib.request import urlopen

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser
from inspect_ai.scorer import Score, Scorer, Target, match, mean, scorer
from inspect_ai.solver import TaskState, chain_of_thought, generate

from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.selection import Filters


@task
def one_line() -> Task:
    return Task([Sample("Say 4.", target="4")], scorer=match())


@task
def quiz(rows: int) -> Task:
    samples = [Sample(f"Say 4, for question {n}.", target="4") for n in range(rows)]
    return Task(samples, solver=[chain_of_thought(), generate()], scorer=match())


@scorer(metrics=[mean()])
def plain_ratio() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=SequenceMatcher(None, state.output.completion[10:], target.text[10:]).ratio())

    return score


@task
def usual(per_bin: int, needles: int | None = None, bins: str | None = None) -> Task:
    """MRCR in the usual design, with whole conversations in `Sample.input`.

    To its advantage, they come from the suite's cache.
    """
    kinds = {"user": ChatMessageUser, "assistant": ChatMessageAssistant}
    samples = []
    for row in DataRequest(filters=Filters(needles=needles, bins=bins, per_bin=per_bin)).load().rows:
        messages = [kinds[role](content=text) for role, text in row.messages()]
        samples.append(Sample(messages, target=row.answer, id=row.id))
    return Task(samples, scorer=plain_ratio())


def floor(url: str, rows: int) -> float:
    """The mean CPU seconds to parse a stored prompt, serialise the request and post it."""
    spent = 0.0
    for row in DataRequest(filters=Filters(needles=8, bins="1m", per_bin=rows)).load().rows:
        stored = json.dumps([message._asdict() for message in row.messages()])
        start = time.process_time()
        body = json.dumps({"model": "m", "messages": json.loads(stored)}).encode()
        with urlopen(f"{url}/chat/completions", body) as response:
            json.load(response)
        spent += time.process_time() - start
    return spent / rows


if __name__ == "__main__":
    print(floor(sys.argv[1], int(sys.argv[2])))
