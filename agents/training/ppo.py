"""Training a policy with PPO, so that a stopped run goes on where it was.

Training runs in stages. Each starts from the weights, the optimiser's state and a seed of its own,
and nothing else, so a run that was stopped ends with the same policy as one that was not.
"""

import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import safetensors.numpy

from jc_envs import UsageError
from jc_envs._util.curves import curves
from jc_envs._util.progress import progress
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import require
from jc_envs.journal import Journal
from jc_envs.pruning.policy_file import Policy

from .policy_output import PolicyOutput


def train_policy(
    make_env: Callable[[], gym.Env[Any, Any]],
    out: Path,
    *,
    kind: str,
    features: Sequence[str],
    actions: Sequence[str],
    settings: Mapping[str, Any],
    steps: int,
    seed: int,
    n_envs: int = 1,
    rollouts_per_stage: int = 1,
    masked: bool = False,
    show: bool = True,
    tensorboard: str | Path | None = None,
    doubt: str | None = None,
    resume: bool = False,
    named: Collection[str] | None = None,
    **ppo: Any,
) -> Policy:
    """Train a policy and save it at `out`, or return the one there if it was trained just so.

    Unfinished work is kept in the folder ``OUT.training``. The learning rate falls linearly.

    Args:
        make_env: Makes a flat env, whose chance comes from its reset seed. If the env collects the
            digests of its tasks in a set called ``met_tasks``, they are stored with the policy.
        settings: All else that alters the result, as JSON values. It is stored with the policy, and
            a run with other settings is refused.
        steps: Env steps, rounded up to whole rollouts.
        masked: Whether to use MaskablePPO, and the env's ``action_masks``.
        tensorboard: A folder for the curve of the reward.
        doubt: As in `PolicyOutput`, like `resume` and `named`.
        ppo: PPO's own arguments. The network must keep its tanh activations.
    """
    for name, value, least in (("steps", steps, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise UsageError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    training = json.loads(json.dumps({**settings, "steps": steps, "seed": seed}))
    output = PolicyOutput(out, kind, training, doubt, resume, named)
    if out.exists():
        return output.finished_policy()
    if masked:
        algorithm = require("sb3_contrib", "rl").MaskablePPO
    else:
        algorithm = require("stable_baselines3", "rl").PPO
    envs = require("stable_baselines3.common.env_util", "rl").make_vec_env(make_env, n_envs)
    with closing(envs), output.journal() as journal, one_thread():
        model = algorithm("MlpPolicy", envs, seed=short_seed(seed), device="cpu", **ppo)
        rollouts = math.ceil(steps / (model.n_steps * n_envs))
        stages = range(_restore(model, journal), rollouts, rollouts_per_stage)
        _learn(model, stages, journal, seed, f"Training the {kind} policy", show, tensorboard)
        layers = layers_of([*model.policy.mlp_extractor.policy_net, model.policy.action_net])
        met = frozenset(journal.get("met tasks", ())) or None
        policy = Policy(kind, tuple(features), tuple(actions), layers, training, met_tasks=met)
        policy.save(out)
    return policy


def _learn(
    model: Any,
    stages: range,
    journal: Journal,
    seed: int,
    title: str,
    show: bool,
    tensorboard: str | Path | None,
) -> None:
    """Train stage by stage, and store the model after each. `stages` counts rollouts."""
    rollout_steps, first_rate = model.n_steps * model.n_envs, model.learning_rate
    with (
        progress(title, stages.stop * rollout_steps, show=show) as advance,
        curves(tensorboard, stages.start * rollout_steps + 1) as plot,
    ):
        advance(stages.start * rollout_steps, timed=False)
        note = ""

        def on_step(*_: Any) -> bool:
            advance(model.n_envs, note)
            return True

        for start in stages:
            end = min(start + stages.step, stages.stop)
            rate = first_rate * (1 - start / stages.stop)
            model.lr_schedule = lambda _, rate=rate: rate
            model.set_random_seed(short_seed(seed, start))
            model.learn((end - start) * rollout_steps, callback=on_step, log_interval=None)
            _store(model, journal, end)
            if model.ep_info_buffer:
                reward, length = np.mean([(e["r"], e["l"]) for e in model.ep_info_buffer], axis=0)
                plot(end * rollout_steps, {"train/reward": reward, "train/episode_steps": length})
                note = f"reward {reward:.3f}"


def _store(model: Any, journal: Journal, rollouts: int) -> None:
    tensors = {f"policy/{name}": value for name, value in model.policy.state_dict().items()}
    for index, state in model.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    met = {*journal.get("met tasks", ()), *(tasks_met_by(model) or ())}
    with journal.transaction():
        journal["weights"] = safetensors.numpy.save({k: v.numpy() for k, v in tensors.items()})
        journal["rollouts"] = rollouts
        journal["met tasks"] = list(met)


def _restore(model: Any, journal: Journal) -> int:
    """Load the last stored stage into the model, and return the number of rollouts behind it."""
    if "weights" not in journal:
        return 0
    torch = require("torch", "rl")
    parts: dict[str, dict[str, Any]] = {}
    for key, array in safetensors.numpy.load(journal["weights"]).items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = torch.tensor(array)
    model.policy.load_state_dict(parts.pop("policy"))
    optimizer = model.policy.optimizer
    state = {int(index): tensors for index, tensors in parts.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    return int(journal["rollouts"])


def env_attribute(model: Any, name: str) -> list[Any]:
    """The attribute in each of a Stable-Baselines3 model's envs. Empty if there is none."""
    envs = model.get_env()
    return list(envs.get_attr(name)) if envs is not None and envs.has_attr(name) else []


def tasks_met_by(model: Any) -> frozenset[str] | None:
    """The digests of the tasks that the model's envs have played, or None if they do not say."""
    return frozenset[str]().union(*env_attribute(model, "met_tasks")) or None


def short_seed(*parts: int) -> int:
    """A seed that Stable-Baselines3 takes."""
    return stable_seed("training", *parts) % 2**31


@contextmanager
def one_thread() -> Iterator[None]:
    """So small a network is fastest on one thread, and the result then ignores the core count."""
    torch = require("torch", "rl")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def layers_of(modules: Sequence[Any]) -> tuple[tuple[Any, Any], ...]:
    """The weight and bias of each linear module."""
    linear = [module for module in modules if hasattr(module, "weight")]
    return tuple((m.weight.detach().cpu().numpy(), m.bias.detach().cpu().numpy()) for m in linear)
