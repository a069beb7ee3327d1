from difflib import SequenceMatcher

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_tasks.scorers.mrcr.grading import lenient_pair, official_pair, similarity
from support.shared import shared_records

PREFIX = "Abcdef123456"
# Repeated, so that texts pass the 200 characters at which difflib's autojunk begins.
TEXTS = st.builds(lambda text, times: text * times, st.text("ab é\n", max_size=40), st.integers(1, 12))


def grade(format, response, needle, pair=official_pair):
    return similarity(pair(format, response, PREFIX + needle, PREFIX))


def test_the_graders_differ_in_argument_order():
    # Matching "tide" in "diet" finds only "t"; the other way round finds "d" and "e".
    assert grade("openai", PREFIX + "tide", "diet") == 2 * 1 / 8
    assert grade("deepmind", PREFIX + "tide", "diet") == 2 * 2 / 8


@pytest.mark.parametrize(
    ("response", "needle", "openai", "deepmind"),
    [
        (f"\n{PREFIX}abcd", "abcd", 0, 1),
        (f"{PREFIX} abcd", "abcd", 2 * 4 / 9, 1),
        (f"{PREFIX}abcd", "abcd  ", 2 * 4 / 10, 1),
        (f"So: {PREFIX}abcd", "abcd", 0, 1),
        (f"{PREFIX}wxyz{PREFIX}abcd", "abcd", 2 * 4 / 24, 1),
        ("", "abcd", 0, 0),
    ],
)
def test_the_graders_differ_in_whitespace(response, needle, openai, deepmind):
    assert grade("openai", response, needle) == openai
    assert grade("deepmind", response, needle) == deepmind


@given(lead=st.sampled_from(["", " ", "x"]), body=TEXTS, needle=TEXTS, copied=st.booleans())
def test_the_graders_follow_their_definitions(lead, body, needle, copied):
    body = needle if copied else body
    openai = SequenceMatcher(None, body, needle).ratio()
    deepmind = SequenceMatcher(None, needle.strip(), body.strip()).ratio()
    assert grade("openai", lead + PREFIX + body, needle) == (0 if lead else openai)
    assert grade("deepmind", lead + PREFIX + body, needle) == deepmind


@given(format=st.sampled_from(["openai", "deepmind"]), before=TEXTS, body=TEXTS, needle=TEXTS)
def test_the_lenient_score_is_the_official_one_after_the_last_prefix(format, before, body, needle):
    lenient = grade(format, before + PREFIX + before + PREFIX + body, needle, lenient_pair)
    assert lenient == grade(format, PREFIX + body.strip(), needle.strip())
    assert grade(format, needle, needle, lenient_pair) == 0


@pytest.mark.parametrize("name", ["graded_responses.jsonl", "whitespace_responses.jsonl"])
def test_real_responses_get_their_official_score_to_the_bit(name):
    records = shared_records(name)
    scores = [similarity(official_pair("openai", r["response"], r["answer"], r["prefix"])) for r in records]
    assert scores == [record["official_score"] for record in records]
