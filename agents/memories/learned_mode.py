"""A trained mode policy, and the features that it sees: the task's words and the outcome log."""

import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from jc_envs import Task
from jc_envs._util.seeding import stable_seed
from jc_envs.pruning.policy_file import Array, Policy, load_policy

from ..retrieval import words
from .modes import Evidence, OutcomeLog, explores
from .settings import MODES, Mode

KIND = "mode"
WORD_BUCKETS = 256
FEATURES = (
    *(f"word bucket {bucket}" for bucket in range(WORD_BUCKETS)),
    *(f"advantage of {mode} on {tasks} tasks" for tasks in ("similar", "all") for mode in MODES),
)


def _advantages(evidence: Evidence) -> Any:
    """Each mode's mean reward less the mean of all, drawn to 0 where there is little support."""
    mean = evidence.rewards.sum() / max(evidence.support.sum(), 1e-12)
    return ((evidence.rewards - mean * evidence.support) / (evidence.support + 2)).clip(-1, 1)


def mode_features(task: str, log: OutcomeLog) -> Array:
    bag = np.zeros(WORD_BUCKETS)
    bag[[stable_seed(word) % WORD_BUCKETS for word in words(task)]] = 1
    bag /= np.sqrt(max(bag.sum(), 1))
    evidence = log.evidence_near(task), log.evidence_overall()
    return np.concatenate([bag, *map(_advantages, evidence)], dtype=np.float32)


@dataclass(frozen=True)
class LearnedMode:
    """In training rounds it explores as the bandit does, so that its log covers every mode."""

    policy: Policy

    def __call__(self, task: Task, log: OutcomeLog, chance: random.Random) -> Mode:
        if explores(task, log, chance):
            return chance.choice(MODES)
        return MODES[self.policy.choose(mode_features(task.text, log))]

    @classmethod
    def from_file(cls, path: str) -> Self:
        return cls(load_policy(Path(path).expanduser(), KIND, FEATURES, MODES))

    @classmethod
    def from_weights(cls, weights: list[Any]) -> Self:
        pairs = (entry for entry in weights if entry != "relu")
        layers = tuple((np.array(w, np.float32), np.array(b, np.float32)) for w, b in pairs)
        policy = Policy(KIND, FEATURES, MODES, layers, {})
        return cls(replace(policy, activation="relu") if "relu" in weights else policy)

    def weights(self) -> list[Any]:
        """As JSON values, so that a saved memory needs no second file."""
        layers = [[weight.tolist(), bias.tolist()] for weight, bias in self.policy.layers]
        return [*layers, "relu"] if self.policy.activation == "relu" else layers
