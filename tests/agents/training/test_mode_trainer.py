"""Mode policies on the example env whose best modes are known, and their training."""

import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from jc_envs import UsageError
from jc_envs.agents.memories import MODES, load_memory
from jc_envs.agents.training.mode import train_mode_policy

known = SimpleNamespace(**runpy.run_path(Path(__file__).parents[3] / "benchmarks/known_modes.py"))


def train(out, actor=known.actor, **options):
    env, memory = known.KnownModes(), known.new_memory()
    return train_mode_policy(env, memory, actor, out, show_progress=False, **options)


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["bandit", "ppo", "dqn"])
def test_a_policy_nears_the_best_reward_and_beats_every_fixed_mode(policy):
    best_fixed = max(known.share_of_best(known.new_memory(mode)) for mode in MODES)
    assert known.after_training(policy, seed=0) >= 0.9 > best_fixed


def test_forgetting_speeds_recovery_from_a_change():
    forgetful = known.episodes_to_recover(0.99, seed=0, before=300, limit=400)
    assert forgetful < known.episodes_to_recover(1.0, seed=0, before=300, limit=400)


@pytest.mark.parametrize(("algorithm", "steps"), [("ppo", 0), ("ppo", 40), ("dqn", 40)])
def test_an_outcome_log_gives_a_head_start_and_the_policy_is_saved_with_a_memory(
    algorithm, steps, tmp_path
):
    logger = known.new_memory("random")
    list(known.play(logger, 300, seed=0))
    train(tmp_path / "mode.zip", algorithm=algorithm, steps=steps, logs=[logger.outcomes])
    known.new_memory(tmp_path / "mode.zip").save(tmp_path / "memory.json")
    (tmp_path / "mode.zip").unlink()
    assert known.share_of_best(load_memory(tmp_path / "memory.json")) >= 0.9


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_a_stopped_training_replays_no_episode_and_ends_the_same(algorithm, tmp_path):
    options = {"algorithm": algorithm, "steps": 60, "round_size": 10, "doubt": "your actor"}
    calls = []

    def stopping(*arguments):
        calls.append(1)
        if len(calls) == 46:
            raise KeyboardInterrupt
        return known.actor(*arguments)

    out = tmp_path / "stopped.zip"
    with pytest.raises(KeyboardInterrupt):
        train(out, stopping, **options)
    with pytest.raises(UsageError, match="seed was 0 and is now 1"):
        train(out, seed=1, **options)
    with pytest.raises(UsageError, match=r"your actor.*--resume"):
        train(out, lambda *_: "another actor", **options)
    train(out, stopping, resume=True, **options)
    train(tmp_path / "whole.zip", **options)
    assert len(calls) == 61
    assert out.read_bytes() == (tmp_path / "whole.zip").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["stopped.zip", "whole.zip"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "a2c"}, "Choose from: ppo, dqn"),
        ({"steps": 0}, "nothing to learn from"),
        ({"steps": 10**9}, "from 0 to 1,000,000"),
    ],
)
def test_bad_options_are_named(options, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        train(tmp_path / "mode.zip", **options)


@pytest.mark.slow
def test_the_curves_of_a_stopped_training_hold_each_episode_once(tmp_path):
    calls = itertools.count()

    def stopping(*arguments):
        if next(calls) == 12:
            raise KeyboardInterrupt
        return known.actor(*arguments)

    options = {"steps": 20, "tensorboard": tmp_path / "curves"}
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "mode.zip", stopping, **options)
    train(tmp_path / "mode.zip", **options)
    read = EventAccumulator(str(tmp_path / "curves")).Reload()
    assert [point.step for point in read.Scalars("train/reward")] == list(range(1, 21))
    assert sum(point.value for mode in MODES for point in read.Scalars(f"modes/{mode}")) == 20
