"""Reset and step beside the alfworld package: the same games and commands, through `gym.make`."""

import random
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping

import gymnasium as gym

from jc_envs.alfworld import TASK_TYPES, ALFWorldEnv

from .measure import Figure, reference, seconds

RANDOM_STEPS = 30
Plays = Mapping[str, list[str]]


def choose_plays(folder: str) -> Plays:
    """For a test game of each type: the solution but for its last step, and then random play."""
    env, chance, plays = ALFWorldEnv("test", folder), random.Random(0), {}
    for task_type in TASK_TYPES:
        task_id = chance.choice([i for i in env.task_ids if env.task_type(i) == task_type])
        plays[task_id] = commands = list(env.demonstrate(task_id) or ())[:-1]
        observation, _ = env.reset(options={"task_id": task_id})
        for command in commands:
            observation, *_ = env.step(command)
        for _ in range(RANDOM_STEPS):
            commands.append(chance.choice(observation["actions"]))
            observation, _, won, *_ = env.step(commands[-1])
            if won:
                break
    return plays


def time_plays(folder: str, backend: str, plays: Plays, repeats: int) -> tuple[float, float]:
    """Mean CPU seconds of a reset and of a step."""
    resetting = stepping = 0.0
    with gym.make("ALFWorld-v0", split="test", data_dir=folder, backend=backend) as env:
        env.reset(seed=0)  # Imports and first-use checks are not part of either figure.
        env.step("look")
        for task_id, commands in [*plays.items()] * repeats:
            started = time.process_time()
            env.reset(options={"task_id": task_id})
            ready = time.process_time()
            for command in commands:
                env.step(command)
            resetting += ready - started
            stepping += time.process_time() - ready
    return resetting / len(plays) / repeats, stepping / sum(map(len, plays.values())) / repeats


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(reference() / "alfworld" / "games_put.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        plays = choose_plays(folder)
        reset, step = time_plays(folder, "python", plays, repeats=50)
        yield Figure("ALFWorld reset", reset * 1e3, "ms")
        yield Figure("ALFWorld step", step * 1e6, "µs")
        making = seconds(lambda: gym.make("ALFWorld-v0", split="test", data_dir=folder), 5)
        yield Figure("ALFWorld gym.make", making * 1e3, "ms")
        their_reset, their_step = time_plays(folder, "reference", plays, repeats=1)
    yield Figure("alfworld package reset", their_reset, "s")
    yield Figure("alfworld package step", their_step * 1e3, "ms")
    yield Figure("ALFWorld reset, faster than the package", their_reset / reset, "times")
    yield Figure("ALFWorld step, faster than the package", their_step / step, "times")
