"""Training a policy with PPO, so that a stopped run goes on where it was.

Training runs in stages. Each starts from the weights, the optimiser's state and a seed of its own,
and nothing else, so a run that was stopped ends with the same policy as one that was not.
"""

import json
import math
import shutil
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import safetensors.numpy

from jc_envs import UsageError
from jc_envs._util.curves import curves
from jc_envs._util.files import replacing
from jc_envs._util.progress import progress
from jc_envs._util.resuming import check_format, claim, reading, refuse_changes, sealed, unsealed
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import require
from jc_envs.pruning.policy_file import Policy, load_policy

CHECKPOINT_FORMAT = 1
_CHECKPOINT = "checkpoint.safetensors"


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
        tensorboard: A folder for the curve of the reward.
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
        with workplace(out) as folder, one_thread():
            checkpoint = folder / _CHECKPOINT
            algorithm = baselines.MaskablePPO if masked else baselines.PPO
            model = algorithm("MlpPolicy", envs, seed=short_seed(seed), device="cpu", **ppo)
            rollouts = math.ceil(steps / (model.n_steps * n_envs))
            done = _restore(model, checkpoint, training) if checkpoint.exists() else 0
            stages = range(done, rollouts, rollouts_per_stage)
            _learn(model, stages, checkpoint, training, kind, show, tensorboard)
            policy = Policy(
                kind,
                tuple(features),
                tuple(actions),
                layers_of([*model.policy.mlp_extractor.policy_net, model.policy.action_net]),
                training,
            )
            policy.save(out)
    finally:
        envs.close()
    return policy


def _learn(
    model: Any,
    stages: range,
    checkpoint: Path,
    training: Mapping[str, Any],
    kind: str,
    show: bool,
    tensorboard: str | Path | None,
) -> None:
    size, first_rate = model.n_steps * model.n_envs, model.learning_rate
    with (
        progress(f"Training the {kind} policy", stages.stop * size, show=show) as advance,
        curves(tensorboard, stages.start * size + 1) as plot,
    ):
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
                reward, length = np.mean([(e["r"], e["l"]) for e in model.ep_info_buffer], axis=0)
                plot(end * size, {"train/reward": reward, "train/episode_steps": length})
                note = f"reward {reward:.3f}"


def short_seed(*parts: int) -> int:
    return stable_seed("training", *parts) % 2**31


def stored_settings(out: Path, kind: str) -> Mapping[str, Any] | None:
    """Those of the policy at `out`, or of its unfinished training. None if neither can be read."""
    with suppress(UsageError):
        if out.exists():
            return load_policy(out, kind).training
        if (checkpoint := _folder(out) / _CHECKPOINT).exists():
            return dict(_read(checkpoint)[0]["training"])
    return None


def finished_policy(
    out: Path, kind: str, training: Mapping[str, Any], named: Collection[str] | None = None
) -> Policy:
    """The policy at `out`, if it was trained so. `named` is as for `refuse_changes`."""
    try:
        policy = load_policy(out, kind)
    except UsageError as error:
        raise UsageError(
            f"{out} exists, and is no {kind} policy that can be read. Choose another --out."
        ) from error
    # The first release also took a fingerprint of our own envs' code.
    ours = {"env_source": None} if training.get("env_source") is None else {}
    refuse_changes({**policy.training, **ours}, training, out, "a policy", named)
    return policy


@contextmanager
def workplace(out: Path) -> Iterator[Path]:
    """Lock and yield the folder of unfinished work, and clear it up on success."""
    with claim(folder := _folder(out)):
        yield folder
    shutil.rmtree(folder)


def _folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.training")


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
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    header = {"format": CHECKPOINT_FORMAT, "training": training, "rollouts": rollouts}
    metadata = {"jc-envs": json.dumps(sealed(header | {"weights": _checksum(arrays)}))}
    with replacing(checkpoint) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, metadata))


def _read(checkpoint: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    with reading(checkpoint, safetensors.SafetensorError):
        with safetensors.safe_open(checkpoint, "np") as stored:
            header = unsealed(stored.metadata()["jc-envs"])
        check_format(checkpoint, header["format"], CHECKPOINT_FORMAT)
        arrays = safetensors.numpy.load_file(checkpoint)
        if header.get("weights") not in (None, _checksum(arrays)):
            raise ValueError("its weights do not match their checksum")
    return header, arrays


def _checksum(arrays: Mapping[str, Any]) -> int:
    return zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))


def _restore(model: Any, checkpoint: Path, training: Mapping[str, Any]) -> int:
    """Load the checkpoint into the model, and return the rollouts that it has behind it."""
    header, arrays = _read(checkpoint)
    optimizer = model.policy.optimizer
    parts: dict[str, dict[str, Any]] = {}
    with reading(checkpoint, RuntimeError):
        refuse_changes(header["training"], training, checkpoint.parent)
        for key, array in arrays.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = require("torch", "rl").tensor(array)
        model.policy.load_state_dict(parts.pop("policy"))
        state = {int(index): tensors for index, tensors in parts.items()}
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        return int(header["rollouts"])


def layers_of(modules: Sequence[Any]) -> tuple[tuple[Any, Any], ...]:
    """The weight and bias of each linear module."""
    linear = [module for module in modules if hasattr(module, "weight")]
    return tuple((m.weight.detach().cpu().numpy(), m.bias.detach().cpu().numpy()) for m in linear)
