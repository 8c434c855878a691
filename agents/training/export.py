"""Saving a user's own Stable-Baselines3 policy in our format."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from jc_envs import UsageError
from jc_envs.pruning import learned_selector
from jc_envs.pruning.policy_file import Policy

from ..memories import MODES, learned_mode
from .ppo import layers_of

_KINDS = (
    ("anti-persistence", learned_mode.KIND, learned_mode.FEATURES, MODES),
    ("learned", learned_selector.KIND, learned_selector.FEATURES, learned_selector.ACTIONS),
)
_PROBES = 64


def save_policy(model: Any, path: str | Path) -> str:
    """Save a Stable-Baselines3 model without a pickle, and return its spec for `compare`.

    The saved policy takes the action of ``model.predict(..., deterministic=True)``. A selector
    chooses among the allowed actions only.

    Args:
        model: PPO, MaskablePPO, A2C or DQN with an ``MlpPolicy`` of tanh or ReLU layers, trained on
            `ModeSelection` with the anti-persistence memory, or on `RecordSelection`.
        path: The file to write, such as ``mine.zip``. It must not exist.
    """
    out = Path(path).expanduser()
    if out.exists() or not out.suffix:
        raise UsageError(f"{out} exists or has no ending. Give a new file, such as mine.zip.")
    modules = _modules(model)
    layers, spaces = (
        layers_of(modules),
        (model.observation_space.shape, getattr(model.action_space, "n", None)),
    )
    activation: Literal["tanh", "relu"] = (
        "relu" if any(type(m).__name__ == "ReLU" for m in modules) else "tanh"
    )
    for prefix, kind, features, actions in _KINDS:
        if spaces == ((len(features),), len(actions)):
            training = {"algorithm": type(model).__name__, "steps": int(model.num_timesteps)}
            policy = Policy(kind, features, actions, layers, training, activation)
            _check_same_actions(model, policy)
            policy.save(out)
            return f"{prefix}:{path}"
    raise UsageError(
        f"The model sees {model.observation_space} and acts in {model.action_space}. Train it on "
        "ModeSelection or RecordSelection, with no wrapper that changes those spaces."
    )


def _modules(model: Any) -> list[Any]:
    """The path from the observation to the actions' scores."""
    try:
        if hasattr(model.policy, "q_net"):
            modules = list(model.policy.q_net.q_net)
        else:
            modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    except (AttributeError, TypeError):
        modules = []
    kinds = {type(module).__name__ for module in modules} - {"Linear"}
    if (
        not modules
        or kinds not in (set(), {"Tanh"}, {"ReLU"})
        or hasattr(model.policy, "lstm_actor")
    ):
        raise UsageError(
            f"Cannot save this {type(model).__name__}. Give a PPO, MaskablePPO, A2C or DQN model "
            "with an MlpPolicy, whose activation_fn is Tanh or ReLU."
        )
    normalised = model.get_vec_normalize_env()
    if normalised and normalised.norm_obs:
        raise UsageError(
            "The model sees normalised observations, which a comparison does not give it. Train it "
            "with VecNormalize(norm_obs=False): the features already lie in [-1, 1]."
        )
    return modules


def _check_same_actions(model: Any, policy: Policy) -> None:
    """Whatever else the model does to an observation would be lost without a word."""
    seen = (
        np.random.default_rng(0).uniform(-1, 1, (_PROBES, len(policy.features))).astype(np.float32)
    )
    chosen, _ = model.predict(seen, deterministic=True)
    fits = policy.layers[0][0].shape[1] == len(policy.features)
    scores = (policy.scores(each) for each in seen)
    if not (fits and all(s[a] >= s.max() - 1e-4 for s, a in zip(scores, chosen, strict=True))):
        raise UsageError(
            "The model's layers alone do not give its actions. Train it with the default features "
            "extractor, and check that its weights are finite."
        )
