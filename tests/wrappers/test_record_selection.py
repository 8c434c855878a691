import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jc_envs import UsageError
from jc_envs.registry import envs
from jc_envs.wrappers import RecordSelection

IDS = [name for name in envs() if name.endswith("-Select-v0")]


@pytest.mark.parametrize("env_id", IDS)
def test_both_checkers_pass_without_a_warning(env_id):
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id).unwrapped)
        checker.check_env(gym.make(env_id))
        checker.check_env(RecordSelection(gym.make(env_id.replace("-Select", ""), horizon=3)))


def test_plain_ppo_takes_the_id_and_a_text_env_gets_the_documented_error():
    ppo = pytest.importorskip("stable_baselines3").PPO
    model = ppo("MlpPolicy", "JointCore-OR-Select-v0", n_steps=128, seed=0).learn(128)
    assert model.ep_info_buffer
    with pytest.raises(TypeError, match="'NoneType' object is not iterable"):
        ppo("MlpPolicy", gym.make("JointCore-OR-v0"))


@pytest.mark.parametrize("separation", [None, 0])
def test_random_play_keeps_a_sufficient_set_and_pays_as_documented(separation):
    env = gym.make("JointCore-Select-v0", separation=separation, call_cost=0.1).unwrapped
    env.action_space.seed(0)
    outcomes = set()
    for seed in range(150):
        env.reset(seed=seed)
        total, over = 0, False
        while not over:
            observation, reward, over, _, info = env.step(env.action_space.sample())
            assert observation in env.observation_space
            total += reward
        task = env.task_env.unwrapped
        kept = [record for record in task.scene.memory if record.id in info["kept"]]
        least, cost = (sum(r.cost for r in each) for each in (task.oracle.cheapest, kept))
        assert task.oracle.sufficient(kept)
        assert info["minimum"] == (cost == least)
        pay = 1 if cost == least else (1 + least) / (1 + cost) / 2
        assert total == pytest.approx(pay - 0.1 * info["calls"])
        outcomes.add(info["minimum"])
    assert outcomes == {True, False}


def test_no_subset_is_asked_about_twice_and_records_keep_their_order():
    task, asked = gym.make("JointCore-v0", separation=1, horizon=0), []
    env = RecordSelection(
        task, lambda kept: asked.append(kept) or task.unwrapped.oracle.decide(kept)
    )
    chance = np.random.default_rng(0)
    for seed in range(50):
        asked.clear()
        env.reset(seed=seed)
        over = False
        while not over:
            _, _, over, _, info = env.step(chance.choice(np.flatnonzero(env.action_masks())[1:]))
        assert len(set(asked)) == len(asked) == info["calls"] + 1
        assert all(list(each) == [r for r in asked[0] if r in each] for each in asked)


def test_with_ranks_tasks_that_differ_in_scores_look_alike():
    for ranks, views in ((True, 1), (False, 5)):
        env = gym.make("JointCore-Select-v0", ranks=ranks, n_records=16)
        columns = ["cost" not in name for name in env.unwrapped.feature_names]
        seen = [env.reset(seed=seed)[0] for seed in range(5)]
        assert len({tuple(each[columns][:24]) for each in seen}) == views


@pytest.mark.parametrize("env_id", ["JointCore-OR-Select-v0", "JointCore-Singleton-Select-v0"])
def test_by_default_the_most_relevant_record_is_seldom_the_answer(env_id):
    def minima_in_one_call(**arguments):
        env, found = gym.make(env_id, fail_rate=0, **arguments), 0
        for seed in range(200):
            env.reset(seed=seed)
            *_, over, _, info = env.step(env.unwrapped.action_names.index("keep the top 1"))
            found += (info if over else env.step(0)[-1])["minimum"]
        return found

    assert minima_in_one_call() < 100
    assert minima_in_one_call(separation=None) == 200


def test_the_budget_ends_an_episode():
    env = gym.make("JointCore-AND-Select-v0", max_queries=2)
    env.reset(seed=0)
    assert [env.step(1)[2] for _ in range(2)] == [False, True]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(1)


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_render_follows_the_search(mode):
    env = gym.make("JointCore-OR-Select-v0", render_mode=mode)
    env.reset(seed=0)
    before = env.render()
    env.step(env.unwrapped.action_names.index("keep the top 4"))
    assert not np.array_equal(before, env.render())


def test_bad_input_is_named():
    with pytest.raises(UsageError, match="call_cost"):
        gym.make("JointCore-Select-v0", call_cost=float("nan"))
    with pytest.raises(UsageError, match="ranks"):
        gym.make("JointCore-Select-v0", ranks=2)
    env = RecordSelection(gym.make("JointCore-v0"))
    env.reset(seed=0)
    with pytest.raises(UsageError, match="whole number"):
        env.step("stop")
