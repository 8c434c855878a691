import pickle
import random
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jc_envs import Decision, ModelUnavailableError, Record, UsageError
from jc_envs.pruning import METHODS, prune

SEARCHES = ["one-by-one", "jointcore", "jointcore-legacy", "ddmin", "gallop", "cheapest"]
SEARCHES += ["probdd", "quickxplain"]
MEMORY = [Record(name, name, cost, 1 / cost) for cost, name in enumerate("abcdef", 1)]
memories = st.lists(
    st.tuples(st.sampled_from([0, 0.1, 0.2, 0.3, 1, 2, 7]), st.integers(-2, 2)), max_size=9
).map(lambda pairs: [Record(str(i), "", *pair) for i, pair in enumerate(pairs)])


def ids(records):
    return tuple(record.id for record in records)


def cost(records):
    return sum(record.cost for record in records)


def needs(*alternatives):
    return lambda kept: any(set(each) <= set(ids(kept)) for each in alternatives)


def erratic(seed, outcomes=2):
    return lambda kept: random.Random(f"{seed}{ids(kept)}").randrange(outcomes)


@pytest.mark.parametrize("method", SEARCHES)
@given(memories, st.integers(0, 999), st.integers(2, 4), st.integers(0, 30), st.integers(0, 5))
def test_searches_stay_sufficient_at_any_budget_with_any_decider(
    method, records, seed, outcomes, budget, k
):
    decide, asked = erratic(seed, outcomes), []
    found = prune(records, lambda kept: asked.append(kept) or decide(kept), method, budget, k)
    assert found.verified
    assert decide(found.kept) == decide(records)
    assert found.calls <= found.queries == len(found.trace) <= budget
    assert len(set(asked)) == len(asked) == found.calls + bool(found.calls)
    assert all(list(each) == [r for r in records if r in each] for each in [*asked, found.kept])
    for query in found.trace:
        shown = [record for record in records if record.id in query.kept]
        assert query.sufficient == (decide(shown) == decide(records))
    unlimited = prune(records, decide, method, 10**6, k)
    assert found.exhausted == (unlimited.queries > budget)
    assert found.trace == unlimited.trace[:budget]
    if method.startswith("jointcore"):
        assert unlimited.queries <= max(2 * len(records) - 1, 0)


@given(memories, st.lists(st.sets(st.sampled_from("012345678"), max_size=4), max_size=5))
def test_where_more_never_hurts_searches_are_minimal_and_cheapest_is_cheapest(records, sets):
    decide = needs(*sets)
    for method in SEARCHES:
        kept = prune(records, decide, method).kept
        smaller = combinations(kept, len(kept) - 1) if kept else ()
        assert all(decide(each) != decide(records) for each in smaller)
    subsets = (each for size in range(10) for each in combinations(records, size))
    least = min(cost(each) for each in subsets if decide(each) == decide(records))
    assert cost(prune(records, decide, "cheapest").kept) == pytest.approx(least)


def test_cheapest_gives_up_on_a_hard_case_and_says_so():
    records = [Record(str(i), "", 1) for i in range(40)]
    found = prune(records, lambda kept: len(kept) >= 20, "cheapest", max_queries=1000)
    assert (len(found.kept), found.exhausted, found.verified) == (20, True, True)


def test_leave_one_out_drops_both_of_two_approvals_and_does_not_claim_otherwise():
    found = prune(MEMORY, needs("b", "e"), "leave-one-out")
    assert (found.kept, found.queries, found.verified) == ((), 6, False)
    assert ids(prune(MEMORY, needs("b", "e")).kept) == ("b",)


def test_jointcore_halves_groups_first_in_first_out():
    found = prune(MEMORY, needs("b"), k=2)
    assert ["".join(query.kept) for query in found.trace] == ["", "abc", "", "ab", "", "a", "b"]
    assert (found.queries, found.calls) == (7, 5)
    assert pickle.loads(pickle.dumps(found)) == found


def test_methods_without_queries_never_call_the_decider():
    def kept(method, **options):
        found = prune(MEMORY[::-1], pytest.fail, method, k=2, **options)
        assert (found.calls, found.verified) == (0, method == "full")
        return "".join(ids(found.kept))

    assert (kept("full"), kept("top-k")) == ("fedcba", "ba")
    assert kept("oracle", cheapest=MEMORY[2:4]) == "dc"
    assert kept("random", seed=3) == kept("random", seed=3)
    assert len({kept("random", seed=seed) for seed in range(200)}) == 15


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_memory_works(method):
    found = prune([], pytest.fail, method, cheapest=())
    assert (found.kept, found.queries, found.exhausted, found.verified) == ((), 0, False, True)


def test_only_the_action_of_a_decision_counts():
    assert prune(MEMORY, lambda kept: Decision("go", f"{len(kept)} records")).kept == ()


def test_a_users_method_is_counted_and_held_to_the_budget():
    def shortest_tail(records, sufficient):
        kept = records
        while kept and sufficient(reversed(kept[1:])):
            kept = kept[1:]
        return list(kept)

    found = prune(MEMORY, needs("e"), shortest_tail)
    assert (ids(found.kept), found.calls, found.verified) == (("e", "f"), 5, True)
    found = prune(MEMORY, needs("e"), shortest_tail, max_queries=2)
    assert (len(found.kept), found.exhausted, found.verified) == (4, True, True)
    assert not prune(MEMORY, needs("e"), lambda records, sufficient: records[:1]).verified


@pytest.mark.parametrize("method", ["jointcore", "gallop", "cheapest"])
@pytest.mark.slow
def test_four_needed_records_among_100_000_in_little_memory(method):
    chance = random.Random(0)
    records = [Record(str(i), "", chance.randint(1, 9), chance.random()) for i in range(100_000)]
    needed = set(ids(chance.sample(records, 4)))
    found = prune(records, lambda kept: needed <= {record.id for record in kept}, method)
    assert (set(ids(found.kept)), found.exhausted) == (needed, False)
    assert len(pickle.dumps(found)) < 4e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "joint-core"}, "Did you mean 'jointcore'"),
        ({"method": "oracle"}, "ground truth"),
        ({"method": "learned:nowhere.zip"}, "no policy file.*train selector"),
        ({"method": lambda records, sufficient: ["a"]}, "records from the memory"),
        ({"method": lambda records, sufficient: None}, "gave None"),
        ({"method": lambda records: records}, r"method\(records, sufficient\)"),
        ({"records": [*MEMORY, Record("c", "again")]}, "'c' is repeated"),
        ({"records": ["text"]}, "Record"),
        ({"max_queries": -1}, "max_queries"),
        ({"k": 2.5}, "k is 2.5"),
        ({"decide": None}, "function"),
        ({"decide": lambda kept: kept[0]}, "decider raised IndexError.*0 of the 6"),
        ({"decide": list}, "hashable"),
        ({"decide": lambda kept: float("nan")}, "NaN"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        prune(**{"records": MEMORY, "decide": len, **arguments})


@pytest.mark.parametrize("price", [-1, float("nan"), float("inf")])
def test_a_cost_must_be_a_finite_number_from_zero(price):
    with pytest.raises(UsageError, match="'a' has the cost"):
        prune([Record("a", "", price)], len)


@pytest.mark.parametrize("method", ["gallop", lambda records, sufficient: sufficient([])])
def test_a_models_outage_is_not_taken_for_a_usage_error(method):
    def decide(kept):
        raise ModelUnavailableError("down")

    with pytest.raises(ModelUnavailableError):
        prune(MEMORY, decide, method)
