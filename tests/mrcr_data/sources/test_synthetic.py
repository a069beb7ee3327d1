from collections import Counter
from statistics import fmean

import pytest

from inspect_tasks.mrcr_data.bins import bin_of
from inspect_tasks.mrcr_data.dialogue import read_dialogue
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.rows import digest
from inspect_tasks.mrcr_data.selection import Filters


def rows(seed=0, **filters):
    return DataRequest("synthetic", seed=seed, filters=Filters(**filters)).load().rows


def text(row):
    return digest(*(message.content for message in row.messages()))


def test_the_default_is_ten_rows_a_cell_to_128k():
    cells = Counter((row.needles, row.bin.edge) for row in rows())
    assert cells == {(n, edge): 10 for n in (2, 4, 8) for edge in ("8k", "16k", "32k", "64k", "128k")}
    assert rows(max_context="8m", per_bin=1)[-1].bin.label == "4m-8m"


def test_a_row_depends_on_its_seed_and_id_only():
    among_others = next(row for row in rows(per_bin=3) if row.id == "4n-1001")
    assert text(rows(needles=4, bins="16k")[1]) == text(among_others)
    assert text(rows(seed=1, needles=4, bins="16k")[1]) != text(among_others)


def test_the_text_is_that_of_generator_version_1():
    """Scores of one version must stay comparable. If this fails, raise `synthetic.VERSION`."""
    assert digest(*map(text, rows(per_bin=1, max_context="16k")))[:16] == "905381d46e0d69b0"


def test_rows_fall_in_their_o200k_bins(o200k):
    for row in [*rows(seed=3, max_context="16k", per_bin=40), *rows(needles=8, max_context="1m", per_bin=1)]:
        texts = [row.answer, *(message.content for message in row.messages())]
        assert bin_of(sum(len(o200k.encode_ordinary(text)) for text in texts)) == row.bin


@pytest.mark.parametrize("needles", [2, 8])
def test_needles_are_distinct_and_evenly_spread_among_near_misses(needles):
    depths, near = [], []
    for row in rows(needles=needles, bins="32k", per_bin=50):
        dialogue = read_dialogue(row.messages())
        found = dialogue.needles()
        assert len({turn.reply for turn in found}) == needles
        wanted = found[dialogue.question.ordinal - 1]
        assert row.prefix + wanted.reply == row.answer
        depths.append(wanted.start / dialogue.chars)
        parts = set(wanted.request.split(" about "))
        near += [len(parts & set(turn.request.split(" about "))) == 1 for turn in dialogue.turns]
    assert all(7 <= sum(int(depth * 5) == fifth for depth in depths) <= 13 for fifth in range(5))
    assert 0.2 < fmean(near) < 0.4


def test_many_needles_run_on_request_in_the_bins_where_they_fit():
    rows = DataRequest("synthetic", filters=Filters("16,64", max_context="64k", per_bin=1)).load().rows
    assert [(row.needles, row.bin.edge) for row in rows] == [
        (16, "16k"),
        (16, "32k"),
        (16, "64k"),
        (64, "64k"),
    ]
    for filters in (Filters(64, "8k,64k"), Filters(64, max_context="32k")):
        with pytest.raises(ValueError, match=r"too short for 64 needles\. The shortest that fits is 32k-64k"):
            DataRequest("synthetic", filters=filters).load()


def test_ordinals_past_eight_are_spelt_as_in_english():
    rows = DataRequest("synthetic", filters=Filters(64, "64k", per_bin=300)).load().rows
    assert {"11th", "12th", "13th", "21st", "22nd", "63rd"} <= {row.question.split()[4] for row in rows}
