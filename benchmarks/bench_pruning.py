"""The JointCore envs, the searches, and training a selector."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import gymnasium as gym

from jc_envs import Record
from jc_envs.agents.model_free.rule_actor import RuleActor
from jc_envs.experiments.studies.jointcore.exact import read_cases, run_exact
from jc_envs.pruning import prune

from .measure import Figure, reference, seconds

EPISODES = 3000
RECORDS = 100_000


def _episodes_a_second(reads_rule: bool) -> float:
    env, actor = gym.make("JointCore-v0", n_records=16, horizon=1), RuleActor()

    def play() -> None:
        env.reset(seed=0)
        for _ in range(EPISODES):
            (observation, _), over = env.reset(), False
            while not over:
                action = actor(observation) if reads_rule else observation["actions"][0]
                observation, _, over, _, _ = env.step(action)

    return EPISODES / seconds(play, repeats=3)


def _needle_search(method: str) -> Iterator[Figure]:
    """Four needed records at random places, with relevance that says nothing."""
    chance = random.Random(0)
    records = [Record(str(i), "", chance.randint(1, 12), chance.random()) for i in range(RECORDS)]
    needed = {record.id for record in chance.sample(records, 4)}
    deciding = 0.0

    def decide(kept: Sequence[Record]) -> bool:
        nonlocal deciding
        started = time.perf_counter()
        enough = needed <= {record.id for record in kept}
        deciding += time.perf_counter() - started
        return enough

    started = time.perf_counter()
    found = prune(records, decide, method, max_queries=10_000)
    own_time = time.perf_counter() - started - deciding
    if {record.id for record in found.kept} != needed:
        raise SystemExit(f"{method} did not find the needed records.")
    yield Figure(f"{method}, 4 of {RECORDS:,} records, time outside the decider", own_time, "s")
    yield Figure(f"{method}, 4 of {RECORDS:,} records", found.calls, "calls")


def _command_seconds(*arguments: str) -> float:
    command = [str(Path(sys.executable).with_name("jc-envs")), *arguments]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def _selector() -> Iterator[Figure]:
    cases = read_cases(reference() / "jointcore" / "paper_conditions.jsonl.xz")
    with tempfile.TemporaryDirectory() as folder:
        out = f"{folder}/selector.zip"
        yield Figure("train selector", _command_seconds("train", "selector", "--out", out), "s")
        [found] = run_exact(cases, [f"learned:{out}"]).overall.values()
    yield Figure("that selector on the published conditions", 100 * found.minimum, "% minimum")
    yield Figure("that selector on the published conditions", found.calls, "calls")


def run() -> Iterator[Figure]:
    yield Figure("JointCore-v0, n = 16, horizon 1", _episodes_a_second(False), "episodes/s")
    yield Figure("the same, played by RuleActor", _episodes_a_second(True), "episodes/s")
    for method in ("jointcore", "gallop"):
        yield from _needle_search(method)
    yield Figure("reproduce exact", _command_seconds("reproduce", "exact"), "s")
    yield from _selector()
