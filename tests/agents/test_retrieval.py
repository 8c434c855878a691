import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jc_envs import UsageError
from jc_envs.agents.retrieval import make_index, similarities

ENCODER = "sentence-transformers:sentence-transformers/all-MiniLM-L6-v2"
texts = st.lists(st.sampled_from(["put", "Mug", "mug", "茶", "é", "?", "2"]), max_size=5).map(
    " ".join
)


def test_cosine_worked_out_on_paper():
    # "a" is in both texts, with weight 1. The rest are in one, with weight 1 + ln(3/2).
    rare = 1 + math.log(3 / 2)
    assert similarities("a b", ["a b", "a c"]) == pytest.approx(
        [1, 1 / (1 + 2 * rare**2)], abs=1e-6
    )


def test_case_width_and_punctuation_do_not_matter_but_order_does():
    same, reordered, other = similarities("heat the egg", ["Ｈeat THE egg!", "egg the heat", "x"])
    assert same == 1 > reordered > other == 0


def test_text_without_spaces_is_matched():
    near, far = similarities("把杯子放在桌上", ["请把杯子放好", "加热鸡蛋"])
    assert near > far == 0


@given(st.lists(texts, max_size=8), texts)
def test_queries_between_additions_change_nothing(stored, query):
    index = make_index()
    for text in stored:
        index.similarities(query)
        index.add(text)
    found = list(index.similarities(query))
    assert found == similarities(query, stored)
    assert all(0 <= value <= 1 for value in found)


def test_an_encoder_matches_meaning_without_shared_words():
    stored = ["purchase footwear", "a red car"]
    shoes, car = similarities("buy a pair of shoes", stored, ENCODER)
    assert shoes > car
    shoes, car = similarities("buy a pair of shoes", stored)
    assert shoes < car


def test_an_unknown_retrieval_is_refused():
    with pytest.raises(UsageError, match="Give 'lexical'"):
        similarities("a", ["a"], "bm25")
