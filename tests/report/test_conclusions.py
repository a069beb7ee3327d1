"""Every interval, rank, length and verdict rests on the rows' standings."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai.log import EvalSampleSummary
from inspect_ai.scorer import Score

from inspect_tasks.data.bins import TO_128K
from inspect_tasks.data.search import length_by_means
from inspect_tasks.report.mrcr_rows import MrcrRow, scores_of
from inspect_tasks.report.ranking import best_first
from inspect_tasks.report.regression import Margins, PairedRow, decide
from inspect_tasks.report.runs import (
    by_cell,
    estimate_difference,
    interval_of_mean,
    means_by_cell,
    row_differences,
)
from support.chat import in_turn, nested
from support.evals import command, metrics, report, synthetic, tables
from support.serving import Reply

TOO_LONG = nested("The prompt is too long.")


def order():
    return [line["run"].rpartition("/")[2] for line in tables()[0].lines]


@pytest.mark.parametrize("on_overflow", ["zero", "unscored"])
def test_a_strong_model_with_a_small_window_is_not_ranked_by_the_rows_that_it_held(served, on_overflow):
    task = synthetic("8k,16k,32k,64k,128k", per_bin=2, on_overflow=on_overflow)
    refused = task.dataset[-1].target
    log = served(task, lambda r: TOO_LONG if r.copy() == refused else r.copy(), model="openai-api/stub/small")
    served(task, lambda r: r.copy(r.chars < 40_000), model="openai-api/stub/weaker")
    small, _ = report()["runs"]
    assert order() == ["weaker", "small"]
    assert small["mean"] == metrics(log, "ratio")["mean"] == (0.9 if on_overflow == "zero" else 1)
    assert small["auc"]["4"]["128k"] == pytest.approx(13 / 15 if on_overflow == "zero" else 1)
    assert small["effective_context"] == {"4": 65_536}


def test_one_right_row_among_nine_that_failed_shows_nothing(served):
    task = synthetic(per_bin=10)
    served(task, in_turn(*[Reply({}, 400)] * 9), model="openai-api/stub/failing", max_samples=1)
    served(task, in_turn(*[lambda r: r.copy(1)] * 7), model="openai-api/stub/weak", max_samples=1)
    found = report()
    failing = found["runs"][0]
    assert (failing["mean"], failing["scored"], failing["high"]) == (1, 1, 1)
    assert failing["low"] < 0.02
    assert order() == ["weak", "failing"]
    assert tables()[0].lines[1]["effective@0.8"] == "undecided (a)"
    assert all(each["low"] < 0 < each["high"] for each in found["comparisons"])


def test_a_mean_of_doubtful_rows_alone_is_shown_nowhere_and_compared_with_nothing(served):
    served(synthetic(per_bin=2), lambda r: r.reply(r.copy()[:77], prompt_tokens=2000))
    served(synthetic(per_bin=2), lambda r: r.copy(), model="openai-api/stub/sound")
    found = report()
    assert found["comparisons"] == []
    mean = f"{found['runs'][0]['mean']:.3f}"
    for format in ("table", "markdown", "latex"):
        assert mean not in command("report", "logs", "--format", format).stdout
    command("report", "logs", "--html", "page.html")
    assert f">{mean}" not in Path("page.html").read_text(encoding="utf-8")


def row(number, score, standing, group_size):
    bin = TO_128K[number % 2]
    metadata = {"rows_in_bin": 1, "needles": 8, "bin": bin.label, "conversation": str(number)}
    scores = {"ratio": Score(value=score)}
    sample = EvalSampleSummary(id=number, epoch=1, input="", target="", metadata=metadata, scores=scores)
    return MrcrRow(str(number), (8, bin), f"{bin} {number // group_size}", [(sample, standing)], never_ran=0)


def ranked(scores):
    cells = [{"needles": 8, "bin": bin.label} for _, bin in by_cell(scores)]
    fields = {"cells": cells, "search": False}
    return SimpleNamespace(fields=fields, mean_bounds=means_by_cell(scores), sizes={})


def verdict(baseline, candidate, margin):
    pairs = zip(baseline, candidate, strict=True)
    rows = [PairedRow(a.id, TO_128K[int(a.id) % 2], a.cluster, a.bounds, b.bounds) for a, b in pairs]
    return decide(rows, Margins(margin, 2 * margin)).verdict


def holds(wide, narrow):
    return wide[-2] <= narrow[-2] + 1e-12 and narrow[-1] <= wide[-1] + 1e-12


SCORE = st.sampled_from([0.0, 1.0, 1.0]) | st.floats(0, 1)
FAULT = st.sampled_from([None, None, None, None, "doubtful", "missing"])


@given(
    rows=st.lists(st.tuples(SCORE, SCORE, FAULT), min_size=4, max_size=40),
    spoilt=st.integers(0),
    fault=st.tuples(st.sampled_from(["doubtful", "missing"]), SCORE),
    group_size=st.sampled_from([1, 4, 7]),
    margin=st.floats(0, 0.5),
)
def test_no_doubtful_or_missing_row_can_narrow_an_interval_raise_a_rank_or_give_a_verdict(
    rows, spoilt, fault, group_size, margin
):
    spoilt %= len(rows)
    standing, logged = fault
    other = scores_of([row(at, score, "graded", group_size) for at, (score, _, _) in enumerate(rows)])
    run = [row(at, score, own or "graded", group_size) for at, (_, score, own) in enumerate(rows)]
    before = scores_of(run)
    run[spoilt] = row(spoilt, logged, standing, group_size)
    after = scores_of(run)

    assert holds(interval_of_mean(after), interval_of_mean(before))
    if differences := row_differences(after, minus=other):
        earlier = row_differences(before, minus=other)
        assert holds(estimate_difference(differences), estimate_difference(earlier))

    rival = ranked(other)
    if best_first([rival, ranked(before)], 8)[0] is rival:
        assert best_first([rival, ranked(after)], 8)[0] is rival

    lengths = [
        length_by_means({bin: mean for (_, bin), mean in means_by_cell(scores).items()}, threshold=0.5)
        for scores in (before, after)
    ]
    assert lengths[1].tokens <= lengths[0].tokens

    assert verdict(other, after, margin) in (verdict(other, before, margin), "undecided")
    assert verdict(after, other, margin) in (verdict(before, other, margin), "undecided")
