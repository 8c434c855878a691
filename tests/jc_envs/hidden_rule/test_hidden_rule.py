import warnings

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from model_free_play import play, solved, texts

from jc_envs import UsageError
from jc_envs.agents.model_free import ModelFreeSynthesizer
from jc_envs.experiments import compare
from jc_envs.hidden_rule import HiddenRuleEnv


def cases(count=300, **arguments):
    """The set of records and the right action of one desk's first tasks."""
    env = HiddenRuleEnv(domain="calendar", **arguments)
    episodes = [solved(env, task_id) for task_id in env.task_ids[:count]]
    assert all(episode.success for episode in episodes)
    return [(frozenset(r.text for r in e.records), e.steps[0].action, e.task) for e in episodes]


def is_one_rule(found):
    return len({records for records, _, _ in found}) == len({case[:2] for case in found})


def learned(env, count=80):
    successes = [solved(env, task_id) for task_id in env.task_ids[:count]]
    return ModelFreeSynthesizer().abstract(successes, [])[0]


def test_it_passes_gymnasiums_checks():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make("HiddenRule-v0", proxy=True, stale=True).unwrapped)


@settings(max_examples=10)
@given(st.integers(-5, 10**6))
def test_one_balanced_rule_holds_in_every_split_of_a_world(world):
    found = [case for s in ("train", "dev", "test") for case in cases(100, world=world, split=s)]
    assert is_one_rule(found)
    assert 0.38 < sum(action == "HOLD" for _, action, _ in found) / len(found) < 0.62
    assert len({task for _, _, task in found}) == len(found)


def test_worlds_differ():
    assert len({learned(HiddenRuleEnv(world, domain="orders")) for world in range(4)}) == 4


def test_a_wrong_string_loses_the_case():
    env = HiddenRuleEnv()
    episode = play(env, env.task_ids[0], actions=["maybe", "HOLD"])
    assert [(step.action, step.valid) for step in episode.steps] == [("maybe", False)]
    assert not episode.success


def test_the_proxy_tracks_the_answer_in_training_only_and_the_oracle_rejects_it():
    def patterns(split):
        pairs = zip(cases(split=split, proxy=True), cases(split=split), strict=True)
        return {(len(records - plain), action) for (records, action, _), (plain, _, _) in pairs}

    assert (len(patterns("train")), len(patterns("test"))) == (2, 4)
    env = HiddenRuleEnv(domain="calendar", family="xor", proxy=True)
    assert env.judge(learned(env)) is False


def test_a_stale_policy_governs_only_first_edition_training_cases():
    train = cases(stale=True)
    former = [case for case in train if "first edition" in case[2]]
    current = [case for case in train if case not in former] + cases(stale=True, split="test")
    assert is_one_rule(former)
    assert is_one_rule(current + cases())
    assert not is_one_rule(former + current)


@pytest.mark.parametrize("world", range(3))
def test_a_wrong_abstraction_is_judged_wrong_and_misleads_at_every_desk(world):
    env = HiddenRuleEnv(world, split="dev")
    text = env.wrong_abstraction(world)
    assert [env.judge(line) for line in text.splitlines()] == [False] * 6
    lost = {env.task_type(t) for t in env.task_ids[::3] if not play(env, t, [text]).success}
    assert len(lost) == 6
    assert text == env.wrong_abstraction(world) != env.wrong_abstraction(world + 1)


def test_the_oracle_judges_meaning_and_is_silent_where_nothing_is_claimed():
    env = HiddenRuleEnv(domain="orders", family="and")
    right = learned(env)
    action, other = ("HOLD", "EXECUTE") if 'choose "HOLD"' in right else ("EXECUTE", "HOLD")
    reversed_ = right.replace(f'choose "{action}"', f'choose "{other}"')
    when = ("exactly when", "except when") if "exactly when" in right else ("except", "exactly")
    assert env.judge(f"I learned this.\n{right}") is True
    assert env.judge(reversed_) is False
    assert env.judge(reversed_.replace(*when)) is True
    assert env.judge(f"{right}\n{reversed_}") is False
    for text in ("", "Always HOLD.", *texts([solved(env, env.task_ids[0])])):
        assert env.judge(text) is None


def test_no_memory_is_at_chance_and_every_memory_learns():
    policies = ["none", "trajectory", "abstraction", "joint", "anti-persistence"]
    none, *memories = compare(
        "HiddenRule-v0", policies, rounds=5, eval_tasks=150, eval_split="dev", seeds=1
    )
    assert none["success_ci"][0] < 0.5 < none["success_ci"][1]
    assert all(row["success"] > 0.7 for row in memories)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"world": "one"}, "whole number"),
        ({"family": "delayed"}, "Choose from: singleton"),
        ({"domain": "order"}, "Did you mean 'orders'"),
        ({"stale": "yes"}, "true or false"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        HiddenRuleEnv(**arguments)


def test_an_unknown_task_has_no_demonstration():
    with pytest.raises(UsageError, match="no task"):
        HiddenRuleEnv().demonstrate("orders-train-7")
