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

from .policy_output import read_finished
from .ppo import train_policy

STEPS = 150_000
# Ranks hide the gap in the published tasks' relevance, so half of the tasks can be such ones.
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
        call_cost: The price of a call, where a cheapest set pays 1. By default it is 0.002 with
            `ranks`, and 0.02 without. At 0.01, most selectors that see ranks learn to skip the
            calls that find the minimum.
        env_args: Arguments of the env, over the defaults of the ``-Select-v0`` ids.
        ranks: If true, it sees only the order of relevance, so it acts alike on any retriever's
            scale. If false, it sees the values. By default true, unless a file at `out` sees them.
        tensorboard: A folder for the curve of rewards.
    """
    tasks_id = env_id.removeprefix("jc_envs:").replace("-Select-", "-")
    known = [name for name in envs() if name.replace("-v0", "-Select-v0") in envs()]
    if tasks_id not in known:
        raise unknown("JointCore env", env_id, known)
    path = Path(out).expanduser()
    if ranks is None:
        ranks = not path.exists() or read_finished(path, KIND).features == RANK_FEATURES
    arguments: dict[str, Any] = {**SELECTION_DEFAULTS, "call_cost": CALL_COST}
    if ranks:
        arguments |= BY_RANK
    if call_cost is not None:
        arguments["call_cost"] = call_cost
    arguments |= env_args or {}
    make_env = partial(make_selection_env, tasks_id, **arguments)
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
        settings={"env": tasks_id, **arguments},
        steps=steps,
        seed=seed,
        masked=True,
        show=show_progress,
        tensorboard=tensorboard,
        named={"ranks", *(env_args or ())},
        **PPO_SETTINGS,
    )
    return LearnedSelector(policy)
