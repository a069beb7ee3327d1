"""`every_needle`: which questions are asked, and what is made of their scores."""

import json
from pathlib import Path

import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai import eval_retry

from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.dialogue import read_question, with_ordinal
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.retry import retry
from support.chat import nested
from support.commands import cli
from support.commands import given as typed
from support.evals import command, metrics, report, run, synthetic, tables, values
from support.rows import deepmind_record, openai_record, save

RANDOM = "mrcr-baseline/random-needle"


def rows(source, **filters):
    return DataRequest(source, filters=Filters(**filters), every_needle=True).load().rows


@pytest.mark.parametrize("deal", [None, 1])
def test_the_reader_is_exact_on_each_needle_of_each_source(source, deal):
    log = run(mrcr(**source, deal=deal, every_needle=True))
    assert set(values(log, "outcome").values()) == {"exact"}
    assert set(values(log, "ratio").values()) == {1}
    asked = [(sample.metadata["conversation"], sample.metadata["ordinal"]) for sample in log.samples]
    needles = len(log.samples[0].store["mrcr:haystack"]["needles"])
    assert len(set(asked)) == len(asked) == 2 * needles


def test_published_requests_stay_as_they_were_and_nothing_is_cached(source, served, chat):
    def cache():
        return {path: path.stat().st_size for path in Path(constants.HF_ASSETS_CACHE).rglob("*")}

    served(mrcr(**source), lambda _: "No.")
    plain = {json.dumps(request.body) for request in chat.requests}
    before = cache()
    chat.requests.clear()
    served(mrcr(**source, every_needle=True))
    assert plain < {json.dumps(request.body) for request in chat.requests}
    assert cache() == before


def test_a_further_question_differs_only_in_its_ordinal_and_prefix_and_has_a_stable_id():
    first, *further = rows("synthetic", needles=4, bins="8k", per_bin=1)
    more = {row.id: row for row in rows("synthetic", needles=4, bins="8k,16k", per_bin=2)}
    own_ordinal = read_question(first.question).ordinal
    assert [row.id for row in further] == [f"4n-0000-q{n}" for n in (1, 2, 3, 4) if n != own_ordinal]
    assert len({row.prefix for row in [first, *further]}) == 4
    for row in further:
        assert row.messages()[:-1] == first.messages()[:-1]
        changed = set(row.question.split()) - set(first.question.split())
        assert changed == {row.prefix, {"1": "1st", "2": "2nd", "3": "3rd", "4": "4th"}[row.id[-1]]}
        assert more[row.id].question == row.question


@given(st.integers(1, 130), st.sampled_from(["2nd (1 indexed)", "second", "2"]))
def test_an_ordinal_is_written_so_that_it_is_read_back(ordinal, written):
    example = "Prepend Example to the first ode. Do not include more.\n"
    text = with_ordinal(
        f"{example}Prepend Abc to the {written} ode about 2nd tries. Do not include more.", ordinal
    )
    if written == "second" and ordinal > 8:
        assert text is None
    else:
        assert text.startswith(example)
        assert read_question(text) == ("Abc", ordinal, "ode about 2nd tries")


def test_a_question_that_the_selection_holds_is_not_asked_twice():
    path = save([deepmind_record(0, 1), deepmind_record(1, 1), deepmind_record(0, 2)], Path("rows.csv"))
    assert [row.id for row in rows(path)] == ["2n-0000", "2n-0002", "2n-0001", "2n-0001-q2"]
    assert [row.id for row in rows(path, num_examples=1)] == ["2n-0000", "2n-0000-q2"]


def test_a_row_that_cannot_be_read_and_a_search_are_refused(byte_tokens):
    own_wording = openai_record(1)
    own_wording["prompt"] = own_wording["prompt"].replace("Prepend", "Put")
    with pytest.raises(ValueError, match="1 of the selected rows lack one: 2n-0001"):
        mrcr(save([openai_record(0), own_wording], Path("rows.jsonl")), every_needle=True)
    with pytest.raises(ValueError, match="threshold cannot be used with every_needle"):
        synthetic(threshold=0.8, every_needle=True)
    with pytest.raises(ValueError, match="every_needle='often'"):
        synthetic(every_needle="often")
    assert "with every_needle" in command("plan", "-Tthreshold=0.8", "-Tevery_needle=true", status=1).stderr


def test_one_run_gives_the_mean_of_all_and_the_official_score(source):
    run(mrcr(**source), RANDOM, log_dir="plain")
    log = run(mrcr(**source, every_needle=True), RANDOM)
    (plain,) = report("plain")["runs"]
    (every,) = report()["runs"]
    assert every["mean"] == pytest.approx(metrics(log, "ratio")["mean"])
    assert not every["official"]
    assert every["published_questions"] == {name: plain[name] for name in every["published_questions"]}
    assert plain["official"] == (source["source"] == "deepmind")
    assert plain["published_questions"] is None
    whole, published = tables()[0].lines
    assert "every needle" in whole["official"]
    assert (published["official"] == "yes") == plain["official"]


def test_the_report_says_which_needle_is_hard_and_the_log_clusters_by_conversation(served):
    def only_the_ends(request):
        question = request.messages[-1][1]
        return request.copy() if " 1st " in question or " 4th " in question else request.copy()[:10]

    log = served(synthetic(per_bin=3, every_needle=True), only_the_ends)
    assert metrics(log, "ratio")["stderr"] == 0
    ordinals = report()["runs"][0]["ordinals"]
    assert [each["mean"] for each in ordinals] == [1, 0, 0, 1]
    assert set(ordinals[0]) >= {"needles", "ordinal", "mean", "low", "high", "scored"}
    assert [each["scored"] for each in ordinals] == [3] * 4
    (table,) = [table for table in tables() if "the needle's position" in table.title]
    assert [line["position asked for"] for line in table.lines] == ["1", "2", "3", "4"]
    assert "─ 1 1.000 3 [" in " ".join(command("report", "logs").stdout.split())


def test_skip_adds_the_further_questions_to_a_plain_run_and_compare_pairs_them_all():
    plain = run(synthetic(per_bin=2), RANDOM)
    further = run(synthetic(per_bin=2, every_needle=True, skip=plain.location), RANDOM)
    assert len(further.samples) == 6
    assert report(further.location)["runs"][0]["published_questions"]["mean"] is None
    run(synthetic(per_bin=2, every_needle=True), RANDOM, log_dir="one")
    (combined,) = report("logs", "--combine")["runs"]
    (one,) = report("one")["runs"]
    assert combined["cells"] == one["cells"]
    assert combined["published_questions"] == one["published_questions"]
    assert json.loads(command("compare", "logs", "one", "--format", "json", status=4).stdout)["rows"] == 8


def test_eval_retry_asks_only_the_question_that_failed(served, chat):
    def fail_the_third(request):
        return nested("Oops.") if " 3rd " in request.messages[-1][1] else request.copy()

    log = served(synthetic(every_needle=True), fail_the_third, fail_on_error=False)
    chat.behaviour, chat.requests = lambda request: request.copy(), []
    (again,) = eval_retry(log.location, model_args={"api_key": "none"})
    assert len(chat.requests) == 1
    assert list(values(again, "ratio").values()) == [1] * 4


def test_it_is_a_retrys_base():
    base = {"source": "synthetic", "needles": 2, "bins": "8k", "per_bin": 2, "every_needle": True}
    found = metrics(run(retry("mrcr", base), RANDOM, max_connections=1), "retry_reward")
    assert found["scored"] == 4
    assert found["solved@2"] == 1


def test_shards_merge_into_the_whole_run():
    arguments = {"source": "synthetic", "needles": 2, "bins": "8k", "per_bin": 3, "every_needle": True}
    for number, limit in enumerate([(0, 3), (3, 6)]):
        run(
            "inspect_tasks/mrcr",
            RANDOM,
            task_args=arguments,
            limit=limit,
            log_dir=f"logs/run.shards/{number}",
        )
    merging = ["--task", "inspect_tasks/mrcr", *typed(arguments), "--model", RANDOM, "--sample-count", 6]
    cli("log", "merge-shards", "logs/run.shards", *merging)
    run(mrcr(**arguments), RANDOM, log_dir="one")
    assert [each["cells"] for each in report()["runs"]] == [report("one")["runs"][0]["cells"]]
