"""Rows out, and the way back in through a batch."""

import json
import logging
import re
import shlex
from pathlib import Path

import pytest
from inspect_ai.model import get_model

from inspect_tasks.commands import export
from inspect_tasks.mrcr import mrcr
from inspect_tasks.scorers import deepmind_ratio, openai_ratio
from support.chat import Request, nested
from support.commands import given
from support.evals import command, report, run, values
from support.rows import save
from support.shared import ROOT

SMALL = {"source": "synthetic", "needles": 2, "bins": "8k", "per_bin": 2}


@pytest.fixture(autouse=True)
def warnings_off_standard_output(monkeypatch):
    """After an `eval()` in this process, Inspect prints warnings there. The real command runs none."""
    monkeypatch.setattr(logging.getLogger("inspect_tasks"), "propagate", False)


def exported(arguments, *options):
    return [json.loads(line) for line in command("export", *given(arguments), *options).stdout.splitlines()]


def stand_in(answers):
    """A model whose reply depends on the question alone: right, padded, cut, thought over or refused."""
    ways = [
        lambda request, answer: request.reply(answer),
        lambda request, answer: request.reply(f"Here: {answer[:-5]}"),
        lambda request, answer: nested("The prompt is too long."),
        lambda request, answer: request.reply(f"<think>Hm.</think>\n\n{answer}"),
        lambda request, answer: request.reply(answer[:20], "length"),
    ]

    def reply(request):
        number = next(n for n, answer in enumerate(answers) if answer[:10] in request.messages[-1][1][-300:])
        return ways[number % len(ways)](request, answers[number])

    return reply


def test_a_batch_gets_the_requests_of_a_live_run_and_gives_its_scores(source, served, chat):
    arguments = source | {"every_needle": True, "deal": 1}
    task = mrcr(**arguments)
    answer = stand_in([sample.target for sample in task.dataset])
    live = served(task, answer, log_dir="live")
    lines = exported(arguments, "--model", "m")
    assert sorted(json.dumps(line["body"]["messages"]) for line in lines) == sorted(
        json.dumps(request.body["messages"]) for request in chat.requests
    )
    assert [line["custom_id"][:-13] for line in lines] == [sample.id for sample in task.dataset]

    results = []
    for line in reversed(lines):
        reply = answer(Request(line["body"], line["url"]))
        response = {"status_code": reply.status, "body": reply.body}
        results.append(
            {"id": "batch_req_1", "custom_id": line["custom_id"], "response": response, "error": None}
        )
    model = get_model("mrcr-recorded/m", file=str(save(results, Path("out.jsonl"))), memoize=False)
    recorded = run(task, model)
    assert values(recorded, "outcome") == values(live, "outcome")
    assert values(recorded, "ratio") == pytest.approx(values(live, "ratio"), nan_ok=True)
    assert len(set(values(live, "outcome").values())) >= 2
    (first,), (second,) = report("live")["runs"], report()["runs"]
    first["cells"] = [cell | {"seconds": None} for cell in first["cells"]]
    for name in ("cells", "outcomes", "usage", "warnings"):
        assert first[name] == second[name]


def test_a_request_has_the_options_and_joined_turns_if_asked(served, chat):
    arguments = SMALL | {"per_bin": 1, "join_user_turns": True}
    (line,) = exported(arguments, "--model", "m", "--max-tokens", 99, "--temperature", 0)
    served(mrcr(**arguments))
    assert line["method"] == "POST"
    assert line["url"] == "/v1/chat/completions"
    messages = chat.requests[0].body["messages"]
    assert line["body"] == {"model": "m", "max_completion_tokens": 99, "temperature": 0, "messages": messages}


def test_rows_are_read_back_as_they_were(source):
    arguments = source | {"every_needle": True}
    Path("back.jsonl").write_text(command("export", *given(arguments), "--format", "rows").stdout)
    assert sorted(map(json.dumps, exported({"source": "back.jsonl"}, "--format", "rows"))) == sorted(
        map(json.dumps, exported(arguments, "--format", "rows"))
    )
    assert set(values(run(mrcr("back.jsonl")), "ratio").values()) == {1}


def test_progress_and_the_limit_on_size_go_to_standard_error(monkeypatch):
    printed = command("export", *given(SMALL), "--model", "m")
    assert "2/2" in printed.stderr
    assert "batch API" not in printed.stderr
    monkeypatch.setattr(export, "_MOST_BYTES", len(printed.stdout) - 1)
    assert "batch API takes at most" in command("export", *given(SMALL), "--model", "m").stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-Tthreshold=0.8", "--model", "m"], "threshold cannot be used with export"),
        ([], "Requests need --model"),
        (["--format", "rows", "--max-tokens", 5], "are for requests"),
        (["--model", "m", "--temperature", "nan"], "--temperature=nan"),
    ],
)
def test_bad_options_are_refused_before_any_line(options, said):
    printed = command("export", *given(SMALL), *options, status=1)
    assert said in printed.stderr
    assert printed.stdout == ""


def test_the_graders_are_plain_functions():
    assert openai_ratio("Abcwxyz", "Abcwxy", "Abc") == 6 / 7
    assert openai_ratio(" Abcwxy", "Abcwxy", "Abc") == 0
    assert deepmind_ratio(response="So: Abc wxy ", answer="Abcwxy", prefix="Abc") == 1
    assert deepmind_ratio("wxy", "Abcwxy", "Abc") == 0


def test_the_docs_example_for_vllm_gives_the_request_of_a_live_run(served, chat):
    example = (ROOT / "docs/export.md").read_text(encoding="utf-8").replace("\\\n", "")
    options = shlex.split(re.search(r"inspect-tasks export (.*) > requests", example)[1])
    small = ["-Tsource=synthetic", "-Tnum_examples=1"]
    (line,) = map(json.loads, command("export", *options, *small).stdout.splitlines())
    body = line["body"]
    settings = {"max_tokens": body.pop("max_completion_tokens"), "reasoning_effort": body["reasoning_effort"]}
    served(mrcr("synthetic", needles=8, num_examples=1), model=f"vllm/{body['model']}", **settings)
    assert chat.requests[-1].body == body | settings


def test_a_request_for_gpt_5_6_writes_no_cache():
    lines = [
        exported({"source": "synthetic", "num_examples": 1}, "--model", name)
        for name in ("gpt-5.6", "gpt-5.4")
    ]
    assert [line["body"].get("prompt_cache_options") for (line,) in lines] == [{"mode": "explicit"}, None]
