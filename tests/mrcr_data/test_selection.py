import csv
from collections import Counter
from itertools import groupby

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from inspect_ai import eval, eval_retry

from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.bins import TO_1M, bin_of
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.mrcr_data.sources import openai
from support.evals import run, synthetic
from support.shared import shared

ENTRIES = list(openai.pinned_entries())


def select(**arguments):
    return DataRequest(filters=Filters(**arguments)).entries()


@given(
    needles=st.lists(st.sampled_from([2, 4, 8]), min_size=1),
    bins=st.lists(st.sampled_from(TO_1M), min_size=1),
    max_context=st.none() | st.integers(8192, 2**21),
    per_bin=st.none() | st.integers(1, 120),
    num_examples=st.integers(1, 400),
)
def test_a_selection_is_the_first_rows_of_each_cell_shortest_first(
    needles, bins, max_context, per_bin, num_examples
):
    fitting = {bin for bin in bins if bin.high <= (max_context or bin.high)}
    assume(fitting)
    arguments = {
        "needles": needles,
        "bins": [b.label for b in bins],
        "max_context": max_context,
        "per_bin": per_bin,
    }
    selected = Filters(**arguments).resolve(openai.AVAILABLE).apply(ENTRIES)
    expected = [
        entry.id
        for count in set(needles)
        for bin in fitting
        for entry in [e for e in ENTRIES if e.needles == count and e.bin is bin][:per_bin]
    ]
    assert sorted(entry.id for entry in selected) == sorted(expected)
    assert [entry.bin for entry in selected] == sorted(entry.bin for entry in selected)
    first = Filters(**arguments, num_examples=num_examples).resolve(openai.AVAILABLE).apply(ENTRIES)
    assert first == selected[:num_examples]


def test_needle_counts_alternate():
    assert [entry.id for entry in select(num_examples=4)] == ["2n-0400", "4n-0400", "8n-0400", "2n-0401"]


@pytest.mark.parametrize("bins", ["4k-8k", "4K-8K", "8k", "8K", 8192, "8192", [" 8k", "4k-8k"]])
def test_a_bin_has_several_spellings(bins):
    assert {entry.bin.label for entry in select(bins=bins)} == {"4k-8k"}


@pytest.mark.parametrize(("limit", "last"), [("128k", "64k-128k"), (200000, "64k-128k"), (128000, "32k-64k")])
def test_max_context_keeps_whole_bins_and_names_one_that_nearly_fits(limit, last, warnings):
    assert select(max_context=limit)[-1].bin.label == last
    assert ["max_context=128k" in warning for warning in warnings] == [True] * (limit == 128000)


def test_the_smallest_bins_of_8_needles_hold_their_official_counts():
    sizes = [len(list(rows)) for _, rows in groupby(select(needles=8), lambda entry: entry.bin)]
    assert sizes == [106, 96, 98, 100, 100, 100, 100, 100]


@pytest.mark.parametrize(
    ("tokens", "label"),
    [
        (4095, "under-4k"),
        (4096, "4k-8k"),
        (8192, "4k-8k"),
        (8193, "8k-16k"),
        (2**23, "4m-8m"),
        (2**23 + 1, "over-8m"),
    ],
)
def test_bin_edges(tokens, label):
    assert bin_of(tokens).label == label


def test_every_pinned_row_is_in_the_bin_of_its_real_token_count():
    with shared("row_sizes.csv").open() as file:
        rows = [{name: int(value) for name, value in row.items()} for row in csv.DictReader(file)]
    real = {
        (r["needles"], r["row"]): bin_of(max(r["prompt_tokens"] + r["answer_tokens"], 4096)) for r in rows
    }
    assert {(entry.needles, entry.row): entry.bin for entry in ENTRIES} == real
    assert sum(e.tokens for e in ENTRIES) == pytest.approx(sum(r["prompt_tokens"] for r in rows), rel=0.001)
    assert Counter(entry.needles for entry in ENTRIES) == {2: 800, 4: 800, 8: 800}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"needles": 3}, "needles=3 .* 2, 4, 8"),
        ({"needles": []}, "needles="),
        ({"needles": True}, "needles=True"),
        ({"bins": "3k"}, "bins='3k' .* 4k-8k, .* 512k-1m"),
        ({"bins": "1m-2m"}, "bins='1m-2m'"),
        ({"split": "test"}, "split='test' .* train"),
        ({"source": "opnai"}, "source='opnai' .* openai, deepmind, synthetic, or the path"),
        ({"source": ""}, "source=''"),
        ({"max_context": "big"}, "max_context='big'"),
        ({"max_context": 4000}, "empty.* max_context=4000"),
        ({"bins": "1m", "max_context": "128k"}, "empty.* 512k-1m"),
        ({"limit": 3}, "no argument limit. Use Inspect's option --limit"),
        ({"temperature": 0}, "Use Inspect's option --temperature"),
        ({"Max_Tokens": 9}, "Use Inspect's option --max-tokens"),
        ({"model_args": {}}, "Use Inspect's option -M"),
        ({"max_contxt": "8k"}, "no argument max_contxt. Did you mean max_context?"),
        ({"needle": 8}, "Did you mean needles?"),
        ({"BINS": "8k"}, "Did you mean bins?"),
        ({"per_bin": 0}, "per_bin=0"),
        ({"num_examples": 1.5}, "num_examples=1.5"),
        ({"on_overflow": "skip"}, "on_overflow='skip' .* unscored, zero"),
        ({"seed": 1}, "seed applies to source=synthetic"),
        ({"source": "deepmind", "revision": "main"}, "revision applies to source=openai"),
        ({"source": "deepmind", "needles": 16}, "needles=16"),
        ({"source": "synthetic", "per_bin": 1001}, "per_bin=1001"),
    ],
)
def test_bad_arguments_are_refused_before_any_download(arguments, message):
    with pytest.raises(ValueError, match=message):
        mrcr(**arguments)


def test_an_unknown_argument_is_refused_unless_it_may_be_another_tasks(warnings):
    given = {"source": "synthetic", "bins": "8k", "per_bin": 1, "needles": 2, "base": "mrcr"}
    options = {"model": "mrcr-baseline/reader", "task_args": given}
    with pytest.raises(ValueError, match=r"mrcr has no argument base\. It has: source,"):
        eval("inspect_tasks/mrcr", **options)
    with pytest.raises(ValueError, match="no argument context_length"):
        synthetic(context_length="128k")
    logs = eval(["inspect_tasks/mrcr", "inspect_tasks/retry"], **options)
    assert [log.status for log in logs] == ["success"] * 2
    assert ["no argument base" in warning for warning in warnings] == [True]
    assert eval_retry(logs[0].location)[0].status == "success"


def test_the_opening_line_counts_the_rows_that_will_run(capsys):
    run(synthetic("8k,128k", per_bin=3), limit=2, epochs=2)
    assert capsys.readouterr().err.count("MRCR: 2 rows, about 12,000 input tokens in each of 2 epochs") == 1
