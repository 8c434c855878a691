"""Training a policy with PPO, so that a stopped run goes on where it was.

Training runs in stages. Each starts from the weights, the optimiser's state and a seed of its own,
and nothing else, so a run that was stopped ends with the same policy as one that was not.
"""

import json
import math
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import gymnasium as gym
import numpy as np
import safetensors

from jc_envs import UsageError
from jc_envs._util.files import replacing
from jc_envs._util.progress import progress
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import require
from jc_envs.pruning.policy_file import Policy, load_policy

CHECKPOINT_FORMAT = 1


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
    **ppo: Any,
) -> Policy:
    """Train a policy and save it at `out`, or return the one there if it was trained just so.

    Unfinished work is kept in the folder ``OUT.training``. The learning rate falls linearly.

    Args:
        make_env: Makes a flat env, whose chance comes from its reset seed.
        settings: All else that alters the result, as JSON values. It is stored with the policy, and
            a run with other settings is refused.
        steps: Env steps, rounded up to whole rollouts.
        masked: Whether to use MaskablePPO, and the env's ``action_masks``.
        ppo: PPO's own arguments. The network must keep its tanh activations.
    """
    for name, value, least in (("steps", steps, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise UsageError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    training = json.loads(json.dumps({**settings, "steps": steps, "seed": seed}))
    if out.exists():
        return finished_policy(out, kind, training)
    baselines = require("sb3_contrib" if masked else "stable_baselines3", "rl")
    envs = require("stable_baselines3.common.env_util", "rl").make_vec_env(make_env, n_envs)
    try:
        with workplace(out) as checkpoint, one_thread():
            algorithm = baselines.MaskablePPO if masked else baselines.PPO
            model = algorithm("MlpPolicy", envs, seed=short_seed(seed), device="cpu", **ppo)
            rollouts = math.ceil(steps / (model.n_steps * n_envs))
            done = _restore(model, checkpoint, training) if checkpoint.exists() else 0
            _learn(
                model, range(done, rollouts, rollouts_per_stage), checkpoint, training, kind, show
            )
            policy = Policy(kind, tuple(features), tuple(actions), _layers(model), training)
            policy.save(out)
    finally:
        envs.close()
    return policy


def _learn(
    model: Any, stages: range, checkpoint: Path, training: Mapping[str, Any], kind: str, show: bool
) -> None:
    size, first_rate = model.n_steps * model.n_envs, model.learning_rate
    with progress(f"Training the {kind} policy", stages.stop * size, show=show) as advance:
        advance(stages.start * size, timed=False)
        note = ""

        def on_step(*_: Any) -> bool:
            advance(model.n_envs, note)
            return True

        for start in stages:
            end = min(start + stages.step, stages.stop)
            rate = first_rate * (1 - start / stages.stop)
            model.lr_schedule = lambda _, rate=rate: rate
            model.set_random_seed(short_seed(training["seed"], start))
            model.learn((end - start) * size, callback=on_step, log_interval=None)
            _store(model, checkpoint, training, end)
            if model.ep_info_buffer:
                note = f"reward {np.mean([each['r'] for each in model.ep_info_buffer]):.3f}"


def short_seed(*parts: int) -> int:
    return stable_seed("training", *parts) % 2**31


def finished_policy(out: Path, kind: str, training: Mapping[str, Any]) -> Policy:
    try:
        policy = load_policy(out, kind)
    except UsageError as error:
        raise UsageError(
            f"{out} exists, and is no {kind} policy that can be read. Choose another --out."
        ) from error
    refuse_changes(policy.training, training, f"{out} holds a policy that was trained")
    return policy


def refuse_changes(before: Mapping[str, Any], now: Mapping[str, Any], what: str) -> None:
    changes = [
        f"{key} = {before.get(key)!r} (now {now.get(key)!r})"
        for key in sorted({*before, *now})
        if before.get(key) != now.get(key)
    ]
    if changes:
        raise UsageError(f"{what} with {', '.join(changes)}. Choose another --out, or delete it.")


@contextmanager
def workplace(out: Path) -> Iterator[Path]:
    """Lock the folder of unfinished work, yield the checkpoint's path, and clear up on success."""
    folder = out.with_name(f"{out.name}.training")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(
            f"Another process is training {out}. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield folder / "checkpoint.safetensors"
    shutil.rmtree(folder)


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


def _store(model: Any, checkpoint: Path, training: Mapping[str, Any], rollouts: int) -> None:
    tensors = {f"policy/{name}": value for name, value in model.policy.state_dict().items()}
    for index, state in model.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    header = {"format": CHECKPOINT_FORMAT, "training": training, "rollouts": rollouts}
    data = require("safetensors.torch", "rl").save(tensors, {"jc-envs": json.dumps(header)})
    with replacing(checkpoint) as scratch:
        scratch.write_bytes(data)


def _restore(model: Any, checkpoint: Path, training: Mapping[str, Any]) -> int:
    """Load the checkpoint into the model, and return the rollouts that it has behind it."""
    optimizer = model.policy.optimizer
    parts: dict[str, dict[str, Any]] = {}
    try:
        with safetensors.safe_open(checkpoint, "pt") as stored:
            header = json.loads(stored.metadata()["jc-envs"])
            if header["format"] > CHECKPOINT_FORMAT:
                raise UsageError(f"{checkpoint} is from a newer jc-envs. Upgrade to go on with it.")
            for key in stored.keys():  # noqa: SIM118
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = stored.get_tensor(key).clone()
        refuse_changes(header["training"], training, f"{checkpoint.parent} holds a run begun")
        model.policy.load_state_dict(parts.pop("policy"))
    except (safetensors.SafetensorError, KeyError, RuntimeError, TypeError) as error:
        raise UsageError(
            f"Cannot go on from {checkpoint} ({error}). Delete it to start again."
        ) from error
    state = {int(index): tensors for index, tensors in parts.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    return int(header["rollouts"])


def _layers(model: Any) -> tuple[tuple[Any, Any], ...]:
    modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    linear = [module for module in modules if hasattr(module, "weight")]
    return tuple((each.weight.detach().numpy(), each.bias.detach().numpy()) for each in linear)
