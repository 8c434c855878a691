"""What both ways of training a keeper produce."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jc_envs.keeping.features import FEATURES
from jc_envs.keeping.trained import ACTIONS, KIND
from jc_envs.pruning.policy_file import Policy

Floats = NDArray[Any]
SCORE_TO_PRIORITY = 0.01
"""Only the order of priorities matters, so scores are shrunk until none reaches −1 or 1."""


def keeper_policy(layers: Sequence[tuple[Floats, Floats]]) -> Policy:
    """The keeper whose priority is the score that these ReLU layers give."""
    *hidden, (weight, bias) = layers
    scaled = [*hidden, (weight * SCORE_TO_PRIORITY, bias * SCORE_TO_PRIORITY)]
    arrays = tuple((w.astype(np.float32), b.astype(np.float32)) for w, b in scaled)
    return Policy(KIND, FEATURES, ACTIONS, arrays, {}, "relu")
