"""The report as people read it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from inspect_ai import eval, task_with

from inspect_tasks.solvers import retry
from support.chat import nested
from support.evals import command, report, run, score_plots, synthetic, tables

RANDOM = "mrcr-baseline/random-needle"
REFERENCE = "label,needles,bin,score\nLab_1 & 100% é 中,4,4k-8k,0.85\nLab_1 & 100% é 中,4,16k,0.5\n"


def markdown(*options):
    return command("report", "logs", "--format", "markdown", *options).stdout


def test_what_could_mislead_comes_first_and_marks_its_cell(served):
    task = synthetic("8k,16k", per_bin=3)
    lost = {sample.target for sample in task.dataset[-2:]}
    served(task, lambda r: nested("The prompt is too long.") if r.copy() in lost else r.copy())
    (found,) = report()["runs"]
    assert [(each["kind"], each["rows"], "max_context" in each["message"]) for each in found["warnings"]] == [
        ("overflow", 2, True)
    ]
    assert [(cell["mean"], cell["warnings"]) for cell in found["cells"]] == [(1, []), (1 / 3, ["overflow"])]
    assert found["effective_context"] == {"4": 8192}
    assert report("logs", "--threshold", 0.3)["runs"][0]["effective_context"] == {"4": 16384}
    page = markdown()
    assert page.split("## ")[1].startswith("What could mislead")
    assert "- (a) The server refused the prompt as too long." in page
    assert "It affects 2 of 6 rows of openai-api/stub/m." in page
    assert "| 0.333 (a) " in page
    assert "wrong_nth" not in page
    assert "33.3 (a)" in command("report", "logs", "--percent").stdout


def test_the_best_run_is_first_and_differences_are_taken_from_it_or_from_the_baseline():
    models = [RANDOM, "mrcr-baseline/random-reply", "mrcr-baseline/reader"]
    logs = [run(synthetic("8k,16k", per_bin=4), model) for model in models]
    needle, reply, reader = models
    first, _, differences, *_ = tables()
    assert [line["run"] for line in first.lines] == [reader, needle, reply]
    assert "**" not in str(first.lines)
    assert f"minus {reader}" in differences.title
    assert [line["run"] for line in differences.lines] == [needle, reply]
    assert list(differences.lines[0]) == ["run", "all rows", "4k-8k", "8k-16k"]
    assert differences.lines[1]["all rows"].startswith("**-0.")
    for name in (logs[1].location, f"2: {reply}", reply, "2"):
        differences = tables("--baseline", name)[2]
        assert f"minus {reply}" in differences.title
        assert [line["run"] for line in differences.lines] == [reader, needle]
        assert differences.lines[0]["all rows"].startswith("**+0.")
    assert "it names 3" in command("report", "logs", "--baseline", "logs", status=1).stderr
    assert report("logs", "--label", f"{RANDOM}=Guess")["runs"][0]["label"] == "Guess"


def test_each_needle_count_has_its_own_differences_and_all_together_have_theirs():
    for model in (RANDOM, "mrcr-baseline/reader"):
        run(synthetic(needles="2,4", per_bin=3), model)
    titles = [table.title.rpartition(", ")[2] for table in tables() if "minus" in table.title]
    assert titles == ["with 2 needles", "with 4 needles", "over all needle counts"]


def test_an_interval_that_says_nothing_is_too_few_rows():
    eval(synthetic(), [RANDOM, "mrcr-baseline/reader"])
    assert tables()[2].lines[0]["all rows"].endswith(" (too few rows)")


def test_each_runs_tokens_are_shown(served):
    details = {
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }
    served(
        synthetic(per_bin=2), lambda r: r.reply(r.copy(), prompt_tokens=9000, completion_tokens=20, **details)
    )
    expected = {"input_tokens": 18_000, "cached_tokens": 120, "output_tokens": 40, "reasoning_tokens": 10}
    assert report()["runs"][0]["usage"] == expected
    assert (
        "18,000 input tokens (120 of them from the prompt cache) and 40 output tokens (10 of them"
        in command("report", "logs").stdout
    )


def test_the_terminal_has_one_runs_details_and_latex_says_how_rows_were_chosen():
    run(synthetic(per_bin=2))
    details = command("report", "logs").stdout.partition("Details of")[2]
    assert "exact 2 1.000" in " ".join(details.split())
    assert r"per\_bin=\allowbreak{}2" in command("report", "logs", "--format", "latex").stdout


def test_a_model_keeps_its_colour_from_plot_to_plot():
    for model in (RANDOM, "mrcr-baseline/reader"):
        run(synthetic(), model)
    run(synthetic(seed=1))
    blue, orange = "#1f77b4", "#ff7f0e"
    _, alone = score_plots()
    assert orange in alone
    assert blue not in alone


def test_labels_show_what_differs_between_runs_of_one_model(served, chat):
    served(synthetic(), temperature=0.5)
    named = served(synthetic(), tags=["step-9"])
    chat.url = chat.url.replace("//", "//user:secret@")
    served(synthetic())
    printed = command("report", "logs", "--format", "json").stdout
    assert sorted(each["label"][3:] for each in json.loads(printed)["runs"]) == [
        f"openai-api/stub/m{apart}" for apart in ("", ", tags=step-9", ", temperature=0.5")
    ]
    assert "secret" not in printed
    assert "a=b" in [each["label"] for each in report("logs", "--label", f"{named.location}=a=b")["runs"]]
    assert "LOG=NAME" in command("report", "logs", "--label", "other.eval=x", status=1).stderr


def test_the_settings_name_the_solver_that_ran():
    run(synthetic(), log_dir="a")
    run(task_with(synthetic(), solver=retry(max_attempts=2)), log_dir="b")
    solvers = [report(name)["runs"][0]["settings"].get("solver") for name in "ab"]
    assert solvers[0] is None
    assert solvers[1].startswith("inspect_tasks/retry(max_attempts=2")


def test_a_reference_file_loads_as_a_spreadsheet_saves_it():
    run(synthetic("8k,16k"))
    Path("clean.csv").write_text(REFERENCE, encoding="utf-8")
    saved = "Published figures;;;\r\n\r\n" + REFERENCE.replace(",", ";").replace("0.85", "85%").replace(
        "0.5", "0,5"
    )
    Path("saved.csv").write_text(
        saved.replace("label", "Label").replace("4k-8k", "4K - 8K") + ";;;\r\n", encoding="utf-8-sig"
    )
    assert markdown("--reference", "saved.csv") == markdown("--reference", "clean.csv")
    assert "(published) | 0.850 | 0.500 |" in markdown("--reference", "clean.csv")


@pytest.mark.parametrize(
    ("bad", "said"), [("4,9k,0.5", "bin '9k' is unknown"), ("4,32k,85", "score is '85'")]
)
def test_a_bad_reference_is_refused_with_its_row(bad, said):
    Path("r.csv").write_text(f"{REFERENCE}x,{bad}\n", encoding="utf-8")
    error = command("report", "logs", "--reference", "r.csv", status=1).stderr
    assert "row 3" in error
    assert said in error


def test_the_latex_sets_a_name_in_its_own_letters():
    log = run(synthetic())
    typeset = command("report", "logs", "--format", "latex", "--label", f"{log.location}=Łukasz").stdout
    assert r"{\L}ukasz" in typeset


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_alone_and_within_a_document():
    log = run(synthetic("8k,16k", threshold=0.5))
    run(synthetic("8k,16k"), RANDOM)
    Path("r.csv").write_text(REFERENCE, encoding="utf-8")
    options = "--reference", "r.csv", "--percent", "--label", rf"{log.location}=[\input{{x}}#$^~"
    letters = "".join(map(chr, [*range(0xA1, 0x180), *range(0x391, 0x3CA), 0x416, 0x4E2D]))
    options += "--label", f"{RANDOM}={letters}"
    Path("tables.tex").write_text(
        command("report", "logs", "--format", "latex", *options).stdout, encoding="utf-8"
    )
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
    )
    for name in ("tables", "paper"):
        assert (
            subprocess.run(["pdflatex", "-interaction=nonstopmode", name], capture_output=True).returncode
            == 0
        )
