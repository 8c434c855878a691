"""Choices that ask the decider nothing."""

import random

from jc_envs import UsageError
from jc_envs.registry import Part

from ..probe import Probe
from . import ReadyPruner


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


PARTS = (
    Part("full", "keeps everything", ReadyPruner(full)),
    Part("empty", "keeps nothing", ReadyPruner(empty)),
    Part("random", "keeps k records at random", ReadyPruner(at_random)),
    Part("top-k", "keeps the k most relevant records", ReadyPruner(top_k)),
    Part(
        "oracle",
        "the ground truth: a cheapest sufficient set, or the gold",
        ReadyPruner(oracle),
        bound=True,
    ),
)
