"""A scripted model, short ways to run the tasks, and readers of their logs."""

import inspect
import json
import re
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, get_model, modelapi
from inspect_ai.scorer import match

from inspect_tasks.commands.formats.images import images_of
from inspect_tasks.commands.main import main
from inspect_tasks.commands.report.assembly import Report
from inspect_tasks.commands.report.mrcr.references import read_references
from inspect_tasks.mrcr import mrcr

FEEDBACK = "Incorrect response. Try again!"
# Inspect's live view takes a quarter of a run's time. The commands in test_processes.py keep it.
NO_LIVE_VIEW = {"log_realtime": False}
WITHOUT_MONITORING = {"INSPECT_EVAL_CTL_SERVER": "false", "INSPECT_TRACE_LEVEL": "error"}
_numbers = count()


@modelapi("scripted")
class Scripted(ModelAPI):
    async def generate(self, input, tools, tool_choice, config):
        self.requests.append(deepcopy(input))
        self.tools.append([tool.name for tool in tools])
        answer = self.script(input, tools)
        answer = await answer if inspect.isawaitable(answer) else answer
        output = ModelOutput.from_content(self.model_name, answer) if isinstance(answer, str) else answer
        # So few tokens for one of MRCR's conversations would show that it was truncated.
        is_mrcr = any("Do not include any other text" in message.text for message in input)
        read = sum(len(message.text) for message in input) // 5 if is_mrcr else 9
        output.usage = ModelUsage(input_tokens=read, output_tokens=1, total_tokens=read + 1)
        return output


def scripted(*script, name=None):
    """A model that answers with a function of the messages and tools, or with these answers in turn."""
    model = get_model(f"scripted/{name or next(_numbers)}")
    answers = iter(script)
    model.api.script = script[0] if callable(script[0]) else lambda *_: _raised(next(answers))
    model.api.requests, model.api.tools = [], []
    return model


def _raised(answer):
    if isinstance(answer, Exception):
        raise answer
    return answer


def texts(messages):
    return [message.text for message in messages]


def told_wrong(messages):
    return any(text.startswith(FEEDBACK) for text in texts(messages))


def learner(wrong="ANSWER: 5", right="ANSWER: 4"):
    return scripted(lambda messages, _: right if told_wrong(messages) else wrong)


def quiz(**options):
    return Task(**{"dataset": [Sample("What is 2+2?", target="4", id="q")], "scorer": match()} | options)


def sums():
    return quiz(dataset=[Sample(f"What is {n} + 1?", target=str(n + 1), id=n) for n in range(1, 41)])


def synthetic(bins="8k", needles=4, per_bin=1, **arguments):
    return mrcr(source="synthetic", bins=bins, needles=needles, per_bin=per_bin, **arguments)


def run(task, model="mrcr-baseline/reader", **options):
    log = eval(task, model=model, **NO_LIVE_VIEW | options)[0]
    assert log.status == "success", log.error.traceback
    return log


def failure(task, model, **options):
    log = eval(task, model=model, **NO_LIVE_VIEW | options)[0]
    assert log.status == "error"
    return log.error.message


def metrics(log, name=None):
    every = {(s.name, s.reducer): {key: m.value for key, m in s.metrics.items()} for s in log.results.scores}
    return every if name is None else next(found for key, found in every.items() if key[0] == name)


def values(log, scorer):
    return {sample.id: sample.scores[scorer].value for sample in log.samples if sample.scores}


def reward(log):
    """The first sample's reward values and metadata, as one dict."""
    score = log.samples[0].scores["retry_reward"]
    return score.value | score.metadata


def only_log(folder="logs"):
    (info,) = list_eval_logs(folder)
    return read_eval_log(info)


def command(*arguments, status=0, input=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*places):
    return json.loads(command("report", *(places or ["logs"]), "--format", "json").stdout)


def score_plots(reference=None):
    """The SVG of each plot of score against length, in the report on `logs`."""
    made = Report(["logs"], references=read_references(Path(reference)) if reference else [])
    plots = [plot for section in made.sections() for plot in section.plots]
    return (
        images_of(plot, ["svg"], percent=False)["svg"].decode()
        for plot in plots
        if plot.name.startswith("score")
    )


class Table(NamedTuple):
    title: str
    lines: list[dict[str, str]]
    key: str


def tables(*options):
    """The tables of the report on `logs`, read from its Markdown, without those of its summary."""
    page = command("report", "logs", "--format", "markdown", *options).stdout
    page = re.sub(r"^## Summary.*?(?=^## )", "", page, flags=re.M | re.S)
    found = []
    for part in re.sub(r"\\(.)", r"\1", page).split("\n### ")[1:]:
        title, *rest = part.splitlines()
        header, _, *body = [line[2:-2].split(" | ") for line in rest if line.startswith("| ")]
        found.append(Table(title, [dict(zip(header, cells, strict=True)) for cells in body], key=rest[1]))
    return found


def steady(text):
    """A report's text without what changes from one day, release or machine to the next."""
    text = re.sub(r"\d{4}-\d\d-\d\dT\S*\.eval", "LOG.eval", text)
    text = re.sub(r"(inspect_(?:tasks|ai)) [\w.+]*\w", r"\1 VERSION", text)
    return "\n".join(line.rstrip() for line in re.sub(r"127\.0\.0\.1:\d+", "HOST", text).splitlines())
