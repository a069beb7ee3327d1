"""Every interval, rank, length and verdict rests on the rows' standings."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_tasks.commands.report.mrcr.ranking import best_first
from inspect_tasks.regression.findings import Margins, decide
from inspect_tasks.results.contenders import Pair
from inspect_tasks.stats.intervals import estimate, estimate_difference
from inspect_tasks.stats.scores import row_differences
from support.chat import in_turn, nested
from support.evals import command, metrics, report, synthetic, tables
from support.serving import Reply
from support.simulated import reported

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
    assert (failing["mean"], failing["at_least"], failing["scored"], failing["high"]) == (None, 0.1, 1, 1)
    assert failing["low"] < 0.02
    assert order() == ["weak", "failing"]
    assert tables()[0].lines[1]["usable length (score ≥ 0.8)"] == "undecided (a)"
    assert all(each["low"] < 0 < each["high"] for each in found["comparisons"])


def test_a_mean_of_doubtful_rows_alone_is_shown_nowhere_and_compared_with_nothing(served):
    served(synthetic(per_bin=2), lambda r: r.reply(r.copy()[:77], prompt_tokens=2000))
    served(synthetic(per_bin=2), lambda r: r.copy(), model="openai-api/stub/sound")
    found = report()
    assert found["comparisons"] == []
    mean = f"{found['runs'][0]['mean_of_scored']:.3f}"
    for format in ("table", "markdown", "latex"):
        assert mean not in command("report", "logs", "--format", format).stdout
    command("report", "logs", "--html", "page.html")
    assert f">{mean}" not in Path("page.html").read_text(encoding="utf-8")


def scores_of(report):
    return report.run.scores(report.run.rows)


def verdict(baseline, candidate, margin):
    rows = [Pair(*each).as_bounds for each in zip(baseline.run.rows, candidate.run.rows, strict=True)]
    return decide(rows, Margins(margin, 2 * margin)).verdict


def holds(wide, narrow):
    return wide.low <= narrow.low + 1e-12 and narrow.high <= wide.high + 1e-12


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
    other = reported([(score, None) for score, _, _ in rows], group_size)
    run = [(score, own) for _, score, own in rows]
    before = reported(run, group_size)
    run[spoilt] = logged, standing
    after = reported(run, group_size)

    assert holds(estimate(scores_of(after)), estimate(scores_of(before)))
    if differences := row_differences(scores_of(after), minus=scores_of(other)):
        earlier = row_differences(scores_of(before), minus=scores_of(other))
        assert holds(estimate_difference(differences), estimate_difference(earlier))

    if best_first([other, before], 8)[0] is other:
        assert best_first([other, after], 8)[0] is other

    assert after.effective[8].length.tokens <= before.effective[8].length.tokens

    assert verdict(other, after, margin) in (verdict(other, before, margin), "undecided")
    assert verdict(after, other, margin) in (verdict(before, other, margin), "undecided")
