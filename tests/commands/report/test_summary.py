"""What a reader gets first: the answer, a short terminal, and a page that links a figure to its cause."""

import re
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from inspect_ai import eval
from inspect_ai.dataset import Sample

from inspect_tasks import with_retry
from inspect_tasks.commands.report.mrcr.differences import of_all
from inspect_tasks.commands.report.summary import Summary
from inspect_tasks.mrcr_data.bins import TO_128K
from support import simulated
from support.chat import in_turn, nested
from support.evals import command, learner, quiz, run, scripted, synthetic, tables
from support.sizes import scaled

RANDOM, READER = "mrcr-baseline/random-reply", "mrcr-baseline/reader"


def printed(*options):
    return command("report", "logs", *options).stdout


def page():
    command("report", "logs", "--html", "page.html")
    return Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (8, "is the best run by a statistically significant lead"),
        (1, f"not significantly better than {RANDOM}"),
    ],
)
def test_the_report_begins_with_the_best_run_and_whether_the_rows_show_that(rows, said):
    for model in (RANDOM, READER):
        run(synthetic(per_bin=rows), model)
    answer = printed().splitlines()[1]
    assert answer.startswith(f"  With 4 needles, {READER} has a mean score of 1.000 [")
    assert said in answer
    assert answer.endswith(
        "is at least 8k tokens, though the noise allows anything from under 8k tokens to at least 8k tokens."
    )
    assert f"| under 8k tokens (score ≥ 0.8) | {RANDOM} |" in printed("--format", "markdown")


@pytest.mark.parametrize(("lead", "least", "most"), [(0, 0, 0.05), (0.45, 0.9, 1)])
def test_a_run_is_called_the_best_only_where_it_is(lead, least, most):
    rng = Random(0)

    def is_called_the_best():
        chances = [0.5 + lead, 0.5, 0.5]
        runs = [
            simulated.reported([(float(rng.random() < p), "graded") for _ in range(60)], bins=TO_128K[:1])
            for p in chances
        ]
        return "is the best" in Summary(list(of_all(runs)), percent=False).of_mrcr(runs).notes[0]

    assert least <= fmean(is_called_the_best() for _ in range(scaled(100))) <= most


def test_a_run_that_failed_rows_could_be_the_best_so_no_other_is_called_that(served):
    task = synthetic(per_bin=20)
    served(task, in_turn(*[nested("Broken.")] * 18), model="openai-api/stub/flaky", fail_on_error=False)
    served(task, model="openai-api/stub/good")
    assert "not significantly better than openai-api/stub/flaky" in printed()
    assert "eval-retry. It affects 18 of 20 rows of openai-api/stub/flaky." in printed()


def test_twelve_runs_take_at_most_50_lines_and_no_number_looks_like_a_rank(chat):
    chat.behaviour = lambda request: request.copy(int(request.body["model"][1:]) % 2)
    models = [f"openai-api/stub/m{number}" for number in range(12)]
    eval(synthetic("8k,16k", needles="2,4"), models, log_realtime=False)
    lines = printed().splitlines()
    assert len(lines) <= 50
    names = [line.split()[0] for line in lines if re.match(r"m\d+ ", line)]
    assert sorted(f"openai-api/stub/{name}" for name in names) == sorted(models)
    assert "Details of" not in printed()
    assert "Each run minus" not in printed()
    assert "Each run minus openai-api/stub/m3" in printed("--baseline", models[3])
    assert "The runs are ordered by their mean, best first." in tables()[0].key


def test_on_the_page_a_name_and_a_low_figure_link_to_misses_of_each_low_bin(served):
    def answer(request):
        return "No." if request.chars < 40_000 else request.copy()[:-600]

    served(synthetic("8k,16k", per_bin=12), answer)
    text = page()
    links = re.findall(r'href="#(.*?)"', text)
    for bin in ("4k-8k", "8k-16k"):
        assert f"run-1-misses-4n-{bin}" in links
        assert f">{bin}<" in text.partition(f'id="run-1-misses-4n-{bin}"')[2].partition("</tr>")[0]
    assert "run-1" in links
    assert all(f'id="{link}"' in text for link in links)
    misses = next(each for each in tables() if "worst misses" in each.title)
    assert [line["bin"] for line in misses.lines].count("8k-16k") == 2
    assert text.count("<table") == text.count("<thead>")
    assert text.index("Brackets hold") < text.index("<table", text.index("by the prompt"))


def test_a_retrys_details_list_the_samples_that_it_did_not_solve():
    dataset = [Sample("2+2?", target="4", id="easy"), Sample("3+4?", target="7", id="hard")]
    run(with_retry(quiz(dataset=dataset)), learner())
    (line,) = next(each for each in tables() if "did not solve" in each.title).lines
    assert (line["id"], line["last answer"], line["target"]) == ("hard", "ANSWER: 4", "7")


def test_the_summary_of_retries_compares_the_first_two_at_equal_cost():
    task = with_retry(quiz(dataset=[Sample(f"Question {n}", target="4") for n in range(20)]), max_attempts=2)
    run(task, scripted(lambda *_: "5", name="stubborn"))
    run(task, scripted(lambda messages, _: "4" if len(messages) > 1 else "5", name="learner"))
    answer = printed().splitlines()[1]
    assert answer.startswith('  The run "scripted/learner, feedback" solves a share of 1.000 [')
    assert "with the ground truth to tell it when to stop" in answer
    assert 'only 20 tokens per sample, its difference from "scripted/stubborn, feedback" is +1.000' in answer
    assert answer.endswith("significant. An attempt counts as solved if its score match is at least 1.")
