import subprocess
import sys
from contextlib import closing

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plug_in_envs import ScoreEnv

from jc_envs import Record, UsageError

SPEC = gym.envs.registration.EnvSpec("Score-v0", ScoreEnv, max_episode_steps=3)


@given(st.lists(st.floats(-2, 2).filter(lambda score: score != 1), min_size=1, max_size=20))
def test_rewards_add_up_to_the_clipped_score(scores):
    env = ScoreEnv()
    env.reset(seed=0)
    paid = 0
    for score in scores:
        _, reward, _, _, info = env.step(repr(score))
        paid += reward
        assert info["score"] == min(max(score, 0), 1) == pytest.approx(paid, abs=1e-9)


def test_a_score_held_at_reset_comes_with_each_episodes_first_step():
    env = ScoreEnv()
    for _ in range(2):
        assert env.reset()[1]["score"] == 0.25
        assert [env.step("wrong")[1] for _ in range(2)] == [0.25, 0]


def test_tasks_are_sorted_and_chosen_by_id_or_by_seed():
    env = ScoreEnv("dev")
    assert env.task_ids == ("dev-1", "dev-2", "dev-3")
    assert len(ScoreEnv("all").task_ids) == 9
    assert env.reset(options={"task_id": "dev-2"})[0]["task"] == "과제 dev-2"
    assert env.reset(seed=7) == env.reset(seed=7)
    assert {env.reset(seed=seed)[1]["task_id"] for seed in range(30)} == set(env.task_ids)


def test_a_wrong_string_is_flagged_and_the_limit_truncates():
    env = gym.make(SPEC)
    env.reset()
    results = [env.step(action) for action in ("wrong", env.action_space.sample(), "wrong")]
    assert [result[4]["valid_action"] for result in results] == [False, True, False]
    assert [result[2:4] for result in results] == [(False, False), (False, False), (False, True)]
    assert not results[-1][4]["success"]


def test_a_step_needs_a_task_under_way():
    env = ScoreEnv()
    with pytest.raises(gym.error.ResetNeeded):
        env.step("1")
    env.reset()
    assert env.step("1")[2]
    with pytest.raises(gym.error.ResetNeeded):
        env.step("1")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda env: ScoreEnv("tset"), "Did you mean 'test'"),
        (lambda env: env.reset(options={"task": "train-1"}), "Did you mean 'task_id'"),
        (lambda env: env.reset(options={"task_id": "test-1"}), "not in the 'train' split"),
        (lambda env: env.step(0), "An action is a string"),
        (lambda env: Record("a", "text", cost=-1), "cost -1"),
        (lambda env: Record("a", "text", relevance=float("nan")), "relevance nan"),
        (lambda env: Record("a", None), "Give a string"),
    ],
)
def test_mistakes_name_their_cause(mistake, message):
    env = ScoreEnv()
    env.reset()
    with pytest.raises(UsageError, match=message):
        mistake(env)


def test_render_shows_the_whole_state(capsys):
    env = ScoreEnv(render_mode="ansi")
    env.reset(seed=0)
    text = env.render()
    assert all(part in text for part in ("Task: 과제", "방 ", "[기억] 열쇠는", "0.1 | 0.5"))
    ScoreEnv(render_mode="human").reset(seed=0)
    assert capsys.readouterr().out == text + "\n"


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_sync_and_async_vector_envs_agree_on_any_text(context):
    texts = ("문을 연다 🚪" * 500, "\0 e\u0301\n")

    def play(mode, **vector_kwargs):
        with closing(gym.make_vec(SPEC, 2, mode, vector_kwargs)) as envs:
            results = [envs.reset(seed=1)[0]]
            for actions in (texts, ("짧다", "1"), ("0.5", "")):
                observations, rewards, terminated, truncated, info = envs.step(actions)
                arrays = rewards, terminated, truncated, info["score"], info["task_id"]
                results += [observations, [list(array) for array in arrays]]
        return results

    results = play("async", context=context)
    assert results == play("sync")
    assert results[1]["observation"] == texts
    assert results[1]["memory"][1] == (Record("기억", "열쇠는 서랍에 있다 🔑"),)


def test_importing_the_package_loads_no_library_beyond_gymnasiums():
    program = """
import sys, gymnasium
before = set(sys.modules)
import jc_envs
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(loaded) - {"gymnasium", "numpy"} == {"jc_envs"}
