"""The speed of the flat keeping envs, against CartPole's in the same run."""

import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from jc_envs.data import status

from .measure import Figure

STEPS = 20_000


def seconds_a_step(env: gym.Env[Any, Any]) -> float:
    """CPU time with random actions. Resets are included."""
    env.reset(seed=0)
    started = time.process_time()
    for _ in range(STEPS):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()
    return (time.process_time() - started) / STEPS


def run() -> Iterator[Figure]:
    names = ["JointCore", *(name for name in ("LoCoMo", "LongMemEval") if status(name)[0].ready)]
    envs = {"CartPole-v1": gym.make("CartPole-v1")}
    envs |= {f"{name}-Keep-v0": gym.make(f"{name}-Keep-v0", split="dev") for name in names}
    envs["long"] = gym.make("JointCore-Keep-v0", split="dev", length=1000)
    # The envs take turns, so that a busy moment does not fall on one alone.
    rounds = [{id: seconds_a_step(env) for id, env in envs.items()} for _ in range(3)]
    best = {id: min(times[id] for times in rounds) for id in envs}
    long = best.pop("long")
    for id, seconds in best.items():
        yield Figure(id, 1 / seconds, "steps a second")
        yield Figure("  against CartPole-v1", best["CartPole-v1"] / seconds, "times as fast")
    yield Figure("ten times the stream", 10 * long / best["JointCore-Keep-v0"], "times as long")
