"""Saving a user's own Stable-Baselines3 policy in our format."""

from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from jc_envs import UsageError
from jc_envs.keeping import trained
from jc_envs.keeping.features import FEATURES as KEEPER_FEATURES
from jc_envs.pruning import learned_selector
from jc_envs.pruning.policy_file import Policy

from ..memories import MODES, learned_mode
from .ppo import env_attribute, layers_of, tasks_met_by


class _Kind(NamedTuple):
    """A kind of policy that can be saved. `prefix` stands before the file's name in ``-p``."""

    prefix: str
    name: str
    features: tuple[str, ...]
    actions: tuple[str, ...]


_KINDS = (
    _Kind("anti-persistence", learned_mode.KIND, learned_mode.FEATURES, MODES),
    _Kind("learned", learned_selector.KIND, learned_selector.FEATURES, learned_selector.ACTIONS),
    _Kind(
        "learned", learned_selector.KIND, learned_selector.RANK_FEATURES, learned_selector.ACTIONS
    ),
    _Kind("keep", trained.KIND, KEEPER_FEATURES, trained.ACTIONS),
)
_PROBES = 64


def save_policy(model: Any, path: str | Path) -> str:
    """Save a Stable-Baselines3 model without a pickle, and return its spec for `compare`.

    The saved policy takes the action of ``model.predict(..., deterministic=True)``. A selector
    chooses among the allowed actions only. The file lists the tasks that the model's env has
    played, so call this before you evaluate the model in that env.

    Args:
        model: PPO, MaskablePPO, A2C or DQN with an ``MlpPolicy`` of tanh or ReLU layers, trained on
            `ModeSelection` with the anti-persistence memory, on `RecordSelection`, or on a
            ``-Keep-v0`` env.
        path: The file to write, such as ``mine.zip``. It must not exist.
    """
    out = Path(path).expanduser()
    if out.exists() or not out.suffix:
        raise UsageError(f"{out} exists or has no ending. Give a new file, such as mine.zip.")
    modules = _modules(model)
    kind = _kind_of(model)
    uses_relu = any(type(module).__name__ == "ReLU" for module in modules)
    policy = Policy(
        kind.name,
        kind.features,
        kind.actions,
        layers_of(modules),
        training={"algorithm": type(model).__name__, "steps": int(model.num_timesteps)},
        activation="relu" if uses_relu else "tanh",
        met_tasks=tasks_met_by(model),
    )
    _check_same_actions(model, policy)
    policy.save(out)
    return f"{kind.prefix}:{path}"


def _kind_of(model: Any) -> _Kind:
    """Two kinds have the same spaces, so the env's names for its features decide between them."""
    outputs = 1 if _gives_a_priority(model) else getattr(model.action_space, "n", None)
    spaces = model.observation_space.shape, outputs
    names = {tuple(each) for each in env_attribute(model, "feature_names")}
    for kind in _KINDS:
        if spaces == ((len(kind.features),), len(kind.actions)) and names <= {kind.features}:
            return kind
    raise UsageError(
        f"The model sees {model.observation_space} and acts in {model.action_space}. Train it on "
        "ModeSelection, RecordSelection or a -Keep-v0 env, with no wrapper that changes those "
        "spaces."
    )


def _gives_a_priority(model: Any) -> bool:
    return bool(model.action_space == gym.spaces.Box(-1.0, 1.0, (1,)))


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
    pairs = zip(scores, chosen, strict=True)
    if _gives_a_priority(model):
        agrees = (np.allclose(score.clip(-1, 1), action, atol=1e-3) for score, action in pairs)
    else:
        agrees = (score[action] >= score.max() - 1e-4 for score, action in pairs)
    if not (fits and all(agrees)):
        raise UsageError(
            "The model's layers alone do not give its actions. Train it with the default features "
            "extractor, and check that its weights are finite."
        )
