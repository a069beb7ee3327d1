"""A mean is given only where at most 5% of its rows are unknown: in the log, and in every format."""

import csv
import io
import math
import re
from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inspect_ai import eval, eval_retry, score
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.util import EarlyStop

from inspect_tasks import with_retry
from inspect_tasks.commands.formats.tables import Shown, dollars_text, interval_of, text_of
from inspect_tasks.commands.report.mrcr.differences import of_all
from inspect_tasks.commands.report.mrcr.first_table import side_by_side
from inspect_tasks.mrcr_data.bins import TO_128K
from inspect_tasks.scorers import lenient_ratio, outcome, ratio
from inspect_tasks.scorers.mrcr.metrics import overall_mean
from inspect_tasks.solvers.mrcr.run_checks import RunChecks
from inspect_tasks.stats.intervals import estimate_difference
from inspect_tasks.stats.scores import Bounds, RowScore, exactly, row_differences
from support.chat import in_turn, nested
from support.commands import cli
from support.commands import given as as_arguments
from support.evals import (
    command,
    metrics,
    quiz,
    report,
    run,
    scripted,
    synthetic,
    tables,
    told_wrong,
)
from support.simulated import reported
from support.sizes import scaled

FAILURE = nested("No such field.")
BESIDE_A_MEAN = ("at_least", "at_most", "mean_of_scored")
FAULTS = {
    "fail": (lambda _: FAILURE, 1),
    "are truncated": (lambda r: r.reply("No.", prompt_tokens=2000), 0.5),
    "come as reasoning": (lambda r: r.reply("", message={"reasoning_content": r.copy()}), 0.5),
}


def if_long(fault):
    return lambda request: fault(request) if request.chars > 40_000 else request.copy()


def beside(figures, suffix=""):
    return [figures[name + suffix] for name in BESIDE_A_MEAN]


@pytest.mark.parametrize("name", FAULTS)
def test_where_the_long_rows_are_unknown_the_log_and_every_format_give_a_range(served, name):
    fault, mean_of_scored = FAULTS[name]
    log = served(synthetic("8k,16k", per_bin=2), if_long(fault))
    again = score(read_eval_log(log.location), [ratio(), lenient_ratio(), outcome()], action="overwrite")
    for logged in (metrics(each, scorer) for each in (log, again) for scorer in ("ratio", "lenient_ratio")):
        assert math.isnan(logged["mean"])
        assert math.isnan(logged["stderr"])
        assert beside(logged) == [0.5, 1, mean_of_scored]
    logged = metrics(log, "ratio")
    assert (logged["4k-8k"], logged["at_least@16k"], logged["at_most@16k"]) == (1, 0, 1)
    assert math.isnan(logged["8k-16k"])
    (found,) = report()["runs"]
    assert [found["mean"], found["lenient"], found["lost"], *beside(found)] == [None] * 3 + [
        0.5,
        1,
        mean_of_scored,
    ]
    for format, dash in (("table", "\N{EN DASH}"), ("markdown", "\N{EN DASH}"), ("latex", r"{\textendash}")):
        assert f"0.00{dash}1.00" in command("report", "logs", "--format", format).stdout
    assert "0.50\N{EN DASH}1.00" in command("report", "logs", "--format", "markdown").stdout
    line = next(csv.DictReader(io.StringIO(command("report", "logs", "--format", "csv").stdout)))
    assert (line["mean"], line["at_least"]) == ("", "0.5")


@pytest.mark.parametrize(("failures", "has_a_mean"), [(1, True), (2, False)])
@pytest.mark.parametrize("epochs", [1, 2])
def test_one_unknown_sample_in_twenty_is_the_most(served, failures, has_a_mean, epochs):
    log = served(synthetic(per_bin=20 // epochs), in_turn(*[FAILURE] * failures), epochs=epochs)
    assert (metrics(log, "ratio")["mean"] == 1) == has_a_mean
    assert ("at_least" in metrics(log, "ratio")) != has_a_mean
    assert report()["runs"][0]["mean"] == (1 if has_a_mean else None)


def test_rows_that_eval_retry_has_mended_are_known(served, chat):
    log = served(synthetic("8k,16k", per_bin=2), if_long(lambda _: FAILURE))
    chat.behaviour = lambda request: request.copy()
    assert metrics(eval_retry(log.location)[0], "ratio")["mean"] == 1


def test_merged_shards_count_the_rows_that_failed_in_any(chat):
    chat.behaviour = if_long(lambda _: FAILURE)
    task = [
        "inspect_tasks/mrcr",
        *as_arguments({"source": "synthetic", "needles": 2, "bins": "8k,16k", "per_bin": 3}),
    ]
    model = ["--model", "openai-api/stub/m"]
    for number, limit in enumerate(("1-2", "3-6")):
        cli("eval", *task, *model, "--limit", limit, "--log-dir", f"logs/run.shards/{number}")
    cli("log", "merge-shards", "logs/run.shards", "--task", *task, *model, "--sample-count", 6)
    assert beside(metrics(read_eval_log("logs/run.eval"), "ratio")) == [0.5, 1, 1]


def test_the_display_shows_the_mean_so_far(monkeypatch):
    """Inspect computes the display's metrics as a sample completes, where it also calls this method."""
    so_far = []

    async def complete_sample(self, id, epoch, scores):
        so_far.append(overall_mean()([scores["ratio"]])["mean"])

    monkeypatch.setattr(RunChecks, "complete_sample", complete_sample)
    run(synthetic(per_bin=3), max_samples=1)
    assert so_far[0] == 1


def test_rows_that_limit_left_out_are_not_unknown_but_each_figure_says_how_many_ran():
    log = run(synthetic("8k,16k", per_bin=30), limit=5)
    assert metrics(log, "ratio")["mean"] == 1
    (found,) = report()["runs"]
    assert (found["mean"], [warning["kind"] for warning in found["warnings"]]) == (1, ["partial"])
    assert "5 of 60 rows" in found["warnings"][0]["message"]
    (line,) = tables()[0].lines
    assert line["mean"].endswith("on 5 of 60 rows")
    run(with_retry(quiz(dataset=[Sample(f"{n}?", target="4") for n in range(3)])), scripted("4"), limit=1)
    assert "1.000 (a) on 1 of 3 rows" in " ".join(
        command("report", "logs", "--format", "markdown").stdout.replace(r"\[0.00, 1.00\]", "").split()
    )


def test_a_lead_that_unknown_rows_could_overturn_is_not_bold(served):
    task = synthetic("8k,16k", per_bin=20)
    some_fail = in_turn(*[FAILURE] * 8)
    served(task, lambda r: some_fail(r) if r.chars < 40_000 else r.copy(), model="openai-api/stub/flaky")
    served(task, in_turn("No."), model="openai-api/stub/good", max_samples=1)
    served(task, lambda _: "No.", model="openai-api/stub/bad")
    shown = tables()
    assert [line["4k-8k"][:9] for line in shown[0].lines if "flaky" in line["run"]] == ["0.60\N{EN DASH}1.00"]
    differences = next(each for each in shown if each.title.startswith("Each run minus"))
    (lead,) = [line["4k-8k"] for line in differences.lines if "flaky" in line["run"]]
    assert lead.startswith("-0.35 to +0.05")


def test_a_retry_is_unknown_from_the_attempt_that_failed_on():
    def answer(messages, _):
        number = int(messages[0].text)
        if number == 0 or (number < 4 and told_wrong(messages)):
            raise RuntimeError("Down")
        return "4" if told_wrong(messages) or number >= 10 else "5"

    task = with_retry(quiz(dataset=[Sample(str(n), target="4") for n in range(20)]), max_attempts=2)
    (log,) = eval(task, scripted(answer), fail_on_error=False, log_realtime=False)
    logged, (found,) = metrics(log, "retry_reward"), report()["runs"]
    assert logged["solved@1"] == found["attempts"][0]["mean"] == 10 / 19
    assert math.isnan(logged["solved@2"])
    assert math.isnan(logged["reward"])
    expected = [0.8, 1, 16 / 19]
    assert beside(logged) == beside(logged, "@2") == beside(found) == beside(found["attempts"][1]) == expected
    assert tables()[0].lines[0]["solved@2"].startswith("0.80\N{EN DASH}1.00")
    rows = list(csv.DictReader(io.StringIO(command("report", "logs", "--format", "rows").stdout)))
    assert [row["standing"] for row in rows].count("missing") == 4


def test_a_retry_around_mrcr_is_unknown_where_its_base_is_in_doubt(served):
    log = served(with_retry(synthetic("8k,16k", per_bin=1)), if_long(FAULTS["are truncated"][0]))
    assert beside(metrics(log, "retry_reward")) == beside(report()["runs"][0]) == [0.5, 1, 0.5]


def printed_means(report):
    """Every mean that the JSON or the first tables give, by its place."""

    def walk(value, path):
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from walk(item, (*path, key))
        elif value is not None and (path[-1] in ("mean", "lenient") or path[0] in ("auc", "lost")):
            yield path, value

    found = dict(walk(report.as_json(), ()))
    for table in side_by_side([report], []).tables:
        for name, cell in table.rows[0].items():
            if isinstance(cell, Shown) and isinstance(cell.value, float):
                found[table.name, name] = cell.value
    return found


@given(st.integers(0, 999), st.floats(0, 1), st.sampled_from([5, 40, 200]), st.integers(1, 5))
@settings(max_examples=scaled(150))
def test_whatever_share_of_the_rows_is_spoilt_no_printed_mean_is_off_by_over_5_points(
    seed, spread, size, bins
):
    rng = Random(seed)
    true = [(rng.choice([0, 0.3, 1, 1]), "graded") for _ in range(size)]
    # Mostly small shares, and in the longest bins, where the AUC weighs them most.
    spoilt = [
        (rng.choice([0, 1]), rng.choice(["doubtful", "missing"]))
        if at % 5 >= 5 - bins and rng.random() < spread**3
        else row
        for at, row in enumerate(true)
    ]
    truth, printed = (printed_means(reported(rows, bins=TO_128K)) for rows in (true, spoilt))
    assert {place: mean for place, mean in printed.items() if abs(mean - truth.get(place, 0)) > 0.0501} == {}
    assert len(truth) > 15


@given(st.floats(-5000, 5000), st.floats(0, 5000), st.booleans(), st.booleans())
def test_every_printed_figure_reads_back_as_its_value(value, width, percent, signed):
    def numbers(text):
        return [float(each) / (100 if percent else 1) for each in re.findall(r"[+-]?[\d.]+", text)]

    ends = [value, value + width]
    assert numbers(text_of(Shown(value, signed=signed), percent)) == pytest.approx([value], abs=0.00051)
    assert numbers(text_of(Shown(Bounds(*ends), signed=signed), percent)) == pytest.approx(ends, abs=0.0051)
    if value > -1:
        assert numbers(interval_of(Shown(value, *ends), percent)) == pytest.approx(ends, abs=0.0051)
    assert float(dollars_text(width, precise=True)[1:].replace(",", "")) == pytest.approx(width, rel=0.0051)


@pytest.mark.parametrize(("weakest", "least", "most"), [(0.6, 0, 0.06), (0.25, 0.9, 1)])
def test_among_ten_runs_a_bold_difference_is_rare_unless_one_is_worse(weakest, least, most):
    rng = Random(0)
    has_a_bold_one = []
    for _ in range(300 if least == 0 else 20):
        runs = [[float(rng.random() < mean) for _ in range(100)] for mean in [0.6] * 9 + [weakest]]
        best = max(runs, key=sum)
        rows = [
            [
                RowScore(str(n), str(n), value=x - y, bounds=exactly(x - y))
                for n, (x, y) in enumerate(zip(run, best, strict=True))
            ]
            for run in runs
        ]
        has_a_bold_one.append(any(estimate_difference(each, among=45).is_negative for each in rows))
    assert least <= fmean(has_a_bold_one) <= most


def test_the_intervals_that_are_shown_allow_for_every_pair_of_runs():
    rng = Random(0)
    runs = [reported([(rng.random(), "graded") for _ in range(20)]) for _ in range(10)]
    first = next(of_all(runs))
    differences = row_differences(*(each.run.scores(each.run.rows) for each in runs[:2]))
    assert first.estimate == estimate_difference(differences, among=45)
    assert next(of_all(runs[:2])).estimate == estimate_difference(differences)


class StopsEarly:
    """Skips some samples' epochs from a given one on."""

    def __init__(self, skips):
        self.skips = skips

    async def start_task(self, task, samples, epochs):
        return "stops early"

    async def schedule_sample(self, id, epoch):
        return EarlyStop(id=id, epoch=epoch) if self.skips(id, epoch) else None

    async def complete_sample(self, id, epoch, scores):
        pass

    async def complete_task(self):
        return {}


@pytest.mark.parametrize(
    "skips", [lambda id, epoch: epoch > 1, lambda id, epoch: id > 5], ids=["epochs", "rows"]
)
def test_what_a_bases_early_stopping_skipped_has_not_failed(skips):
    dataset = [Sample(str(n), target="4", id=n) for n in range(1, 11)]
    base = quiz(dataset=dataset, epochs=2, early_stopping=StopsEarly(skips))
    assert metrics(run(with_retry(base), scripted(lambda *_: "4")), "retry_reward")["solved@1"] == 1
    (found,) = report()["runs"]
    assert (found["mean"], found["low"] > 0.5) == (1, True)
    assert not [each for each in found["warnings"] if each["kind"] in ("failed", "unfinished")]
