"""Choices that ask the decider nothing."""

import random

from jc_envs import UsageError

from ..probe import Probe
from . import Pruner, Search


def full(probe: Probe, k: int) -> int:
    return probe.full


def empty(probe: Probe, k: int) -> int:
    return 0


def at_random(probe: Probe, k: int) -> int:
    chance = random.Random(int(probe.hints.seed))
    return probe.subset(sorted(probe.positions, key=lambda _: chance.random())[:k])


def top_k(probe: Probe, k: int) -> int:
    return probe.subset(probe.by_relevance[:k])


def oracle(probe: Probe, k: int) -> int:
    if probe.hints.cheapest is None:
        raise UsageError(
            "The oracle method needs the ground truth, which only JointCore and evidence envs "
            "have. Choose another method, or pass cheapest=env.unwrapped.oracle_records()."
        )
    return probe.find(probe.hints.cheapest, "cheapest")


PRUNERS = (
    Pruner("full", "keeps everything", Search(full)),
    Pruner("empty", "keeps nothing", Search(empty)),
    Pruner("random", "keeps k records at random", Search(at_random)),
    Pruner("top-k", "keeps the k most relevant records", Search(top_k)),
    Pruner("oracle", "the ground truth: a cheapest sufficient set, or the gold", Search(oracle)),
)
