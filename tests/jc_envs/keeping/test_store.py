"""The bounded store and its keepers, with no env."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jc_envs import Record, UsageError
from jc_envs.keeping import BoundedStore
from jc_envs.usage import metered

RULES = ("fifo", "random", "longest", "novel", "first-person", "lru", "lfu")


def held(store):
    return [record.text for record in store.records]


def after(keeper, capacity, *texts):
    store = BoundedStore(capacity, keeper)
    for text in texts:
        store.add(text)
    return store


@given(
    st.sampled_from(RULES),
    st.integers(1, 12),
    st.lists(st.lists(st.sampled_from(["I", "ran", "far", "?"]), max_size=9).map(" ".join)),
)
def test_each_record_is_either_stored_or_given_up_once_and_the_store_never_overflows(
    rule, capacity, texts
):
    store, given_up = BoundedStore(capacity, rule), []
    for number, text in enumerate(texts):
        given_up += store.add(text)
        store.use([str(number // 2)])
        assert store.used == sum(record.cost for record in store.records) <= capacity
    ids = [record.id for record in (*store.records, *given_up)]
    assert sorted(map(int, ids)) == list(range(len(texts)))


@pytest.mark.parametrize(
    ("rule", "capacity", "texts", "kept"),
    [
        ("fifo", 4, ["a b", "c d", "e f"], ["c d", "e f"]),
        ("longest", 5, ["a b c", "d", "e f"], ["a b c", "e f"]),
        ("novel", 4, ["a b", "a b", "c d"], ["a b", "c d"]),
        ("first-person", 4, ["user: I ran", "assistant: I I", "user: It ran"], ["user: I ran"]),
        ("fifo", 3, ["a b", "too long to fit"], ["a b"]),
    ],
)
def test_the_fixed_rules(rule, capacity, texts, kept):
    assert held(after(rule, capacity, *texts)) == kept


@pytest.mark.parametrize(("rule", "kept"), [("fifo", "bcd"), ("lru", "bcd"), ("lfu", "acd")])
def test_use_protects_a_record(rule, kept):
    store = after(rule, 3, "a", "b", "c")
    store.use(["0", "0", "0", "1", "2", "2", "gone"])
    store.add("d")
    assert "".join(held(store)) == kept
    store = after(rule, 2, "a", "b")
    store.use(["0"])
    store.add("c")
    assert held(store) == (["b", "c"] if rule == "fifo" else ["a", "c"])


def test_nothing_is_evicted_for_a_record_that_still_does_not_fit():
    priorities = {"low": 0, "high high": 9, "middle middle": 5}
    store = after(lambda record, store: priorities[record.text], 3, *priorities)
    assert held(store) == ["low", "high high"]


def test_a_function_may_name_what_to_evict():
    def drop_the_newest(record, store):
        return [store.records[-1].id] if store.used + record.cost > store.capacity else []

    store = after(drop_the_newest, 2, "a", "b")
    assert store.add(Record("mine", "c")) == [Record("1", "b", 1)]
    assert held(store) == ["a", "c"]
    assert held(after(lambda record, store: record, 2, "a")) == []


@pytest.mark.parametrize(
    ("keeper", "capacity", "message"),
    [
        (lambda record, store: [], 2, "overfills the store: with '2' it would hold 3 tokens"),
        (lambda record, store: ["7"], 2, "evicts '7', which is not in the store"),
        (lambda record, store: float("nan"), 2, "Return a number"),
        (lambda record: 1, 2, r"function of \(record, store\)"),
        ("fifi", 2, "Did you mean 'fifo'"),
        ("missing.zip", 2, "jc-envs train keeper"),
        ("model", 2, "needs a language model"),
        ("fifo", 0.5, "give a number of tokens"),
        ("fifo", -3, "The capacity is -3"),
    ],
)
def test_a_fault_is_named(keeper, capacity, message):
    with pytest.raises(UsageError, match=message):
        after(keeper, capacity, "a", "b", "c")


class Scripted:
    def __init__(self, *replies):
        self.replies, self.prompts = iter(replies), []

    def generate(self, prompt, **options):
        self.prompts.append(prompt)
        reply = next(self.replies)
        return reply if isinstance(reply, str) else json.dumps(reply)


def test_a_model_adds_updates_and_deletes_and_never_overfills():
    model = Scripted(
        "ADD",
        {"op": "add", "text": "Bo: tea"},
        {"op": "add"},
        {"op": "update", "id": 2, "text": "Bo: milk"},
        "I would rather not say.",
        {"op": "delete", "id": 1},
        {"op": "Add"},
    )
    store = BoundedStore(6, "model", model=model)
    texts = ["Al likes jam", "Bo likes his tea", "No room", "Bo likes milk", "Hm", "Cy ran"]
    with metered("learning") as meter:
        given_up = [[record.text for record in store.add(text)] for text in texts]
    assert held(store) == ["Bo: milk", "Cy ran"]
    assert given_up[3] == ["Bo: tea", "Bo likes milk"] and given_up[5] == ["Al likes jam"]
    assert (meter.counts["refused_edits"], meter.counts["unread_edits"]) == (1, 1)
    assert "[1] (3 tokens) Al likes jam" in model.prompts[1]
