"""What a paper needs of a report: causes, rows, the AUC's interval, the command, labels and ranks."""

import csv
import io
import shlex
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai import task_with
from inspect_ai.model import GenerateConfig, ModelCost, ModelInfo, get_model, set_model_info
from inspect_ai.solver import generate, system_message

from inspect_tasks import with_retry
from inspect_tasks.commands.report.mrcr.figures import area_weights
from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.bins import TO_1M, TO_128K
from inspect_tasks.retry import retry
from inspect_tasks.scorers.mrcr.alterations import alterations
from inspect_tasks.stats.intervals import weighted_estimate
from inspect_tasks.stats.scores import ANY_SCORE, RowScore, exactly, row_differences
from support.chat import in_turn, nested
from support.commands import cli
from support.evals import command, quiz, report, run, scripted, synthetic, tables

RANDOM = "mrcr-baseline/random-needle"
TOO_LONG = nested("The prompt is too long.")
NEEDLE = 'She said "no" twice. The kites rose over the hill, and the wind took them all away.'


def rows(*places):
    return list(
        csv.DictReader(io.StringIO(command("report", *places or ["logs"], "--format", "rows").stdout))
    )


def titled(words):
    (table,) = [each for each in tables() if words in each.title]
    return table


@pytest.mark.parametrize("on_overflow", ["zero", "unscored"])
def test_the_losses_add_up_and_each_row_has_its_line(served, on_overflow):
    answers = in_turn(TOO_LONG, lambda request: request.copy(1), "=1+1", nested("No such field."))
    served(synthetic(per_bin=21, on_overflow=on_overflow), answers, max_samples=1)
    (found,) = report()["runs"]
    lines = rows()
    assert [(line["standing"], line["outcome"]) for line in lines[:5]] == [
        ("refused", "overflow"),
        ("graded", "wrong_nth"),
        ("graded", "other"),
        ("missing", ""),
        ("graded", "exact"),
    ]
    scores = [float(line["score"]) for line in lines if line["score"]]
    assert fmean(scores) == found["mean"] == pytest.approx(1 - sum(found["lost"].values()))
    assert found["lost"]["overflow"] == (0.05 if on_overflow == "zero" else 0)
    assert found["lost"]["other"] == 1 / len(scores)
    assert lines[1]["explanation"].startswith("Returned needle")
    assert (
        int(lines[1]["input_tokens"]) > 4000 > int(lines[1]["output_tokens"]) > float(lines[1]["seconds"]) > 0
    )
    if on_overflow == "zero":
        printed = " ".join(command("report", "logs", "--html", "page.html").stdout.split())
        assert "overflow 1 0.050 0.050 exact 17 0.850 0.000 wrong_nth 1 0.050 0.045" in printed.replace(
            " (ab)", ""
        )
        page = Path("page.html").read_text(encoding="utf-8")
        assert lines[1]["explanation"] in page
        assert "inspect view --log-dir logs." in page
        assert "(ab) [" in titled("by needle count and length bin").lines[0]["mean"]


def test_the_losses_weigh_rows_and_not_epochs(served):
    served(synthetic(per_bin=10), in_turn(nested("No such field."), "No."), max_samples=1, epochs=2)
    (found,) = report()["runs"]
    assert (found["mean"], found["lost"]["other"]) == (0.95, 0.05)
    assert [(line["score"], line["outcome"]) for line in rows()[:2]] == [
        ("1.0", "exact"),
        ("0.5", "other, exact"),
    ]


def test_a_retrys_rows_have_its_reward():
    run(with_retry(quiz(), retry_penalty=0.5), scripted("5", "4"))
    (line,) = rows()
    assert [line[name] for name in ("id", "standing", "score", "outcome", "input_tokens")] == [
        "q",
        "graded",
        "0.5",
        "accepted",
        "18",
    ]


@pytest.mark.parametrize(
    ("copy", "said"),
    [
        (NEEDLE.replace('"no"', "“no”"), "2 characters of punctuation, spacing or letter case changed"),
        (NEEDLE[:41], "42 of its 83 characters missing at its end"),
        (NEEDLE[21:], "21 of its 83 characters missing at its start"),
        (f"{NEEDLE}\n\nHope that helps!", "18 characters added at its end"),
        (f"Here it is: {NEEDLE}", "12 characters added at its start"),
        (NEEDLE.replace("hill", "barn"), "4 of its 83 characters reworded"),
        (
            NEEDLE.replace("over the hill, ", "") + " Bye",
            "15 of its 83 characters missing within it; 4 characters added at its end",
        ),
        (NEEDLE + " again" * 20_000, "120,000 characters added at its end"),
    ],
    ids=range(8),
)
def test_an_inexact_copy_is_told_by_its_kind_and_size(copy, said):
    assert alterations(copy, NEEDLE) == said


@given(st.text("ab ,\n", min_size=1).map(str.strip), st.text("ab ,\n", min_size=1).map(str.strip))
def test_any_change_is_named(copy, needle):
    assert bool(alterations(copy, needle)) == (copy != needle)


def drawn(rng, means, size):
    scores = [[float(rng.random() < mean) for _ in range(size)] for mean in means]
    return [[RowScore(str(n), str(n), None, x, exactly(x)) for n, x in enumerate(own)] for own in scores]


@pytest.mark.parametrize("size", [20, 100])
@pytest.mark.parametrize(
    "means", [[0.95, 0.9, 0.8, 0.7, 0.5], [0.98] * 5, [1, 1, 0.9, 0.8, 0.6, 0.4, 0.2, 0.05]]
)
def test_the_aucs_interval_covers_it_and_that_of_a_difference_seldom_excludes_a_true_0(means, size):
    rng, weights = Random(0), area_weights(TO_1M[: len(means)])
    truth = fmean(means, weights)
    covered = []
    for _ in range(200):
        a, b = drawn(rng, means, size), drawn(rng, means, size)
        own, paired = (
            weighted_estimate(a, weights),
            weighted_estimate(list(map(row_differences, a, b)), weights, lowest=-1),
        )
        covered.append((own.low <= truth <= own.high, paired.low <= 0 <= paired.high))
    assert min(map(fmean, zip(*covered, strict=True))) >= 0.93


def test_a_real_difference_in_the_auc_is_found_and_rows_in_doubt_widen_its_interval():
    rng, weights = Random(0), area_weights(TO_128K)
    pairs = [(drawn(rng, [0.8] * 5, 100), drawn(rng, [0.65] * 5, 100)) for _ in range(40)]
    assert (
        fmean(
            weighted_estimate(list(map(row_differences, *pair)), weights, lowest=-1).low > 0 for pair in pairs
        )
        >= 0.9
    )
    *shorter, longest = pairs[0][0]
    in_doubt = weighted_estimate([*shorter, [row._replace(bounds=ANY_SCORE) for row in longest]], weights)
    assert in_doubt.high - in_doubt.low > weights[-1] / sum(weights)


def test_crossing_curves_have_an_auc_difference(served):
    def right(where):
        return lambda request: request.copy() if where(request.chars) else "No."

    whole = {"source": "synthetic", "needles": 2, "per_bin": 2}
    served(mrcr(**whole), right(lambda chars: chars > 170_000), model="openai-api/stub/long")
    served(mrcr(**whole), right(lambda chars: chars < 170_000), model="openai-api/stub/short")
    before = [line["run"] for line in tables()[0].lines]
    served(mrcr(**whole, bins="8k"), lambda request: request.copy()[:-200], model="openai-api/stub/one")
    assert [line["run"] for line in tables()[0].lines] == [*before, "openai-api/stub/one"]
    found = report()
    areas = [each["auc"]["2"]["128k"] for each in found["runs"][:2]]
    interval = found["runs"][0]["auc_interval"]["2"]["128k"]
    assert interval["low"] < areas[0] < interval["high"]
    (paired,) = [each for each in found["comparisons"] if "auc" in each]
    assert paired["difference"] == pytest.approx(areas[0] - areas[1])


def test_runs_with_further_questions_have_the_official_lines_differences_too_and_no_run_seems_short():
    for model in (RANDOM, "mrcr-baseline/reader"):
        run(synthetic(per_bin=4, every_needle=True), model)
    run(synthetic(per_bin=4), "mrcr-baseline/random-reply")
    found = report()
    first, second = (each["published_questions"]["mean"] for each in found["runs"][:2])
    published = next(each for each in found["comparisons"] if each["a"].endswith("published questions"))
    assert (published["difference"], published["rows"]) == (pytest.approx(first - second), 4)
    assert titled("reader: published questions").lines[0]["all rows"].startswith(f"{first - second:+.3f}")
    assert titled("on all questions, whose mean is not the official score").lines
    assert "only" not in str(tables()[0].lines)


def test_labels_differ_and_show_the_effort_but_no_dict():
    run(synthetic(), reasoning_effort="xhigh")
    run(synthetic("8k,16k"), RANDOM)
    run(synthetic("8k"), RANDOM)
    run(synthetic(), "mrcr-baseline/random-reply", cache={"expiry": "1D"})
    for _ in range(2):
        run(synthetic(), "mrcr-baseline/random-reply")
    labels = [each["label"].partition(", ")[2] for each in report()["runs"]]
    assert labels[:4] == ["reasoning_effort=xhigh", "bins=8k,16k", "bins=8k", "cache=true"]
    assert [label[:8] for label in labels[4:]] == ["begun 20"] * 2


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (
            lambda: mrcr("synthetic", needles=[2, 4], bins="8k,16k", per_bin=2, seed=4000, deal=3),
            {
                "limit": (2, 6),
                "sample_shuffle": 7,
                "temperature": 0.5,
                "stop_seqs": ["a b"],
                "system_message": "Don't; $HOME",
                "parallel_tool_calls": False,
                "token_limit": "output:150",
            },
        ),
        (
            lambda: retry(
                "mrcr",
                base_kwargs={"source": "synthetic", "bins": "8k", "per_bin": 2},
                feedback="Wrong: try 'again'",
                retry_penalty=0.5,
            ),
            {
                "model_roles": {
                    "retry": get_model(
                        RANDOM, base_url="http://127.0.0.1:9/v1", config=GenerateConfig(max_tokens=5000)
                    )
                }
            },
        ),
    ],
    ids=["mrcr", "retry"],
)
def test_a_runs_command_repeats_it(task, options):
    run(task(), RANDOM, log_dir="first", **options)
    (first,) = report("first")["runs"]
    program, *arguments = shlex.split(first["command"])
    cli(*arguments, program=program)
    (again,) = report()["runs"]
    assert rows() == rows("first")
    assert again["settings"] == first["settings"]
    assert ("--token-limit output:150" if "limit" in options else "127.0.0.1:9") in again["command"]
    assert first["versions"] == again["versions"]
    assert all(first["versions"].values())


def test_a_task_that_only_a_program_can_make_has_no_command():
    run(with_retry(quiz()), scripted("4"))
    run(task_with(synthetic(), solver=[system_message("Read well."), generate()]))
    assert [each["command"] for each in report()["runs"]] == [None, None]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"cost_limit": 5.0}, "--cost-limit needs the prices"),
        ({"sample_shuffle": True, "limit": 1}, "a shuffle whose seed the log does not hold"),
        ({"stop_seqs": ["a, b"]}, "holds a comma"),
    ],
)
def test_a_run_that_no_command_would_repeat_has_the_reason_in_its_place(options, reason):
    model = scripted("No.", name="priced")
    set_model_info(
        str(model), ModelInfo(cost=ModelCost(input=1, output=1, input_cache_write=1, input_cache_read=1))
    )
    run(synthetic(), model, **options)
    (found,) = report()["runs"]
    assert found["command"] is None
    assert reason in found["why_no_command"]
    assert reason in command("report", "logs").stdout
