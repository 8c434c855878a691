import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from jc_envs import Task, UsageError
from jc_envs.agents import load_memory, make_memory
from jc_envs.agents.training.export import save_policy
from jc_envs.experiments import compare
from jc_envs.pruning.policy_file import load_policy
from jc_envs.wrappers import ModeSelection

pytestmark = pytest.mark.slow


def modes():
    return ModeSelection(
        gym.make("HiddenRule-v0"), make_memory("anti-persistence"), lambda *_: "HOLD"
    )


@pytest.mark.parametrize("algorithm", [A2C, DQN])
def test_a_mode_policy_chooses_as_its_model_does_also_in_a_saved_memory(algorithm, tmp_path):
    model = algorithm("MlpPolicy", modes(), seed=0).learn(10)
    memory = make_memory(save_policy(model, tmp_path / "mine.zip"))
    memory.save(tmp_path / "memory.json")
    tasks = [Task(f"case {number} of {number**2} for {number**3}") for number in range(200)]
    chosen, _ = model.predict(
        np.array([memory.mode_features(t) for t in tasks]), deterministic=True
    )
    for own in (memory, load_memory(tmp_path / "memory.json")):
        assert [own.modes.index(own.choose_mode(task)) for task in tasks] == chosen.tolist()


def test_a_selector_can_be_compared_and_is_never_overwritten(tmp_path):
    env = gym.make("JointCore-Select-v0")
    model = MaskablePPO("MlpPolicy", env, n_steps=64, seed=0).learn(64)
    spec = save_policy(model, tmp_path / "mine.zip")
    [row] = compare("JointCore-v0", spec, eval_tasks=5, seeds=1, progress=False)
    assert (spec, row["episodes"], row["errors"]) == (f"learned:{tmp_path / 'mine.zip'}", 5, 0)
    with pytest.raises(UsageError, match="exists"):
        save_policy(model, tmp_path / "mine.zip")


def test_a_selector_that_saw_ranks_is_saved_as_one_with_the_tasks_that_it_met(tmp_path):
    env = gym.make("JointCore-Select-v0", ranks=True)
    model = MaskablePPO("MlpPolicy", env, n_steps=64, seed=0).learn(64)
    save_policy(model, tmp_path / "mine.zip")
    policy = load_policy(tmp_path / "mine.zip")
    assert policy.features == env.unwrapped.feature_names
    assert policy.met_tasks == env.unwrapped.met_tasks != set()


class Mirrored(FlattenExtractor):
    def forward(self, observations):
        return -observations


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PPO("MlpPolicy", "CartPole-v1"), "ModeSelection, RecordSelection or a -Keep-v0"),
        (lambda: PPO("MlpPolicy", modes(), policy_kwargs={"activation_fn": torch.nn.ELU}), "Tanh"),
        (lambda: RecurrentPPO("MlpLstmPolicy", modes()), "MlpPolicy"),
        (lambda: PPO("MlpPolicy", VecNormalize(DummyVecEnv([modes]))), "norm_obs=False"),
        (
            lambda: PPO("MlpPolicy", modes(), policy_kwargs={"features_extractor_class": Mirrored}),
            "features extractor",
        ),
        (lambda: "ppo.zip", "Cannot save this str"),
    ],
)
def test_a_model_that_would_act_otherwise_is_refused(make, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        save_policy(make(), tmp_path / "mine.zip")
    assert not list(tmp_path.iterdir())
