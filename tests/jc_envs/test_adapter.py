import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from plug_in_envs import DoorsEnv

from jc_envs import TextEnvAdapter, UsageError, check_contract

ROOT = Path(__file__).parents[2]
MODULE = """
import gymnasium as gym
from doors import DoorsEnv
from jc_envs import TextEnvAdapter

arguments = {"env": DoorsEnv, "solve": lambda plain: [plain.right]}
gym.register("Doors-v0", TextEnvAdapter, max_episode_steps=5, kwargs=arguments)
"""


def finish(env, *, win, wrong_actions=0):
    observation, _ = env.reset(seed=0)
    for _ in range(wrong_actions):
        env.step("dance")
    right = env.plain_env.unwrapped.right
    return env.step(next(a for a in observation["actions"] if (a == right) == win))


def test_an_adapted_env_keeps_the_contract():
    check_contract(TextEnvAdapter, env=DoorsEnv, solve=lambda plain: [plain.right])


def test_a_task_is_a_reset_seed_whatever_the_adapters_own_seed():
    splits = [set(TextEnvAdapter(DoorsEnv, split).task_ids) for split in ("train", "dev", "test")]
    assert [*map(len, splits), len(set.union(*splits))] == [1000, 200, 200, 1400]
    env = TextEnvAdapter(DoorsEnv, "test", seeds={"train": [0], "test": range(5, 15)})
    for seed in range(5, 15):
        observation, _ = env.reset(seed=99, options={"task_id": f"seed-{seed}"})
        assert observation["task"] == observation["observation"] == DoorsEnv().reset(seed=seed)[0]


def test_the_plain_env_is_an_instance_a_class_or_an_id(monkeypatch):
    monkeypatch.setitem(
        gym.registry, "Doors-v0", gym.envs.registration.EnvSpec("Doors-v0", DoorsEnv)
    )
    doors = {"doors": ["문"]}
    for plain, arguments in ((DoorsEnv(**doors), {}), (DoorsEnv, doors), ("Doors-v0", doors)):
        with TextEnvAdapter(plain, **arguments) as env:
            assert env.reset()[0]["actions"] == ("open 문",)
        assert env.plain_env.unwrapped.closed


@pytest.mark.parametrize("win", [True, False])
@pytest.mark.parametrize(
    "arguments", [{}, {"win": 10, "step_cost": 0.1, "success": lambda step: step.reward > 0}]
)
def test_an_ending_is_a_success_only_if_it_is_a_win(arguments, win):
    env = TextEnvAdapter(DoorsEnv, **arguments)
    _, reward, terminated, _, info = finish(env, win=win, wrong_actions=1)
    assert (terminated, info["success"], info["score"], reward) == (True, win, win, win)


@pytest.mark.parametrize("key", ["success", "is_success"])
def test_the_plain_envs_own_flag_outranks_its_reward(key):
    assert not finish(TextEnvAdapter(DoorsEnv, extra={key: False}), win=True)[4]["success"]


def test_a_score_counts_only_where_it_is_named():
    assert finish(TextEnvAdapter(DoorsEnv, extra={"score": 40}), win=False)[4]["score"] == 0
    env = TextEnvAdapter(DoorsEnv, extra={"score": 40}, score=lambda s: s.info["score"] / 100)
    assert finish(env, win=False)[1] == 0.4


def test_the_task_and_the_actions_come_from_any_key():
    extra = {"goal": "Get out.", "moves": {"b", "c", "a"}}
    observation, _ = TextEnvAdapter(DoorsEnv, extra=extra, task="goal", actions="moves").reset()
    assert (observation["task"], observation["actions"]) == ("Get out.", ("a", "b", "c"))


def test_the_plain_envs_truncation_stays_a_truncation():
    env = TextEnvAdapter(DoorsEnv, patience=2)
    for _ in range(2):
        env.reset()
        first, second = env.step("dance"), env.step("dance")
        assert (first[2:4], second[2:4]) == ((False, False), (False, True))
        assert not second[4]["valid_action"]


@pytest.mark.parametrize(
    ("plain", "arguments", "message"),
    [
        (DoorsEnv, {"win": 10}, "does not say whether it was won"),
        (DoorsEnv, {"step_cost": 0.1}, "does not say whether it was won"),
        (DoorsEnv, {"success": "won"}, "success='won' is not in the plain env's info"),
        (DoorsEnv, {"actions": "moves"}, "actions='moves' is not in the plain env's info"),
        (DoorsEnv, {"extra": {"actions": "open red"}}, "Give a list of strings"),
        (DoorsEnv, {"score": "steps"}, "The score is 2"),
        (DoorsEnv, {"seeds": {"train": range(9), "test": [8]}}, "Seed 8 is in train and again"),
        (DoorsEnv, {"seeds": {"val": [1]}}, "Unknown split 'val'"),
        (DoorsEnv, {"seeds": {"train": [-1]}}, "Give integers"),
        (DoorsEnv, {"seeds": {"train": 100}}, "Give each split's seeds"),
        (DoorsEnv(), {"sucess": "won"}, "cannot take sucess"),
        ("CartPole-v1", {}, "observation is of type ndarray"),
        (None, {}, "Give a gymnasium.Env"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(plain, arguments, message):
    with pytest.raises(UsageError, match=message):
        finish(TextEnvAdapter(plain, **arguments), win=True, wrong_actions=1)


def compare(cli, tmp_path, env_id, *more):
    cli("compare", env_id, "-p", "none", "-p", "trajectory", "--rounds", 1, "--out", "run", *more)
    return json.loads((tmp_path / "run" / "summary.json").read_text())["policies"]


def test_compare_runs_an_adapted_env_from_the_users_module(cli, tmp_path):
    shutil.copy(ROOT / "tests" / "support" / "plug_in_envs.py", tmp_path / "doors.py")
    (tmp_path / "my_module.py").write_text(MODULE)
    policies = compare(cli, tmp_path, "my_module:Doors-v0", "--eval-tasks", 10, "--seeds", 1)
    assert policies["trajectory"]["episodes"] == 10
    assert policies["trajectory"]["success"] > 0


def test_memory_helps_in_the_example_env(cli, tmp_path):
    source = shutil.copy(ROOT / "examples" / "my_env.py", tmp_path)
    assert len(Path(source).read_text().splitlines()) < 40
    policies = compare(cli, tmp_path, "my_env:MyEnv-v0")
    assert policies["trajectory"]["success"] > policies["none"]["success"] + 0.3
