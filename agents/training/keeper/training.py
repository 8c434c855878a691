"""From a question env to a keeper's file, and how well a keeper does."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from jc_envs import UsageError
from jc_envs._util.progress import progress
from jc_envs.errors import unknown
from jc_envs.keeping.gold import all_kept
from jc_envs.keeping.trained import KIND
from jc_envs.pruning.policy_file import Policy
from jc_envs.wrappers.keep_env import KeepEnv
from jc_envs.wrappers.keeping import KeeperStage
from jc_envs.wrappers.stream_source import StreamSource

from ..policy_output import PolicyOutput
from .policy_gradient import STEPS, learn_keeper
from .supervised import fit_keeper

METHODS = ("supervised", "rl")


def train_keeper(
    env: gym.Env[Any, Any],
    out: str | Path,
    *,
    capacity: float | None = None,
    method: str = METHODS[0],
    steps: int | None = None,
    seed: int = 0,
    show: bool = True,
) -> Policy:
    """Train a keeper on a question env's split, and save it for ``keep:FILE``.

    If `out` already holds the result of the same training, that is returned.

    Args:
        env: A question env with gold evidence, such as ``gym.make("LoCoMo-v0", split="train")``.
        out: The file to write.
        capacity: A share of each stream's tokens, or a number of tokens. By default the env's
            usual one.
        method: ``"supervised"`` fits the gold, and ``"rl"`` learns from rewards alone.
        steps: The records that ``"rl"`` decides on, by default a million.
        show: Whether to show progress.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if steps is not None and (method != "rl" or steps < 1):
        raise UsageError(f"steps is {steps!r}. It is for the method rl, and must be 1 or more.")
    path = Path(out).expanduser()
    if not path.suffix:
        raise UsageError(f"{path} has no ending. Give a file such as keeper.zip.")
    source = StreamSource(env, capacity, 0.0, {})
    settings = {
        "env": type(source.env).__name__,
        "data": dict(source.env.data_identity()),
        "split": source.env.split,
        "questions": len(source.env.task_ids),
        "capacity": source.capacity,
        "method": method,
        "steps": (steps or STEPS) if method == "rl" else None,
        "seed": seed,
    }
    if path.exists():
        return PolicyOutput(path, KIND, settings).finished_policy()
    flat = KeepEnv(env, capacity)
    if method == "rl":
        with progress("Training", steps or STEPS, show=show) as advance:
            policy = learn_keeper(flat, seed, steps or STEPS, advance)
    else:
        policy = fit_keeper(flat, seed)
    policy = replace(policy, training=settings, met_tasks=frozenset(flat.met_tasks))
    policy.save(path)
    return policy


def evaluate_keeper(env: gym.Env[Any, Any], keeper: Any, capacity: float | None = None) -> float:
    """The share of a question env's questions whose gold records the keeper all keeps.

    It is ``evidence_kept`` of `compare`, with no reader.
    """
    source = StreamSource(env, capacity, 0.0, {})
    stage = KeeperStage(keeper, source.capacity)
    kept = []
    for number, stream in enumerate(source.streams.values()):
        ids = {record.id for record in stage.sift(stream, number).survivors}
        kept += [all_kept(evidence, ids) for evidence in stream.gold.questions]
    return sum(kept) / len(kept)
