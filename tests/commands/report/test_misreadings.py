"""Figures that a reader could take for something else."""

import re
from pathlib import Path

import pytest
from inspect_ai.log import read_eval_log, write_eval_log

from inspect_tasks import with_retry
from inspect_tasks.commands.formats.tables import dollars_text
from support.chat import in_turn, nested
from support.evals import command, metrics, report, run, sums, synthetic, tables

PRICED = {"model": "openai/gpt-4o", "model_args": {"responses_api": False}}
FAILURE = nested("No such field.")


def printed(*options):
    return " ".join(command("report", "logs", *options).stdout.split())


def test_the_summary_of_every_needle_keeps_to_the_published_questions(served, chat):
    served(synthetic("8k,16k", needles=8, per_bin=2), log_dir="plain")
    published = {request.messages[-1][1] for request in chat.requests if request.chars > 40_000}
    served(
        synthetic("8k,16k", needles=8, per_bin=2, every_needle=True),
        lambda request: "No." if request.messages[-1][1] in published else request.copy(),
    )
    all_questions, only_published = (line["usable length (score ≥ 0.8)"] for line in tables()[0].lines)
    assert (all_questions.split()[0], only_published.split()[0]) == ("≥16k", "8k")
    assert re.search(r"0\.500 \[.*?\] on the published questions\. Its usable length on the pub", printed())
    assert "or more, is 8k tokens" in printed()


@pytest.mark.parametrize("failures", [0, 3])
def test_a_priced_retry_has_a_cost_ratio_or_the_true_reason(served, failures):
    def answer(request):
        number = int(re.search(r"\d+", request.messages[0][1])[0])
        if len(request.messages) == 1:
            return "0"
        return FAILURE if number <= failures else str(number + 1)

    served(with_retry(sums(), max_attempts=2), answer, fail_on_error=False, **PRICED)
    served(with_retry(sums(), max_attempts=1), answer, **PRICED)
    plain, in_percent = (
        next(each for each in tables(*options) if "compared with" in each.title).lines[0]["cost ratio"]
        for options in ([], ["--percent"])
    )
    assert plain == in_percent
    if failures:
        assert plain == "- too many unknown samples"
        assert tables()[0].lines[0]["dollars per sample"].startswith("≥$")
        command("report", "logs", "--plots", "plots")
        assert "thick lines are ranges" in next(Path("plots").glob("dollars*.svg")).read_text()
    else:
        retried, single = (each["cost"] for each in report()["runs"])
        assert float(plain.split()[0]) == pytest.approx(retried / single, abs=1e-3)
    assert not re.search(r"(?<![$\d])0\.0000", command("report", "logs", "--format", "markdown").stdout)


def test_each_needle_counts_table_has_the_cost_of_its_own_rows(served):
    served(synthetic(needles="2,4,8"), **PRICED)
    shown = [each.lines[0]["cost"] for each in tables() if each.title.startswith("Score (")]
    for needles in (2, 4, 8):
        served(synthetic(needles=needles), log_dir=str(needles), **PRICED)
    assert shown == [dollars_text(report(folder)["runs"][0]["cost"]) for folder in "248"]


def test_a_limited_run_counts_its_rows_in_one_way():
    run(synthetic("8k,16k,32k", per_bin=20), limit=5)
    for format in ("table", "markdown"):
        assert set(re.findall(r"\d+ of \d+ rows", printed("--format", format))) == {"5 of 60 rows"}


def test_the_counts_of_a_killed_run_with_epochs_agree():
    log = read_eval_log(run(synthetic("8k,16k", per_bin=5), epochs=2).location)
    whole = {sample.id for sample in log.samples[:2]}
    log.samples = [sample for sample in log.samples if sample.epoch == 1 or sample.id in whole]
    log.status, log.results, log.reductions = "started", None, None
    write_eval_log(log)
    assert "It affects 8 of 10 rows" in printed()
    assert "2 of 10 rows scored in every epoch, and 8 more in some" in printed()
    assert "all missing" not in printed()


def test_a_search_is_no_surer_than_a_full_run_and_lacks_no_rows(served, warnings):
    def answer(request):
        return request.copy() if request.chars < 40_000 else request.copy(1)

    searched = served(synthetic("8k,16k,32k", per_bin=8, threshold=0.8), answer, max_connections=1)
    served(synthetic("8k,16k,32k", per_bin=8), answer, log_dir="full")
    unsure = "though the noise allows anything from under 8k tokens to 8k tokens."
    assert f"is 8k tokens, {unsure}" in command("report", "full").stdout
    assert f"is 8k tokens by a search, {unsure}" in printed()
    assert not [name for name in metrics(searched, "ratio") if name.startswith("lacks")]


def test_a_warning_that_touches_the_summary_comes_first_and_marks_the_outcomes(served):
    served(synthetic(per_bin=8), in_turn(FAILURE, FAILURE))
    for format in ("table", "markdown"):
        text = printed("--format", format)
        assert text.index("What could mislead") < text.index("Summary of")
    (line,) = next(each for each in tables() if each.title.startswith("Outcomes")).lines
    assert line["share"] == "1.000 (a)"


def test_a_miss_has_the_explanation_of_its_worst_epoch(served):
    served(synthetic(), in_turn(lambda r: r.copy(), lambda r: r.copy(1)), epochs=2, max_samples=1)
    (line,) = next(each for each in tables() if "worst misses" in each.title).lines
    assert re.fullmatch(r"Epoch 2: Returned needle \d of 4; asked for \d\.", line["explanation"])
