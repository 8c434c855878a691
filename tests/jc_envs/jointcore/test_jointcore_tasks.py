from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jc_envs import Record, UsageError
from jc_envs.agents.model_free.rule_actor import RuleActor
from jc_envs.jointcore import DOMAINS, FAMILIES
from jc_envs.jointcore.tasks import MASKS, make_task, published_grid


def act(task, records):
    actions = ("EXECUTE", "HOLD")
    observation = {"task": task.rule.text, "observation": "", "actions": actions, "memory": records}
    return RuleActor()(observation, (), 0)


def cost(records):
    return sum(record.cost for record in records)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=15)
@given(
    domain=st.sampled_from(list(DOMAINS)),
    support=st.integers(2, 6),
    seed=st.integers(0, 10**6),
    holds=st.booleans(),
    separation=st.sampled_from([None, 0, 2]),
)
def test_the_oracle_agrees_with_brute_force_over_the_text(
    family, domain, support, seed, holds, separation
):
    task = make_task(family, domain, 7, support, seed, holds=holds, separation=separation)
    oracle = task.oracle
    decisions = {each: act(task, each) for n in range(8) for each in combinations(task.records, n)}
    assert (decisions[task.records] == task.rule.action) == oracle.holds == holds
    enough = {each for each in decisions if decisions[each] == decisions[task.records]}
    minimal = [
        each for each in enough if not each or enough.isdisjoint(combinations(each, len(each) - 1))
    ]
    least = min(map(cost, enough))
    assert set(oracle.minimal_sets) == set(minimal)
    assert oracle.cheapest in enough
    assert cost(oracle.cheapest) == least
    for subset, decision in decisions.items():
        assert oracle.decide(subset) == decision
        assert oracle.sufficient(subset) == (subset in enough)
        assert oracle.is_minimum(subset) == (subset in enough and cost(subset) == least)


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        ("singleton", [1]),
        ("or", [1] * 4),
        ("threshold", [2] * 6),
        ("multi_min", [2, 2]),
        *((family, [4]) for family in ("and", "xor", "proxy", "delayed", "stale")),
    ],
)
def test_each_family_has_the_papers_minimal_sets(family, sizes):
    assert list(map(len, make_task(family, "orders", 16, 4, 0).oracle.minimal_sets)) == sizes


@pytest.mark.parametrize("domain", DOMAINS)
def test_every_rule_reads_back_among_many_distinct_distractors(domain):
    assert len(DOMAINS[domain].by_topic) == len(DOMAINS[domain].facts)
    for seed, family in enumerate(FAMILIES):
        task = make_task(family, domain, 300, 8, seed)
        assert len({record.text for record in task.records}) == 300
        distractors = [r for i, r in enumerate(task.records) if i not in task.support]
        assert act(task, task.records) == task.rule.action != act(task, distractors)


def test_other_records_neither_help_nor_disturb():
    task = make_task("and", "database", 8, 2, 0)
    quoted = Record("r1", "Last time: " + " ".join(record.text for record in task.records))
    free = Record("note", "기록 (.*) EXECUTE HOLD", cost=0)
    for decide in (task.oracle.decide, lambda records: act(task, records)):
        assert decide((quoted, free)) != decide((quoted, free, *task.records)) == task.rule.action
    assert not task.oracle.is_minimum((*task.oracle.cheapest, free))


@pytest.mark.parametrize("mask", MASKS)
def test_a_masked_record_keeps_its_sentence_and_meets_no_requirement(mask):
    task = make_task("or", "calendar", 16, 4, 1)
    for record, masked in zip(task.records, task.masked(mask), strict=True):
        (start, value), (masked_start, masked_value) = (
            each.text.rsplit(" ", 1) for each in (record, masked)
        )
        assert (masked.id, masked_start) == (record.id, start)
        assert masked_value != value
        assert (masked_value == f"{mask}.") == (mask != "counterfactual")
    assert act(task, task.masked(mask)) != task.rule.action


def test_published_costs_and_relevance():
    grid = list(published_grid())
    assert len(set(grid)) == 6912
    tasks = [condition.task() for condition in grid[::7]]
    support = [task.records[i] for task in tasks for i in task.support]
    others = [r for task in tasks for i, r in enumerate(task.records) if i not in task.support]
    proxies = [record for record in others if record.relevance > 0.72]
    assert {record.cost for record in support} == set(range(3, 10))
    assert {record.cost for record in others} == set(range(1, 13))
    assert all(0.76 <= record.relevance <= 0.94 for record in support)
    assert {(record.cost, record.relevance) for record in proxies} == {(5, 0.995)}
    assert len(proxies) == sum(task.rule.family == "proxy" for task in tasks)
    assert fmean(task.rule.action == "HOLD" for task in tasks) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("separation", "lead"), [(0, 0.5), (1, 0.76), (3, 0.98)])
def test_separation_sets_how_often_the_support_outranks_a_distractor(separation, lead):
    tasks = [make_task("singleton", "orders", 2, 1, n, separation=separation) for n in range(1000)]
    pairs = [(task.records[i], task.records[1 - i]) for task in tasks for i in task.support]
    assert fmean(a.relevance > b.relevance for a, b in pairs) == pytest.approx(lead, abs=0.04)
    assert {needed.cost for needed, _ in pairs} == set(range(1, 13))


def test_the_actor_refuses_a_task_without_a_rule():
    with pytest.raises(UsageError, match="no JointCore rule"):
        RuleActor()({"task": "Buy a lamp.", "observation": "", "actions": (), "memory": ()}, (), 0)
