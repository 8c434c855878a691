"""A trained policy: a small network in a .zip of safetensors and JSON, run with NumPy alone."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from jc_envs import UsageError
from jc_envs._util.files import replacing
from jc_envs.migrate import migrate
from jc_envs.migrate.policies import FORMAT

MAX_BYTES = 64 * 2**20
_DESCRIPTION, _WEIGHTS = "policy.json", "weights.safetensors"

Array = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Policy:
    """Linear layers and activations, from named features to a score for each action.

    Attributes:
        kind: As named by ``jc-envs train``: ``selector``, ``scorer``, ``mode`` or ``keeper``.
        layers: Each layer's weight, of shape (outputs, inputs), and bias.
        training: The settings that it was trained with.
        met_tasks: The digests of the tasks that it was trained on, so that a comparison can tell
            whether it has met the held-out ones. None if they are not known.
    """

    kind: str
    features: tuple[str, ...]
    actions: tuple[str, ...]
    layers: tuple[tuple[Array, Array], ...]
    training: Mapping[str, Any]
    activation: Literal["tanh", "relu"] = "tanh"
    met_tasks: frozenset[str] | None = None

    def scores(self, observation: Array) -> Array:
        values = observation
        for depth, (weight, bias) in enumerate(self.layers):
            if depth:
                values = np.tanh(values) if self.activation == "tanh" else np.maximum(values, 0)
            values = weight @ values + bias
        return values

    def choose(self, observation: Array, allowed: NDArray[np.bool_] | None = None) -> int:
        """The index of the best action, among the allowed ones."""
        scores = self.scores(observation)
        return int(np.argmax(scores if allowed is None else np.where(allowed, scores, -np.inf)))

    def save(self, path: Path) -> None:
        """Write it atomically. Equal policies give equal bytes."""
        description = {
            "format": FORMAT,
            "kind": self.kind,
            "features": self.features,
            "actions": self.actions,
            "activation": self.activation,
            "training": self.training,
            "met_tasks": None if self.met_tasks is None else sorted(self.met_tasks),
        }
        tensors = {
            f"{depth}.{name}": np.ascontiguousarray(tensor)
            for depth, layer in enumerate(self.layers)
            for name, tensor in zip(("weight", "bias"), layer, strict=True)
        }
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description, indent=2))
            archive.writestr(zipfile.ZipInfo(_WEIGHTS), safetensors.numpy.save(tensors))


def load_policy(
    path: Path,
    kind: str | None = None,
    features: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
) -> Policy:
    """Read a policy. It must have the `kind`, `features` and `actions` that are given."""
    mend = f"Make one with: jc-envs train {kind or 'KIND'} ENV --out FILE.zip"
    if not path.is_file():
        raise UsageError(f"There is no policy file {str(path)!r}. {mend}")
    try:
        policy = _read(path)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(
            f"{path} is not a jc-envs policy, or is damaged ({error}). "
            f"Stable-Baselines3's own files hold pickles, and are not read. {mend}"
        ) from error
    if kind not in (None, policy.kind):
        raise UsageError(f"{path} is a {policy.kind!r} policy, not a {kind!r} one. {mend}")
    for what, wanted in (("features", features), ("actions", actions)):
        if wanted is not None and tuple(wanted) != getattr(policy, what):
            raise UsageError(f"{path} was trained with other {what} than are used here. {mend}")
    return policy


def _read(path: Path) -> Policy:
    with zipfile.ZipFile(path) as archive:
        if any(archive.getinfo(name).file_size > MAX_BYTES for name in archive.namelist()):
            raise ValueError(f"it holds a file of over {MAX_BYTES:,} bytes")
        description = migrate("policies", json.loads(archive.read(_DESCRIPTION)), path)
        tensors = safetensors.numpy.load(archive.read(_WEIGHTS))
    met_tasks = description["met_tasks"]
    policy = Policy(
        description["kind"],
        tuple(description["features"]),
        tuple(description["actions"]),
        tuple((tensors[f"{i}.weight"], tensors[f"{i}.bias"]) for i in range(len(tensors) // 2)),
        dict(description["training"]),
        description["activation"],
        None if met_tasks is None else frozenset(met_tasks),
    )
    if policy.activation not in ("tanh", "relu"):
        raise ValueError(f"its activation is {policy.activation!r:.40}")
    scores = policy.scores(np.ones(len(policy.features), np.float32))
    if scores.shape != (len(policy.actions),) or not np.isfinite(scores).all():
        raise ValueError("its weights do not give a number for each action")
    return policy
