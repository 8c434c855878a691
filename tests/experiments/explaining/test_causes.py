"""The search, against failures whose causes are known."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jc_envs import Record
from jc_envs.experiments.explaining.causes import find_causes


def records(count):
    return [Record(str(number), "", relevance=-number) for number in range(count)]


def subsets(ids):
    sizes = range(len(ids) + 1)
    return [frozenset(some) for size in sizes for some in itertools.combinations(ids, size)]


@settings(max_examples=60)
@given(
    st.permutations([str(number) for number in range(22)]),
    st.sampled_from([[[0]], [[0, 1]], [[0], [1]]]),
    st.integers(0, 20),
)
def test_one_or_two_planted_are_found_however_many_innocents_are_needed(order, shape, needed):
    causes = {frozenset(order[place] for place in cause) for cause in shape}

    def succeeds(removed):
        return all(cause & removed for cause in causes) and removed.isdisjoint(order[22 - needed :])

    found = find_causes([records(22), [Record("own", "")]], succeeds, 512)
    assert set(found.causes) == causes
    assert found.smallest and found.finished
    assert {len(removal) for removal in found.removals} == {len(causes)}


@pytest.mark.parametrize("shape", ["a b c", "abc", "ab c", "ab cd", "ab ac bc"])
def test_larger_structures(shape):
    causes = {frozenset(str(21 - "abcd".index(x)) for x in cause) for cause in shape.split()}
    found = find_causes(
        [records(22)], lambda gone: all(c & gone for c in causes) and not gone & {"2", "9"}, 512
    )
    assert set(found.causes) == causes


@settings(max_examples=150)
@given(st.sets(st.sampled_from(subsets("01234")[1:]), max_size=12), st.integers(0, 35))
def test_on_any_outcomes_it_claims_only_what_is_so(working, budget):
    asked = []
    found = find_causes(
        [records(5)[:3], records(5)[3:]], lambda gone: asked.append(gone) or gone in working, budget
    )
    assert len(set(asked)) == len(asked) <= budget
    assert set(found.removals) <= working
    assert not found.suspects or found.suspects in working
    for cause in found.causes:
        assert found.suspects - cause not in working
        assert all(found.suspects - cause | {id} in working for id in cause)
    if found.smallest and found.removals:
        among = {record.id for record in found.candidates}
        assert len(found.removals[0]) == min(len(gone) for gone in working if gone <= among)
    elif found.smallest:
        assert not working
    if budget >= 31:
        assert found.smallest and bool(found.causes) == bool(working)
