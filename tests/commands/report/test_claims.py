"""The report says no more than the rows show."""

import math
import re
from pathlib import Path

import pytest
from inspect_ai import eval, task_with
from inspect_ai.log import read_eval_log
from inspect_ai.solver import generate, solver, system_message

from inspect_tasks import with_retry
from inspect_tasks.mrcr import mrcr
from support.chat import Chat, in_turn, nested
from support.commands import cli, given
from support.evals import (
    command,
    failure,
    learner,
    metrics,
    quiz,
    report,
    run,
    score_plots,
    synthetic,
    tables,
)
from support.rows import deepmind_record, save

RANDOM = "mrcr-baseline/random-needle"


def wrong(request):
    return request.copy(1)


def effective(*options):
    return tables(*options)[0].lines[0]["usable length (score ≥ 0.8)"]


@pytest.fixture
def publishers_rows(monkeypatch):
    """DeepMind's source, with made-up rows in place of its download."""
    records = [deepmind_record(conversation, ordinal) for conversation, ordinal in enumerate([1, 2, 1, 2])]
    monkeypatch.setattr(
        "inspect_tasks.mrcr_data.sources.deepmind.download",
        lambda url, target, approve: save(records, Path("rows.csv")).replace(target),
    )
    Path("r.csv").write_text("label,needles,bin,score\nLab,8,8k,0.5\nLab,4,8k,0.5\n")
    return lambda **arguments: mrcr("deepmind", bins="8k", **arguments)


def with_own_solver(task):
    return task_with(task, solver=[system_message("Think."), generate()])


def test_a_publishers_rows_by_plain_generate_are_official_and_stand_beside_references(publishers_rows):
    run(publishers_rows())
    assert report()["runs"][0]["official"]
    first = tables("--reference", "r.csv", "--plots", "plots")[0]
    assert "Official score" in first.title
    assert first.lines[1]["run"] == "Lab (published)"
    assert "Lab (published)" in Path("plots/score-1.svg").read_text(encoding="utf-8")


def test_under_every_needle_the_plot_has_the_official_curve_beside_the_references(publishers_rows):
    run(publishers_rows(every_needle=True))
    plot = next(score_plots("r.csv"))
    assert "reader: published questions, official" in plot
    assert "Lab (published)" in plot


@pytest.mark.parametrize(
    "what",
    [
        "synthetic rows",
        "rows from a file",
        "reshuffled needles",
        "another solver",
        "stopped early by a search",
    ],
)
def test_any_other_score_is_called_what_it_is(publishers_rows, what):
    task = {
        "synthetic rows": synthetic,
        "rows from a file": lambda: mrcr(save([deepmind_record()], Path("own.csv"))),
        "reshuffled needles": lambda: publishers_rows(deal=1),
        "another solver": lambda: with_own_solver(publishers_rows()),
        "stopped early by a search": lambda: publishers_rows(threshold=0.5),
    }[what]()
    run(task)
    assert not report()["runs"][0]["official"]
    first = tables("--reference", "r.csv")[0]
    assert f"(not official: {what})" in first.title
    assert len(first.lines) == 1


def test_references_stand_apart_from_an_unofficial_run_and_stay_out_of_its_plot(publishers_rows):
    run(synthetic())
    assert "none is comparable" in tables("--reference", "r.csv")[1].title
    plot = next(score_plots("r.csv"))
    assert "not official: synthetic rows" in plot
    assert "published" not in plot


def test_a_table_of_both_kinds_says_which_run_is_official(publishers_rows):
    run(publishers_rows())
    run(with_own_solver(publishers_rows()))
    assert [line["official"] for line in tables()[0].lines] == ["yes", "no: another solver"]


@pytest.mark.parametrize("task", [synthetic, lambda: with_retry(quiz())], ids=["mrcr", "retry"])
def test_two_servers_whose_addresses_came_from_the_environment_are_two_runs(monkeypatch, task):
    monkeypatch.setenv("LLAMA_API_KEY", "none")
    urls = []
    with Chat() as first, Chat(wrong) as second:
        for number, server in enumerate((first, second)):
            urls.append(f"{server.url}/v1")
            monkeypatch.setenv("LLAMA_BASE_URL", urls[-1].replace("//", "//user:secret@"))
            # Inspect keeps a model, with its address, for as long as its arguments stay the same.
            run(task(), "openai-api/llama/m", model_args={"api_key": f"{server.url} {number}"})
    printed = command("report", "logs", "--combine", "--format", "json")
    assert "differ in base_url" in printed.stderr
    assert "secret" not in printed.output
    runs = report("logs", "--combine")["runs"]
    assert [each["base_url"] for each in runs] == urls
    assert all(each["base_url"] in each["label"] for each in runs)


def test_the_same_rows_under_other_tags_are_two_runs_and_other_rows_are_one():
    run(synthetic("8k"), tags=["step-1"], log_dir="a")
    run(synthetic("8k"), tags=["step-2"], log_dir="b")
    run(synthetic("16k"), tags=["step-2"], log_dir="c")
    labels = [each["label"] for each in report("a", "b", "--combine")["runs"]]
    assert [label.rpartition(", ")[2] for label in labels] == ["tags=step-1", "tags=step-2"]
    assert "Their tags differ" in command("report", "a", "c", "--combine").stderr
    assert [each["tags"] for each in report("a", "c", "--combine")["runs"]] == [["step-1", "step-2"]]


@solver
def configured(options):
    return generate()


@pytest.mark.parametrize("padding", ["", "x" * 100])
def test_solver_arguments_that_are_dicts_keep_runs_apart(padding):
    for size in (1, 2):
        run(task_with(synthetic(), solver=configured({"a": padding, "size": size, "z": padding})))
    first, second = (each["label"][3:] for each in report("logs", "--combine")["runs"])
    assert first != second


def test_a_combination_says_how_many_rows_it_replaced():
    run(synthetic(per_bin=3))
    run(synthetic(per_bin=2))
    assert "more than one log holds them: 2." in command("report", "logs", "--combine").stderr
    assert report("logs", "--combine")["runs"][0]["selection"]["rows replaced"] == 2


def test_a_search_combines_with_a_run_of_another_needle_count():
    run(synthetic(needles=4, threshold=0.5, per_bin=12))
    run(synthetic(needles=2))
    assert report("logs", "--combine")["runs"][0]["effective_context"] == {"2": 8192, "4": 8192}
    assert [re.search(r"\d needles", table.title)[0] for table in tables("--combine")[:2]] == [
        "2 needles",
        "4 needles",
    ]


@pytest.mark.parametrize(
    ("arguments", "options", "named"),
    [
        ({}, {"temperature": 0.5}, "temperature (None and 0.5)"),
        ({"on_overflow": "unscored"}, {}, "on_overflow (zero and unscored)"),
        ({}, {"timeout": 99}, None),
    ],
)
def test_skip_refuses_just_the_settings_that_combine_keeps_apart(served, arguments, options, named):
    rest = synthetic(per_bin=2, skip=served(synthetic()).location, **arguments)
    if named:
        assert named in failure(rest, "openai-api/stub/m", **options)
    else:
        served(rest, **options)
        assert len(report()["runs"]) == 1


@pytest.mark.parametrize(
    ("bins", "right_up_to", "tokens", "exact", "shown"),
    [
        ("64k", 0, 0, False, "&lt;64k"),
        ("8k,64k", 40_000, 8192, False, "≥8k &lt;64k"),
        ("8k,16k", 40_000, 8192, True, "8k"),
        ("8k", 0, 0, True, "&lt;8k"),
    ],
)
def test_no_claim_is_made_about_a_bin_that_never_ran(served, bins, right_up_to, tokens, exact, shown):
    served(synthetic(bins), lambda request: request.copy(request.chars > right_up_to))
    (found,) = report()["runs"]
    assert found["effective_context"] == {"4": tokens}
    assert found["effective_context_exact"] == {"4": exact}
    assert effective().partition(" [")[0] == shown


def test_a_length_under_4k_is_4k(served):
    records = [deepmind_record(0, 1, 3000), deepmind_record(1, 1, 5000)]
    served(mrcr(save(records, Path("rows.csv"))), in_turn(records[0]["answer"], "No."), max_samples=1)
    assert report()["runs"][0]["effective_context"] == {"2": 4096}
    assert effective().partition(" [")[0] == "4k"


def test_a_length_whose_rows_all_failed_is_undecided(served):
    served(synthetic(), lambda _: nested("No such field."))
    assert effective() == "undecided (a)"


@pytest.mark.parametrize(("threshold", "shown"), [("0.8", "8k [&lt;8k, 8k]"), ("0.5", "8k")])
def test_a_full_run_shows_the_lengths_that_its_intervals_allow(served, threshold, shown):
    served(synthetic("8k,16k", per_bin=6), lambda request: request.copy(request.chars > 40_000))
    assert tables("--threshold", threshold)[0].lines[0][f"usable length (score ≥ {threshold})"] == shown


def test_a_search_shows_its_risk_and_its_log_says_where_a_length_is_a_lower_bound(capsys):
    found = metrics(run(synthetic(threshold=0.8)), "ratio")
    assert found["effective@4n"] == 8192
    assert found["at_least@4n"] == 1
    assert next(iter(found.items())) == ("≥k@4n", 8)
    assert "at most 5%" in capsys.readouterr().err
    assert effective() == "≥8k [&lt;8k, ≥8k] by search"
    assert "at_least@4n" not in metrics(run(synthetic(threshold=0.8, per_bin=9), RANDOM), "ratio")


def test_a_searchs_headline_is_its_length_and_it_has_no_overall_mean(served):
    task = synthetic("8k,16k,32k", per_bin=3, threshold=0.8)
    log = served(task, lambda request: request.copy(request.chars > 40_000))
    served(synthetic("8k,16k,32k", per_bin=3), model="openai-api/stub/whole")
    assert (log.results.headline.scorer, log.results.headline.metric) == ("ratio", "k@4n")
    assert metrics(log, "ratio")["k@4n"] == 8
    cli("score", log.location, "--action", "overwrite", "--output-file", "again.eval")
    for each in (log, read_eval_log("again.eval")):
        assert not {"mean", "stderr"} & {name for found in metrics(each).values() for name in found}
    found = report()
    assert [found["runs"][0][name] for name in ("mean", "low", "high", "lenient")] == [None] * 4
    assert [each.get("bin") for each in found["comparisons"]] == ["4k-8k", "8k-16k"]


def test_a_search_that_placed_no_bin_has_no_figure_for_a_headline(capsys):
    found = metrics(run(synthetic(threshold=0.8, per_bin=20), limit=5), "ratio")
    assert math.isnan(next(iter(found.values())))
    assert not [name for name in found if name.endswith("@4n") or name == "mean"]
    assert "length on these rows is undecided" in capsys.readouterr().err


@pytest.mark.parametrize("option", [["--epochs", "2"], ["--sample-id", "4n-0013"], ["--limit", "2-6"]])
def test_the_command_refuses_a_search_with_one_message(option):
    search = given({"source": "synthetic", "needles": 4, "bins": "8k", "threshold": 0.8})
    printed = cli("eval", "inspect_tasks/mrcr", *search, *option, "--model", RANDOM, succeeds=False)
    assert printed.count("threshold cannot be used with") == 1
    assert "Traceback" not in printed


def test_from_python_such_a_search_fails_before_any_request():
    model = learner()
    assert "--sample-id" in failure(synthetic(threshold=0.8), model, sample_id="4n-0000")
    (log,) = eval(synthetic(threshold=0.8), model, epochs=2)
    assert "--epochs" in log.error.message
    assert model.api.requests == []


def test_a_short_run_leaves_the_order_of_the_others_and_shows_its_rows(served):
    def right_if(is_short):
        return lambda request: request.copy((request.chars < 40_000) != is_short)

    task = synthetic("8k,16k,32k", per_bin=2)
    served(task, right_if(is_short=True), model="openai-api/stub/early")
    served(task, right_if(is_short=False), model="openai-api/stub/late")
    order = [line["run"] for line in tables()[0].lines]
    assert order == ["openai-api/stub/late", "openai-api/stub/early"]
    run(task, limit=1)
    lines = tables()[0].lines
    assert [line["run"] for line in lines] == [*order, "mrcr-baseline/reader"]
    assert ["on 1 of 6 rows" in str(line) for line in lines] == [False, False, True]


def test_the_page_names_a_corrupt_log():
    run(synthetic())
    Path("logs/2026-01-01T00-00-00_mrcr_x.eval").write_bytes(b"PK")
    command("report", "logs", "--html", "page.html")
    assert "mrcr_x.eval: it cannot be read" in Path("page.html").read_text(encoding="utf-8")
