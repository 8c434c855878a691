"""Training a pruning method with MaskablePPO."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs.errors import unknown
from jc_envs.pruning.learned_selector import ACTIONS, FEATURES, KIND, RANK_FEATURES, LearnedSelector
from jc_envs.registry import envs
from jc_envs.wrappers.record_selection import CALL_COST, SELECTION_DEFAULTS, make_selection_env

from .ppo import stored_settings, train_policy

STEPS = 150_000
# From the published tasks' scores, a selector learns the generator's gap in them and little else.
BY_RANK = {"ranks": True, "separation": (None, None, None, None, 0, 1, 2, 3), "call_cost": 0.002}
PPO_SETTINGS: Mapping[str, Any] = {
    "n_envs": 32,
    "n_steps": 64,
    "rollouts_per_stage": 4,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": 2e-3,
    "gamma": 1.0,
    "gae_lambda": 0.9,
    "ent_coef": 0.02,
}


def train_selector(
    env_id: str = "JointCore-v0",
    out: str | os.PathLike[str] = "selector.zip",
    *,
    steps: int = STEPS,
    seed: int = 0,
    call_cost: float | None = None,
    env_args: Mapping[str, Any] | None = None,
    show_progress: bool = True,
    ranks: bool | None = None,
    tensorboard: str | Path | None = None,
) -> LearnedSelector:
    """Train a selector on `RecordSelection`, save it, and return it as a method for `prune`.

    The same call goes on after a stop. A file at `out` is never overwritten: if it was trained with
    the same settings it is returned, and otherwise the call is refused.

    Args:
        env_id: A JointCore id.
        out: Where to save it. ``learned:OUT`` then names the method.
        steps: Env steps of training.
        call_cost: λ, the price of a call, where a cheapest set pays 1. By default 0.02, or with
            `ranks` 0.002: at 0.01, most seeds learn to skip the calls that find the minimum.
        env_args: Arguments of the env, over the defaults of the ``-Select-v0`` ids.
        ranks: If true, it sees only the order of relevance, so it acts alike on any retriever's
            scale, and half of its tasks are noisy. If false, it reads the scores of the published
            tasks. By default true, unless the work at `out` was begun otherwise.
        tensorboard: A folder for the curve of rewards.
    """
    task_id = env_id.removeprefix("jc_envs:").replace("-Select-", "-")
    known = [name for name in envs() if name.startswith("JointCore") and "-Select-" not in name]
    if task_id not in known:
        raise unknown("JointCore env", env_id, known)
    path = Path(out).expanduser()
    if ranks is None:
        ranks = bool((stored_settings(path, KIND) or BY_RANK).get("ranks"))
    arguments: dict[str, Any] = {**SELECTION_DEFAULTS, "call_cost": CALL_COST}
    arguments |= BY_RANK if ranks else {}
    arguments |= {} if call_cost is None else {"call_cost": call_cost}
    arguments |= env_args or {}
    make_env = partial(make_selection_env, task_id, **arguments)
    try:
        make_env().close()
    except TypeError as error:
        cause = str(error).partition(" was raised from")[0]
        raise UsageError(
            f"{cause}. The env's arguments are in JointCoreEnv's docstring."
        ) from error
    policy = train_policy(
        make_env,
        path,
        kind=KIND,
        features=RANK_FEATURES if arguments.get("ranks") else FEATURES,
        actions=ACTIONS,
        settings={"env": task_id, **arguments},
        steps=steps,
        seed=seed,
        masked=True,
        show=show_progress,
        tensorboard=tensorboard,
        **PPO_SETTINGS,
    )
    return LearnedSelector(policy)
