"""Training a keeper, and using its file."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest

from jc_envs import UsageError
from jc_envs.agents import save_policy
from jc_envs.agents.training.keeper import evaluate_keeper, train_keeper
from jc_envs.keeping import BoundedStore
from jc_envs.pruning.policy_file import load_policy
from jc_envs.task_digest import digest_of

EXAMPLE = Path(__file__).parents[3] / "examples" / "keep_in_my_agent.py"
RULES = ("fifo", "random", "longest", "novel", "first-person")


def notes(split):
    return gym.make("JointCore-Stream-v0", length=30, split=split)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("keeper") / "keeper.zip"
    train_keeper(notes("train"), path, show=False)
    return path


def test_both_methods_beat_every_fixed_rule_on_other_streams(trained, tmp_path):
    train_keeper(notes("train"), tmp_path / "rl.zip", method="rl", steps=40_000, show=False)
    test = notes("test")
    best = max(evaluate_keeper(test, rule) for rule in RULES)
    for path in (trained, tmp_path / "rl.zip"):
        assert best + 0.1 < evaluate_keeper(test, path) < evaluate_keeper(test, "oracle")


def test_the_file_lists_the_tasks_that_it_met(trained):
    met = load_policy(trained).met_tasks
    for split in ("train", "test"):
        env = notes(split)
        digests = {digest_of(env, id, q.text) for id, q in env.unwrapped.questions.items()}
        assert digests & met == (digests if split == "train" else set())


def test_a_file_is_never_replaced(trained):
    before = trained.read_bytes()
    train_keeper(notes("train"), trained)
    with pytest.raises(UsageError, match="capacity"):
        train_keeper(notes("train"), trained, capacity=0.5)
    assert trained.read_bytes() == before


def test_a_file_for_other_features_is_refused(trained, tmp_path):
    policy = load_policy(trained)
    replace(policy, features=("other", *policy.features[1:])).save(tmp_path / "other.zip")
    with pytest.raises(UsageError, match=r"other features.*jc-envs train keeper"):
        BoundedStore(100, tmp_path / "other.zip")


def test_the_example_runs_the_file_without_torch_or_scikit_learn(trained):
    blocked = "import sys, runpy; sys.modules.update(torch=None, sklearn=None, scipy=None); "
    script = f"{blocked} runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", script, trained], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert 0 < len(done.stdout.splitlines()) < 8


@pytest.mark.slow
def test_a_saved_sb3_model_keeps_what_it_kept_in_the_env(tmp_path):
    from stable_baselines3 import PPO

    env = gym.make("JointCore-Keep-v0", length=30, split="dev")
    model = PPO("MlpPolicy", env, n_steps=128, seed=0).learn(256)
    assert save_policy(model, tmp_path / "ppo.zip") == f"keep:{tmp_path / 'ppo.zip'}"
    assert load_policy(tmp_path / "ppo.zip").met_tasks == env.unwrapped.met_tasks
    for seed in range(3):
        seen, _ = env.reset(seed=seed)
        store = BoundedStore(env.unwrapped.store.capacity, tmp_path / "ppo.zip")
        for record in env.unwrapped.stream.records:
            seen, *_ = env.step(model.predict(seen, deterministic=True)[0])
            store.add(record)
        assert store.records == env.unwrapped.store.records
