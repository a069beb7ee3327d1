import json
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.dialogue import find_needles, read_dialogue
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.rows import digest
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.mrcr_models.baselines import _respond
from inspect_tasks.results.memorised import against_chance
from inspect_tasks.scorers.mrcr.diagnosis import as_published
from support.evals import command, metrics, report, run, synthetic, values
from support.rows import deepmind_groups, deepmind_record, openai_record, save

pytestmark = pytest.mark.usefixtures("byte_tokens")


def rows(source, deal=None, **filters):
    return DataRequest(source, filters=Filters(**filters), deal=deal).load().rows


@settings(max_examples=25)
@given(st.integers(0, 10**9), st.sampled_from([2, 4, 8]))
def test_a_deal_moves_the_needles_and_the_prefix_and_nothing_else(deal, needles):
    (old,), (new,) = (rows("synthetic", n, needles=needles, bins="8k", per_bin=1) for n in (None, deal))
    before, after = old.messages(), new.messages()
    changed = [at for at, (a, b) in enumerate(zip(before[:-1], after[:-1], strict=True)) if a != b]
    assert (
        {before[at].content for at in changed}
        == {after[at].content for at in changed}
        <= set(old.own_needles().texts)
    )
    assert after[-1].content == before[-1].content.replace(old.prefix, new.prefix) != before[-1].content
    assert after[before.index(("assistant", old.answer[10:]))].content == new.answer[10:] != old.answer[10:]


def test_a_deal_is_the_same_on_any_machine():
    found = [[row.answer, row.messages()] for row in rows("synthetic", 7, bins="8k", per_bin=2)]
    assert digest(json.dumps(found))[:16] == "e6edcc406bfc8ce6"


def test_rows_that_share_a_conversation_still_do_whichever_are_selected():
    other = deepmind_record(0, 1)
    for name in ("queries", "view_ops"):
        other[name] = other[name].replace("about kites in a formal", "about hats in a formal")
    hats = "".join(
        f"User: Write a letter about hats in formal style.\n\nAssistant: {text}\n\n"
        for text in ("Cap.", "Top hat.")
    )
    records = [
        deepmind_record(0, 1),
        deepmind_record(0, 2),
        other | {"answer": other["answer"][:12] + "Cap."},
    ]
    records = [
        r | {"queries": r["queries"].replace("User: Prepend", f"{hats}User: Prepend")} for r in records
    ]
    path = save(records, Path("rows.csv"))
    dealt = rows(path, 3)
    assert (
        len({(row.conversation, row.messages()[0].content.removesuffix(row.question)) for row in dealt}) == 1
    )
    assert rows(path, 3, num_examples=1)[0].messages() == dealt[0].messages()
    assert dealt[2].answer[12:] == "Top hat."
    assert len(dealt[0].messages()[0].content) == len(records[0]["queries"])
    assert list(values(run(mrcr(path, deal=3)), "ratio").values()) == [1] * 3


def test_the_reader_scores_1_on_dealt_rows_of_a_file_and_of_64_needles():
    path = save([openai_record(number, needles=4) for number in range(4)], Path("rows.parquet"))
    for task in (mrcr(path, deal=0), synthetic("64k", 64, per_bin=3, deal=1)):
        assert metrics(run(task), "ratio")["mean"] == 1
    command("report", "logs", "--html", "page.html")


def test_a_row_that_cannot_be_dealt_is_refused_by_id():
    lost = openai_record(3, needles=4) | {"answer": "Pre0000003Not there."}
    lost["prompt"] = lost["prompt"].replace("Prepend", "Put")
    path = save([openai_record(0), openai_record(1, texts=["Same", "Same "]), lost], Path("rows.jsonl"))
    with pytest.raises(ValueError, match=r"2 of the selected rows.*0n-0000, 2n-0001"):
        mrcr(path, deal=1)
    with pytest.raises(ValueError, match="deal='x'"):
        mrcr(deal="x")


def test_a_model_that_has_memorised_the_answers_is_found_out_and_paired_with_itself(served):
    published = {
        row.question[20:]: row.answer[10:] for row in rows("synthetic", needles=4, bins="8k", per_bin=8)
    }

    def recall(request):
        return request.copy()[:10] + published[request.messages[-1][1][20:]]

    assert metrics(served(synthetic(per_bin=8), recall), "outcome")["exact"] == 1
    log = served(synthetic(per_bin=8, deal=1), recall)
    assert metrics(log, "outcome")["wrong_nth"] == 1
    assert "the published answer" in log.samples[0].scores["outcome"].explanation
    run(synthetic(per_bin=8), log_dir="other")
    found = report("logs", "other")
    (dealt,) = [each for each in found["runs"] if each["deal"] == 1]
    assert [(each["kind"], each["rows"]) for each in dealt["warnings"]] == [("memorised", 8)]
    assert dealt["published_answers"]["by_chance"] == pytest.approx(8 / 3)
    pairs = [
        pair for pair in found["comparisons"] if pair["b"] == dealt["label"] and pair["measure"] == "ratio"
    ]
    assert [(pair["a"][3:], pair["rows"], pair["difference"] > 0.5) for pair in pairs] == [
        ("openai-api/stub/m", 8, True)
    ]
    marks = {each["label"]: each["cells"][0]["warnings"] for each in found["runs"]}
    assert list(marks.values()) == [["memorised"], [], []]
    assert "memorised" in command("report", log.location).stdout


def test_a_random_needle_is_seldom_taken_for_recall():
    dealt = [(row, row.messages()) for row in rows("synthetic", 1, needles=4, bins="8k", per_bin=30)]
    needles = [find_needles(read_dialogue(messages), row.answer, row.prefix) for row, messages in dealt]

    def trial(rng):
        wrong = []
        for (row, messages), (turns, ordinal) in zip(dealt, needles, strict=True):
            texts = [turn.reply for turn in turns]
            returned = texts.index(_respond("random-needle", messages, rng)[10:]) + 1
            wrong.append(as_published(texts, ordinal, returned, row.dealt_from.answer[10:]))
        return against_chance(list(filter(None, wrong))).seem_memorised

    assert fmean(trial(Random(seed)) for seed in range(200)) <= 0.05


def two_files(first, second):
    """A folder of two files on one conversation, each with these of its four rows."""
    # With only two needles, every deal swaps them.
    third = "User: Write a letter about topic 0 in formal style.\n\nAssistant: A third.\n\nUser: Prepend"
    records = [
        each | {"queries": each["queries"].replace("User: Prepend", third)} for each in deepmind_groups(2)
    ]
    for name, numbers in (("a", first), ("b", second)):
        save([records[number] for number in numbers], Path(f"folder/{name}.csv"))
    return "folder"


@pytest.mark.parametrize(("first", "second"), [([0], [2, 1]), ([0], [1, 2]), ([0], [1])])
def test_where_files_share_a_conversation_each_target_is_read_there_and_is_not_the_published(first, second):
    folder = two_files(first, second)
    for deal in range(20):
        dealt = rows(folder, deal)
        for row in dealt:
            assert _respond("reader", row.messages(), Random(0)) == row.answer
            assert row.answer[12:] != row.dealt_from.answer[12:]
        assert len({row.messages()[0].content.removesuffix(row.question) for row in dealt}) == 1


def test_deals_of_a_shared_conversation_that_were_right_are_as_release_030_made_them():
    folder = two_files([0], [2, 1])
    found = [[[row.answer, row.messages()] for row in rows(folder, deal)] for deal in (0, 1, 2, 3)]
    assert [digest(json.dumps(each))[:8] for each in found] == [
        "99c146cf",
        "3988243d",
        "d3ac00d1",
        "202afb88",
    ]
