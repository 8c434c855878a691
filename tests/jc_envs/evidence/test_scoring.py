"""The scores against the benchmarks' own programs."""

import json

import pytest
from evidence_files import unpacked
from hypothesis import given
from hypothesis import strategies as st

from jc_envs import UsageError
from jc_envs.evidence import answer_f1, normalise_answer, score_answer
from jc_envs.evidence.scoring import mark_answer


@pytest.mark.slow
def test_all_scored_answers_agree_with_the_official_programs(reference):
    lines = (unpacked(reference) / "scored_answers.jsonl").read_bytes().splitlines()
    assert len(lines) == 4808
    for row in map(json.loads, lines):
        gold = [row["gold"], *row["aliases"]] if row["aliases"] else row["gold"]
        asked = row["benchmark"], row["prediction"], gold, row["category"]
        marks = mark_answer(*asked)
        assert score_answer(*asked) == pytest.approx(row["f1"], abs=1e-6), row
        assert marks.score == pytest.approx(row.get("substring_em", row["f1"]), abs=1e-6), row
        assert marks.exact == row["em"], row


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (("hotpot", "a", "a"), "Did you mean 'hotpotqa'"),
        (("locomo", "a", "a", "temporal"), "1 to 5"),
        (("musique", "a", []), "Give an answer"),
        (("locomo", "a", None, 2), "Give an answer"),
        (("2wiki", None, "a"), "Give a string"),
    ],
)
def test_bad_arguments_are_named(asked, message):
    with pytest.raises(UsageError, match=message):
        score_answer(*asked)


answers = st.lists(st.sampled_from(["The", "a", "yes", "Paris", "paris,", "1.5", "é"])).map(
    " ".join
)


@given(answers, answers)
def test_agreement_is_symmetric_and_full_for_the_same_words(first, second):
    assert 0 <= answer_f1(first, second) == answer_f1(second, first) <= 1
    same = sorted(normalise_answer(first).split()) == sorted(normalise_answer(second).split())
    assert (answer_f1(first, second) == 1) == same
