"""Fitting a keeper to the gold: its priority is a record's odds of being needed, per token."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from jc_envs import UsageError
from jc_envs.keeping.features import FEATURES, GROUPS, LONGEST, columns
from jc_envs.pruning.policy_file import Policy
from jc_envs.wrappers.keep_env import KeepEnv

from .network import Floats, keeper_policy

NETWORKS, HIDDEN_UNITS, UPDATES = 4, 32, 4000
BATCH = 200
# Under an L2 penalty, a larger input is held back less.
INPUT_SCALE, WORD_SCALE = 2.5, 3.0
ALWAYS_ACTIVE = 100.0
"""With this bias, a ReLU unit passes a linear score on unchanged."""


class Examples(NamedTuple):
    """One row for each record that arrived. `worth` is 0 unless a question needed it."""

    features: Any
    worth: Floats


def fit_keeper(env: KeepEnv, seed: int, without: Sequence[str] = ()) -> Policy:
    """Fit twice, so that the links to the store are learned on stores that a good keeper left.

    Args:
        without: Groups of features to leave out.
    """
    # These differ with the keeper that plays, and say nothing about a record's worth.
    without = [*without, "state of the store"]
    first = fit(collect(env, None), seed, [*without, "links to the store"], networks=0)
    return fit(collect(env, first), seed, without)


def collect(env: KeepEnv, policy: Policy | None) -> Examples:
    """Play every stream once, with a policy or else by keeping the newest."""
    blocks, worth = [], []
    for task_id in env.task_ids:
        seen, _ = env.reset(options={"task_id": task_id})
        rows = []
        for record in env.stream.records:
            rows.append(seen)
            worth.append(env.stream.gold.worth(record.id, env.store))
            seen, *_ = env.step(policy.scores(seen) if policy else 0.0)
        blocks.append(scipy.sparse.csr_array(np.array(rows)))
    return Examples(scipy.sparse.vstack(blocks, format="csr"), np.array(worth))


def fit(examples: Examples, seed: int, without: Sequence[str], networks: int = NETWORKS) -> Policy:
    """The mean of a logistic model, which also sees the words, and of small networks."""
    needed = examples.worth > 0
    if needed.all() or not needed.any():
        raise UsageError(
            "The training questions need every record or none, so there is nothing to learn. "
            "Give them some documents that are gold, and some that are not."
        )
    groups = [group for group in GROUPS if group not in without]
    linear = _logistic(examples, groups)
    share = 0.5 if networks else 1.0
    # Odds per token: the feature `length` is the logarithm of the tokens, scaled.
    linear *= share
    linear[FEATURES.index("length")] -= math.log(LONGEST)
    weights, biases, outputs = [linear[None]], [np.array([ALWAYS_ACTIVE])], [np.ones(1)]
    offset = -ALWAYS_ACTIVE
    places = columns(*(group for group in groups if group != "words"))
    inputs = examples.features[:, places].toarray() * INPUT_SCALE
    for number in range(networks):
        network = _network(inputs, needed, seed * NETWORKS + number)
        weight = np.zeros((HIDDEN_UNITS, len(FEATURES)))
        weight[:, places] = network.coefs_[0].T * INPUT_SCALE
        weights.append(weight)
        biases.append(network.intercepts_[0])
        outputs.append(network.coefs_[1][:, 0] * (1 - share) / networks)
    hidden = np.vstack(weights), np.concatenate(biases)
    return keeper_policy([hidden, (np.concatenate(outputs)[None], np.array([offset]))])


def _logistic(examples: Examples, groups: Sequence[str]) -> Floats:
    """A weight for each feature. A constant would change no order, so the intercept is dropped."""
    from sklearn.linear_model import LogisticRegression

    scale = np.zeros(len(FEATURES))
    for group in groups:
        scale[columns(group)] = WORD_SCALE if group == "words" else INPUT_SCALE
    needed = examples.worth > 0
    importance = np.where(needed, examples.worth / examples.worth[needed].mean(), 1)
    model = LogisticRegression(C=0.2, max_iter=1000)
    model.fit(examples.features @ scipy.sparse.diags_array(scale), needed, importance)
    weights: Floats = model.coef_[0] * scale
    return weights


def _network(inputs: Floats, needed: Floats, seed: int) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    batch = min(BATCH, len(inputs))
    epochs = min(math.ceil(UPDATES * batch / len(inputs)), 30)
    network = MLPClassifier(
        (HIDDEN_UNITS,),
        alpha=0.03,
        batch_size=batch,
        learning_rate_init=0.003,
        max_iter=epochs,
        random_state=seed % 2**32,
    )
    with warnings.catch_warnings():  # It is stopped early on purpose, or it would learn by heart.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return network.fit(inputs, needed)
