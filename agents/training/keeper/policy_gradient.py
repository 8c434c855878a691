"""Learning a keeper from the outcomes of its own choices, with REINFORCE.

A stream has hundreds of records and few of them matter, so one return for all would drown the
signal. Each choice is instead credited with what its record earned at the end, less a rent for the
room that it took. The learner never hears of a gold record that it did not keep.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jc_envs.keeping.features import FEATURES, columns
from jc_envs.pruning.policy_file import Policy
from jc_envs.wrappers.keep_env import KeepEnv

from .network import SCORE_TO_PRIORITY, Floats, keeper_policy

STEPS = 1_000_000
LEARNING_RATE = 0.3
WEIGHT_DECAY = 0.001
UNFINISHED = 0.5
"""What a gold record earns when its question lacks another, as a part of its due."""
MEMORY = 0.98
"""The weight of the past in the running means of the rent and of the gradient's size."""


class Rollout(NamedTuple):
    """One stream as it was played. Each array has a row for each record.

    Attributes:
        noise: What was added to the policy's score.
        earned: The record's part of the final reward.
        room: The share of the capacity that it took at the end.
    """

    features: Floats
    noise: Floats
    earned: Floats
    room: Floats


def learn_keeper(env: KeepEnv, seed: int, steps: int, advance: Callable[[int], None]) -> Policy:
    """A linear policy with Gaussian exploration, updated after each stream."""
    chance = np.random.default_rng(seed)
    env.reset(seed=seed)
    weights = np.zeros(len(FEATURES), np.float32)
    learned = np.ones(len(FEATURES), np.float32)
    learned[columns("state of the store")] = 0
    rent = size = 0.0
    done = 0
    while done < steps:
        rollout = _play(env, weights, chance)
        rent = MEMORY * rent + (1 - MEMORY) * rollout.earned.sum()
        credit = rollout.earned - rent * rollout.room
        # Only the order of the priorities matters, so what the kept records share cancels out.
        centre = rollout.room @ rollout.features / max(rollout.room.sum(), 1e-9)
        gradient = (credit * rollout.noise) @ (rollout.features - centre) * learned
        squared = float(gradient @ gradient)
        size = max(MEMORY * size + (1 - MEMORY) * squared, squared / 10)
        rate = LEARNING_RATE * (1 - done / steps)
        weights += rate * (gradient / np.sqrt(size + 1e-12) - WEIGHT_DECAY * weights)
        done += len(rollout.noise)
        advance(len(rollout.noise))
    return keeper_policy([(weights[None], np.zeros(1))])


def _play(env: KeepEnv, weights: Floats, chance: np.random.Generator) -> Rollout:
    seen, _ = env.reset()
    records, store = env.stream.records, env.store
    noise = chance.standard_normal(len(records), np.float32)
    features = []
    for exploration in noise.tolist():
        features.append(seen)
        seen, *_ = env.step((float(weights @ seen) + exploration) * SCORE_TO_PRIORITY)
    earnings = env.stream.gold.earnings(store, UNFINISHED)
    earned = [earnings.get(record.id, 0.0) for record in records]
    room = [record.cost / store.capacity if record.id in store else 0.0 for record in records]
    return Rollout(
        np.array(features), noise, np.array(earned, np.float32), np.array(room, np.float32)
    )
