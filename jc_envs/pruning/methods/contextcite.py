"""ContextCite (Cohen-Wang et al., NeurIPS 2024): a sparse linear fit to random ablations."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jc_envs.registry import Part
from jc_envs.usage import count_event

from ..probe import Probe
from . import ReadyPruner

MASKS = 64
ALPHA = 0.01
# A certain reply would have an infinite logit.
_HIGHEST_LOG_PROBABILITY = -1e-6


def draw_masks(records: int) -> NDArray[np.bool_]:
    """The authors' masks, one a row."""
    return np.array([np.random.RandomState(j).random_sample(records) >= 0.5 for j in range(MASKS)])


def fit_weights(masks: NDArray[np.bool_], targets: ArrayLike) -> tuple[NDArray[np.float64], float]:
    """Each record's weight, and the intercept, by Lasso on standardised masks."""
    from sklearn.linear_model import Lasso

    mean, deviation = masks.mean(axis=0), masks.std(axis=0)
    deviation[deviation == 0] = 1
    lasso = Lasso(alpha=ALPHA).fit((masks - mean) / deviation, targets)
    weights = lasso.coef_ / deviation
    return weights, float(lasso.intercept_ - weights @ mean)


def contextcite(probe: Probe, k: int) -> int:
    if not probe.records:
        return probe.full
    masks = draw_masks(len(probe.records))
    subsets = [probe.subset(np.flatnonzero(mask).tolist()) for mask in masks]
    if probe.hints.likelihood is None:
        count_event("contextcite_without_likelihood")
        targets = [float(sufficient) for sufficient in probe.test_each(subsets)]
    else:
        targets = [_logit(total) / max(tokens, 1) for total, tokens in probe.weigh_each(subsets)]
    probe.relevance = fit_weights(masks, targets)[0].tolist()
    kept = 0
    for position in probe.by_relevance:
        if probe.test(kept):
            break
        kept |= 1 << position
    return kept


def _logit(log_probability: float) -> float:
    clipped = min(log_probability, _HIGHEST_LOG_PROBABILITY)
    return clipped - math.log(-math.expm1(clipped))


PARTS = (
    Part(
        "contextcite",
        "weighs records by 64 random ablations, and keeps the shortest sufficient head",
        ReadyPruner(contextcite),
        caveat="ContextCite weighs records and picks no set. Two steps are ours: keeping the "
        "shortest head of its ranking that is sufficient, and, where the model gives no "
        "log-probabilities, fitting whether the decision stayed the same.",
    ),
)
