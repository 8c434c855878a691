"""The env's contract with Gymnasium and with a run."""

import copy
import gc
import pickle
import random
import tracemalloc
import warnings

import gymnasium as gym
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from webshop_catalog import product_record, write_catalog, write_files

from jc_envs import UsageError
from jc_envs.contract import check_contract
from jc_envs.webshop import WebShopEnv


@pytest.mark.parametrize("arguments", [{}, {"goals": "human", "observation_mode": "text_rich"}])
def test_check_env_passes_without_a_warning(catalog, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make("WebShop-v0", data_dir=catalog, **arguments).unwrapped)


def test_the_contract_holds(catalog):
    check_contract("WebShop-v0", data_dir=catalog)


def play_vector(catalog, mode, **vector_kwargs):
    envs = gym.make_vec("WebShop-v0", 2, mode, vector_kwargs, data_dir=catalog)
    chance, seen = random.Random(0), []
    try:
        observations, _ = envs.reset(seed=3)
        for _ in range(60):
            actions = [
                chance.choice(listed or [f"search[{task} 日本 👍]"])
                for task, listed in zip(observations["task"], observations["actions"], strict=True)
            ]
            observations, rewards, done, cut, _ = envs.step(actions)
            seen.append((observations, rewards.tolist(), done.tolist(), cut.tolist()))
    finally:
        envs.close()
    return seen


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_vector_env_equals_sync(catalog, context):
    expected = play_vector(catalog, "sync")
    assert any(any(done) for _, _, done, _ in expected)
    assert play_vector(catalog, "async", context=context) == expected


def test_a_thousand_resets_leak_nothing(catalog):
    def play(resets):
        for seed in range(resets):
            env.reset(seed=seed % 100)
            for action in env.unwrapped.demonstrate(env.unwrapped.task_id):
                env.step(action)
        gc.collect()
        return tracemalloc.get_traced_memory()[0], process.num_fds(), process.children()

    env, process = gym.make("WebShop-v0", data_dir=catalog), psutil.Process()
    play(100)
    tracemalloc.start()
    try:
        before, after = play(1), play(1000)
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 30_000
    assert after[1:] == before[1:]


def test_envs_share_their_open_files(catalog):
    envs = [WebShopEnv(data_dir=catalog) for _ in range(20)]
    envs[0].reset()
    before = psutil.Process().num_fds()
    for env in envs:
        env.reset()
    assert psutil.Process().num_fds() <= before


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_from_the_same_page_alone(catalog, clone):
    env = WebShopEnv(data_dir=catalog)
    env.reset(seed=1)
    first, *rest = env.demonstrate(env.task_id)
    env.step(first)
    twin = clone(env)
    assert [twin.step(action) for action in rest] == [env.step(action) for action in rest]


def test_samples_are_valid_on_every_page(catalog):
    env = gym.make("WebShop-v0", data_dir=catalog)
    env.action_space.seed(0)
    assert env.reset(seed=0)[0]["actions"] == ()
    taken = set()
    for _ in range(500):
        action = env.action_space.sample()
        _, _, done, cut, info = env.step(action)
        assert info["valid_action"], action
        taken.add(action.partition("[")[0])
        if done or cut:
            env.reset()
    assert taken == {"search", "click"}


@settings(max_examples=60)
@given(st.lists(st.text(st.characters()) | st.integers(0, 20), max_size=12))
def test_any_actions_are_ordinary_steps(catalog, moves):
    env = WebShopEnv(data_dir=catalog, observation_mode="text_rich")
    observation, _ = env.reset(seed=0)
    for move in moves:
        if isinstance(move, int):
            listed = env.sample_actions()
            action = listed[move % len(listed)]
        else:
            action = f"search[{move}]" if len(move) % 2 else move
        before = observation
        observation, paid, done, _, info = env.step(action)
        assert info["valid_action"] or observation == before
        assert done == (action == "click[buy now]")
        assert paid == info["score"]
        if done:
            break


@pytest.mark.parametrize(("kind", "count"), [("synthetic", 136), ("human", 16)])
def test_splits_divide_the_goals_and_demonstrations_win(catalog, kind, count):
    env = WebShopEnv("all", data_dir=catalog, goals=kind)
    splits = [
        WebShopEnv(s, data_dir=catalog, goals=kind).task_ids for s in ("train", "dev", "test")
    ]
    assert all(splits)
    assert sorted(task_id for ids in splits for task_id in ids) == list(env.task_ids)
    assert len(env.task_ids) == count
    assert {*map(env.task_type, env.task_ids)} == {
        "beauty", "electronics", "fashion", "garden", "grocery"
    }  # fmt: skip
    for task_id in env.task_ids:
        actions = env.demonstrate(task_id)
        task = env.reset(options={"task_id": task_id})[0]["task"]
        assert actions[0].removeprefix("search[").removesuffix("]") in task
        assert [env.step(action)[1] for action in actions][-1] == 1


def test_the_full_catalogue_has_the_official_ranges_and_is_preferred(tmp_path):
    write_catalog(tmp_path)
    nouns = {f"B0TEST{k:02}{b:02}": ["thing"] for k in range(8) for b in range(5)}
    wish = {"instruction": "a lamp", "instruction_attributes": ["lamp"], "instruction_options": []}
    lamp = product_record("B0TEST0000", "Lamp")
    write_files(tmp_path, [lamp], {}, {lamp["asin"]: [wish] * 1510}, nouns, full=True)
    for split, expected in (("test", (0, 500)), ("dev", (500, 1500)), ("train", (1500, 1510))):
        ids = WebShopEnv(split, data_dir=tmp_path, goals="human").task_ids
        assert sorted(map(int, ids)) == list(range(*expected))
    assert WebShopEnv("all", data_dir=tmp_path).task_ids == ()
    assert len(WebShopEnv("all", data_dir=tmp_path, catalog="small").task_ids) == 136


def test_the_price_seed_moves_caps_alone_and_the_callers_chance_is_untouched(catalog):
    def tasks(seed):
        env = WebShopEnv("all", data_dir=catalog, price_seed=seed)
        return [env.reset(options={"task_id": task_id})[0]["task"] for task_id in env.task_ids]

    state = random.getstate()
    first, second = tasks(11), tasks(12)
    assert random.getstate() == state
    assert first != second
    assert [t.partition(", and price")[0] for t in first] == [
        t.partition(", and price")[0] for t in second
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goals": "humans"}, "Did you mean 'human'"),
        ({"observation_mode": "html"}, "Choose from: text, text_rich"),
        ({"catalog": "big"}, "Choose from: full, small"),
        ({"catalog": "full"}, "lacks items_shuffle.json, items_ins_v2.json"),
        ({"price_seed": None}, "whole number"),
    ],
)
def test_a_wrong_argument_is_named(catalog, arguments, message):
    with pytest.raises(UsageError, match=message):
        WebShopEnv(data_dir=catalog, **arguments)


@pytest.mark.parametrize("task_id", ["136", "-1", "lamp", 3])
def test_an_unknown_task_is_refused(catalog, task_id):
    with pytest.raises(UsageError, match="'0' to '135'"):
        WebShopEnv(data_dir=catalog).demonstrate(task_id)
