import pytest
from inspect_ai.model import get_model

from inspect_tasks import with_retry
from support.evals import metrics, run, synthetic, values


def test_the_reader_is_always_right():
    log = run(synthetic("8k,16k,128k", "2,4,8", per_bin=2))
    assert list(values(log, "ratio").values()) == [1] * 18
    means = ["4k-8k", "8k-16k", "64k-128k", "mean@2n", "mean@4n", "mean@8n"]
    assert list(metrics(log, "ratio")) == ["mean", "stderr", *means, "scored"]


def test_a_random_needle_is_right_as_often_as_chance():
    found = metrics(run(synthetic(per_bin=100), "mrcr-baseline/random-needle"), "outcome")
    assert found["exact"] == pytest.approx(1 / 4, abs=0.1)
    assert found["exact"] + found["wrong_nth"] == 1


def test_a_random_reply_is_recognised_as_one():
    found = metrics(run(synthetic("32k", 2, per_bin=15), "mrcr-baseline/random-reply"), "outcome")
    assert found["distractor"] > 0.8
    assert found["other"] == found["inexact"] == 0


def test_picks_repeat_from_run_to_run_and_differ_between_epochs():
    def picks():
        log = run(synthetic(needles=8), "mrcr-baseline/random-needle", epochs=6)
        return sorted(sample.output.completion for sample in log.samples)

    first = picks()
    assert len(set(first)) > 1
    assert picks() == first


def test_told_that_it_was_wrong_it_tries_another():
    log = run(with_retry(synthetic(per_bin=8), max_attempts=4), "mrcr-baseline/random-needle")
    assert metrics(log, "retry_reward")["solved@4"] == 1
    assert metrics(log, "retry_reward")["solved@1"] < 1


def test_an_unknown_baseline_is_refused():
    with pytest.raises(ValueError, match="reader, random-needle, random-reply"):
        get_model("mrcr-baseline/oracle")
