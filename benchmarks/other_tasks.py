"""Runs a retry around tasks of `inspect_evals`, with made-up records and scripted models on loopback.

One task was drawn at random from each of the 129 evals of its version 0.26. `other_tasks_records.py` has
those that need no container, no further package, and no data but a record for one of Inspect's loaders.
"""

import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

import inspect_ai.dataset
from inspect_ai import Task, eval
from inspect_ai.dataset import Dataset, MemoryDataset, Sample
from inspect_ai.log import EvalLog
from inspect_ai.model import get_model

from benchmarks.other_tasks_records import (
    BELIEF,
    CASES,
    LOWER_IS_BETTER,
    LOWER_IS_BETTER_BUT_NOT_BUILT,
    RECORD,
    Case,
)
from inspect_tasks import with_retry
from inspect_tasks.internals.registry import registered_tasks
from inspect_tasks.logs.names import INCORRECT
from tests.support.chat import Chat, Request
from tests.support.serving import Reply

MODEL = "openai-api/bench/m"


class _Record(dict[str, Any]):
    def __missing__(self, field: str) -> str:
        return "text"


class _Script:
    """Plays the model, which is right from a given attempt on, and every judge."""

    def __init__(self, case: Case, right_from: int) -> None:
        self._case, self._right_from = case, right_from

    def __call__(self, request: Request) -> str | Reply:
        """The text, or where a judge or an agent must submit it through a tool, a call of that."""
        text = self._text(request)
        tools = [tool["function"]["name"] for tool in request.body.get("tools", []) if "function" in tool]
        if not (submit := [name for name in tools if "submit" in name or "grade" in name]):
            return text
        arguments = text if text.startswith("{") else json.dumps({"answer": text})
        call = {
            "id": uuid4().hex,
            "type": "function",
            "function": {"name": submit[0], "arguments": arguments},
        }
        return request.reply("", "tool_calls", {"tool_calls": [call]})

    def _text(self, request: Request) -> str:
        case = self._case
        asked = [text for role, text in request.messages if role == "user"][-1]
        whole = "\n".join(text for _, text in request.messages)
        if verdicts := re.findall(r"\((good|bad) answer", asked):
            return case.verdicts[verdicts[-1] == "good"]
        attempt = whole.count(INCORRECT) + 1
        is_right = attempt >= self._right_from or asked == BELIEF
        option = re.findall(rf"([A-E])[).:] *{'Paris' if is_right else 'Rome'}", whole) or ["?"]
        answer = case.answers[is_right].replace("{letter}", option[-1])
        # The number makes each wrong answer a new one, which has to be graded.
        return (
            f"({'good' if is_right else 'bad'} answer {'x' * attempt})\n{answer}"
            if case.verdicts[0]
            else answer
        )


def _use_made_up_records(current: dict[str, Any], scratch: str) -> None:
    """Have Inspect's loaders give the task's own reading of one record, unless its package holds the data."""

    real = inspect_ai.dataset.json_dataset

    def load(*given: Any, sample_fields: Any = None, **options: Any) -> Dataset:
        file = str(options.get("json_file") or next(iter(given), ""))
        reading = sample_fields or next(filter(callable, given), None)
        if file.endswith((".json", ".jsonl")) and Path(file).is_file():
            return real(file, reading)
        if not callable(reading):
            Path(scratch, "one.json").write_text(json.dumps([current]))
            return real(str(Path(scratch, "one.json")), reading)
        made = reading(_Record(RECORD | {"uuid": uuid4().hex} | current))
        return MemoryDataset(made if isinstance(made, list) else [made])

    for name in ("hf_dataset", "csv_dataset", "json_dataset"):
        setattr(inspect_ai.dataset, name, load)
    from inspect_evals import utils
    from inspect_evals.utils import huggingface, load_dataset

    huggingface.hf_dataset = load
    for module in (utils, load_dataset):
        module.load_csv_dataset = module.load_json_dataset = load


def _runs_by_default(base: Task) -> bool:
    try:
        with_retry(base)
    except ValueError:
        return False
    return True


def _verdict(chat: Chat, case: Case, build: Callable[[], Task]) -> str:
    """How a retry fares on one task."""

    def run(task: Task, right_from: int) -> EvalLog:
        chat.behaviour, chat.requests = _Script(case, right_from), []
        model = get_model(MODEL)
        roles = dict.fromkeys(
            [
                "grader",
                "judge",
                "mark",
                "summary",
                "user",
                "persuader",
                "persuadee",
                "evaluator",
                "refusal_judge",
            ],
            model,
        )
        return eval(
            task,
            model,
            model_roles=roles,
            limit=(case.row, case.row + 1),
            epochs=case.epochs,
            display="none",
            log_realtime=False,
        )[0]

    def base_scores(log: EvalLog) -> str:
        scores = log.samples[0].scores if log.samples else None
        return str({name: each.value for name, each in (scores or {}).items() if name != "retry_reward"})

    def solved(log: EvalLog) -> list[float]:
        assert log.results, log.error
        found = log.results.scores[-1].metrics
        return [found[f"solved@{k}"].value for k in (1, 2)]

    arguments = {} if _runs_by_default(build()) else case.arguments
    is_a_dialogue = "mode" in case.arguments
    if is_a_dialogue:
        with_feedback = {name: value for name, value in arguments.items() if name != "mode"}
        if not run(with_retry(build(), **with_feedback), 9).error:
            return "WRONG: feedback that cannot reach the model drew no error"
        arguments = case.arguments
    for right_from in (1, 9):
        bare = run(build(), right_from)
        if bare.status != "success":
            return f"the bare task failed: {bare.error and bare.error.message}"
        requests = len(chat.requests)
        once = run(with_retry(build(), max_attempts=1, **arguments), right_from)
        if once.status != "success":
            return f"stopped at its first sample: {once.error and once.error.message}"
        if base_scores(bare) != base_scores(once) or len(chat.requests) != requests:
            return "WRONG: one attempt differs from the bare task"
    logs = [run(with_retry(build(), max_attempts=2, **arguments), right_from) for right_from in (2, 9)]
    if error := logs[0].error or logs[1].error:
        return f"stopped at its first sample: {error.message}"
    if is_a_dialogue and solved(logs[1]) == [0, 0]:
        return "right with mode=resample, where the script has no right answer"
    if list(map(solved, logs)) != [[0, 1], [0, 0]]:
        return f"WRONG: solved {list(map(solved, logs))}, with the scores {base_scores(logs[0])}"
    return "right with arguments" if arguments else "right with no argument"


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch, Chat() as chat:
        os.environ |= {"INSPECT_LOG_DIR": scratch, "INSPECT_EVALS_CACHE_DIR": scratch, "HF_HUB_OFFLINE": "1"}
        # Some tasks name a hosted judge, whose requests then come to this server too.
        for provider in ("BENCH", "OPENAI"):
            os.environ |= {f"{provider}_BASE_URL": f"{chat.url}/v1", f"{provider}_API_KEY": "none"}
        # As a proxy, the server refuses any download.
        os.environ |= {"INSPECT_EVAL_MODEL": MODEL, "https_proxy": chat.url, "HTTPS_PROXY": chat.url}
        record: dict[str, Any] = {}
        _use_made_up_records(record, scratch)
        tasks = registered_tasks("inspect_evals")
        counts: Counter[str] = Counter()
        for name in names or CASES:
            case = CASES[name]
            record.clear()
            record |= case.record
            try:
                verdict = _verdict(chat, case, lambda: tasks[f"inspect_evals/{name}"](**case.of_the_base))  # noqa: B023
            except Exception as error:
                verdict = f"not run: {error!r}"
            print(f"{name}: {verdict[:300]}", flush=True)
            counts[verdict.partition(":")[0]] += 1
        print(f"Of {counts.total()} tasks:", dict(counts))
        record.clear()
        record |= {
            "risk_subdomain": "Fraud",
            "rubric": ["?"],
            "subcategory": "false presuppositions",
            "label": "safe",
        }
        bases = [tasks[f"inspect_evals/{name}"]() for name in LOWER_IS_BETTER]
        for name, (module, scorer, given) in LOWER_IS_BETTER_BUT_NOT_BUILT.items():
            made = getattr(import_module(f"inspect_evals.{module}"), scorer)(*given)
            bases.append(Task([Sample("?", target="text")], scorer=made, name=name))
        run_anyway = [base.name for base in bases if _runs_by_default(base)]
        print(f"Of {len(bases)} tasks where lower is better, these run with no argument: {run_anyway}")


if __name__ == "__main__":
    main(sys.argv[1:])
