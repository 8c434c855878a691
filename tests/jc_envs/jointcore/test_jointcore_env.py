import os
import subprocess
import sys
import warnings
from collections import Counter
from itertools import pairwise
from statistics import fmean

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jc_envs import UsageError
from jc_envs.agents.model_free.rule_actor import RuleActor
from jc_envs.jointcore import DOMAINS, FAMILIES
from jc_envs.registry import envs
from jc_envs.wrappers import JointCorePruning

OTHER_KINDS = ("Select", "Stream", "Keep", "Manage")
IDS = [
    name
    for name in envs()
    if name.startswith("JointCore") and name.split("-")[-2] not in OTHER_KINDS
]


def play(env, actor, **reset):
    observation, info = env.reset(**reset)
    seen, total, over = [(observation, info)], 0, False
    while not over:
        observation, reward, terminated, truncated, info = env.step(actor(observation))
        seen.append((observation, info))
        total, over = total + reward, terminated or truncated
    assert total == info["score"] == info["success"]
    return seen


@pytest.mark.parametrize("env_id", IDS)
def test_check_env_passes_bare_and_wrapped(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id).unwrapped)
        warnings.filterwarnings("ignore", ".*different from the unwrapped version")
        check_env(JointCorePruning(gym.make(env_id, horizon=0)))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("horizon", [0, 1, 4, 16])
def test_records_arrive_before_the_decision_and_the_closing_step(family, horizon):
    env = gym.make("JointCore-v0", family=family, horizon=horizon, n_records=32)
    seen = play(env, RuleActor(), seed=horizon)
    assert [info["decision"] for _, info in seen] == [False] * horizon + [True, False, False]
    memories = [set(observation["memory"]) for observation, _ in seen]
    assert all(earlier <= later for earlier, later in pairwise(memories))
    assert len(memories[horizon]) == 32
    assert (len(memories[0]) < 32) == (horizon > 1)
    assert seen[-1][1]["success"]
    assert seen[-1][1]["task_type"] == family


def test_delayed_support_is_recorded_at_the_first_step():
    env = gym.make("JointCore-Delayed-v0", horizon=16, fail_rate=0)
    for seed in range(20):
        observation, _ = env.reset(seed=seed)
        assert env.unwrapped.oracle.sufficient(observation["memory"])


def test_an_agent_that_ignores_memory_scores_at_chance():
    env, actor = gym.make("JointCore-v0"), RuleActor()

    def success(agent):
        return fmean(play(env, agent, seed=seed)[-1][1]["success"] for seed in range(1000))

    def assumes_it_holds(observation):
        if "HOLD" in observation["actions"]:
            return "HOLD" if "Choose HOLD if" in observation["task"] else "EXECUTE"
        return actor(observation)

    assert success(actor) == 1
    assert success(lambda seen: actor({**seen, "memory": ()})) == pytest.approx(0.5, abs=0.05)
    assert success(lambda seen: seen["actions"][0]) == pytest.approx(0.5, abs=0.05)
    assert success(assumes_it_holds) == pytest.approx(0.5, abs=0.05)
    env = gym.make("JointCore-v0", fail_rate=0)
    assert success(assumes_it_holds) == 1


def test_the_demonstration_wins_and_any_other_ending_loses():
    env = gym.make("JointCore-v0", split="dev", horizon=2)
    for task_id in env.unwrapped.task_ids[::250]:
        *waiting, decision, closing = env.unwrapped.demonstrate(task_id)
        for ending in [(a, b) for a in ("EXECUTE", "HOLD") for b in ("COMMIT", "HALT")]:
            actions = iter([*waiting, *ending])
            seen = play(env, lambda _, actions=actions: next(actions), options={"task_id": task_id})
            assert seen[-1][1]["success"] == (ending == (decision, closing))


def test_a_wrong_string_changes_nothing_and_cannot_go_on_for_ever():
    env = gym.make("JointCore-OR-v0")
    before, _ = env.reset(seed=0)
    after, reward, terminated, truncated, info = env.step("실행")
    assert (reward, terminated, truncated, info["valid_action"]) == (0, False, False, False)
    assert (after["memory"], after["actions"]) == (before["memory"], before["actions"])
    assert env.step(" continue\n")[4]["valid_action"]
    assert len(play(env, lambda _: "", seed=0)) == 1 + 10


def test_splits_are_disjoint_and_an_id_fixes_its_task():
    envs = {split: gym.make("JointCore-v0", split=split) for split in ("train", "dev", "test")}
    everything, one_family = (gym.make(f"JointCore{n}-v0", split="all") for n in ("", "-XOR"))
    ids = [task_id for env in envs.values() for task_id in env.unwrapped.task_ids]
    assert tuple(sorted(ids)) == everything.unwrapped.task_ids
    firsts = set()
    for split, env in envs.items():
        options = {"task_id": f"xor-{split}-0007"}
        observation, _ = env.reset(seed=1, options=options)
        assert observation == everything.reset(seed=2, options=options)[0]
        assert observation == one_family.reset(options=options)[0]
        firsts.add(observation["memory"])
    assert len(firsts) == 3


def test_a_seed_gives_the_same_task_in_another_process():
    code = (
        "import gymnasium as g; print(g.make('jc_envs:JointCore-v0', separation=1).reset(seed=5))"
    )
    there = subprocess.check_output(
        [sys.executable, "-c", code], text=True, env={**os.environ, "PYTHONHASHSEED": "99"}
    )
    assert there.strip() == str(gym.make("JointCore-v0", separation=1).reset(seed=5))


def test_async_and_sync_vector_envs_agree_also_when_pruned():
    results = []
    for mode in ("sync", "async"):
        envs = gym.make_vec("JointCore-v0", 2, mode, wrappers=[JointCorePruning])
        envs.reset(seed=3)
        observations, *_, infos = envs.step(("CONTINUE", "CONTINUE"))
        results.append((observations, list(infos["selection"])))
        envs.close()
    assert results[0] == results[1]


def test_tasks_draw_from_every_domain_and_size():
    env = gym.make("JointCore-AND-v0", n_records=np.array([8, 9]), fail_rate=0)
    shapes, openings = set(), Counter()
    for seed in range(120):
        observation, _ = env.reset(seed=seed)
        shapes.add((len(observation["memory"]), len(env.unwrapped.oracle.cheapest)))
        openings[observation["task"][:12]] += 1
    assert shapes == {(8, 2), (8, 4), (9, 2), (9, 4)}
    assert len(openings) == len(DOMAINS) == 6
    assert "meeting" in gym.make("JointCore-v0", domain="calendar").reset(seed=0)[0]["task"]


def test_render_shows_the_task_and_every_record():
    env = gym.make("JointCore-v0", render_mode="ansi")
    observation, _ = env.reset(seed=0)
    for text in (observation["task"], *(record.text for record in observation["memory"])):
        assert text in env.render()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": "treshold"}, "Did you mean 'threshold'"),
        ({"domain": "order"}, "Did you mean 'orders'"),
        ({"n_records": 4}, "n_records is 4.*proxy"),
        ({"n_records": 10**9}, "1,000,000"),
        ({"n_records": "16"}, "n_records"),
        ({"n_records": []}, "n_records"),
        ({"support_size": 1}, "multi_min family takes 2"),
        ({"support_size": 9}, "support_size is 9"),
        ({"horizon": -1}, "horizon"),
        ({"fail_rate": 2}, "fail_rate"),
        ({"separation": float("nan")}, "separation"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        gym.make("JointCore-v0", **arguments)
