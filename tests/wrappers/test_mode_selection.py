import warnings

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from memory_samples import episode

from jc_envs import UsageError
from jc_envs.agents import CaseBasedActor, make_memory
from jc_envs.agents.memories import MODES
from jc_envs.wrappers import ModeSelection


def selection(round_size=None, name="anti-persistence"):
    return ModeSelection(gym.make("HiddenRule-v0"), make_memory(name), CaseBasedActor(), round_size)


def played(env, count):
    results = []
    for number in range(count):
        env.reset(seed=number)
        results.append(env.step(number % 4))
    return results


def test_it_passes_the_env_checker_and_only_reads_by_default():
    writer = selection(10)
    played(writer, 20)
    before = writer.memory.outcomes, list(writer.memory.provenance())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_env(ModeSelection(gym.make("HiddenRule-v0"), writer.memory, CaseBasedActor()))
    assert [w.message for w in caught if "unwrapped" not in str(w.message)] == []
    assert (writer.memory.outcomes, list(writer.memory.provenance())) == before


def test_a_step_is_an_episode_that_pays_for_the_calls_really_made():
    env = selection(12)
    results = played(env, 30)
    for number, (_, reward, terminated, truncated, info) in enumerate(results):
        assert (terminated, truncated, info["mode"]) == (True, False, MODES[number % 4])
        assert info["synthesis_calls"] == (number >= 12 and info["mode"] != "none")
        assert reward == info["success"] - 0.05 * info["synthesis_calls"]
    assert [entry.reward for entry in env.memory.outcomes] == [result[1] for result in results]
    rounds = [origin.round for origin in env.memory.provenance() if origin.kind == "trajectory"]
    assert rounds == [1] * 12 + [2] * 12


def test_features_come_from_the_task_and_the_outcome_log_alone():
    env = selection()
    before, _ = env.reset(seed=1)
    task = env.unwrapped.task
    env.memory.learn([episode("stored", task)])
    assert (env.reset(seed=1)[0] == before).all()
    env.memory.log_outcomes(
        [episode("won", task, mode="none"), episode("lost", task, False, mode="strategic")]
    )
    after, _ = env.reset(seed=1)
    assert (after[:-8] == before[:-8]).all()
    assert after[-8:] == pytest.approx([1 / 6, 0, -1 / 6, 0] * 2, abs=1e-3)


def test_misuse_is_named():
    with pytest.raises(UsageError, match="TrajectoryMemory has no modes"):
        selection(name="trajectory")
    env = selection()
    env.reset(seed=0)
    with pytest.raises(UsageError, match="Give an index into"):
        env.step("imitation")
    env.step(0)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
