"""Intervals and paired tests for a table of seeds by tasks.

A seed builds one memory, so its episodes are not independent, and every seed meets the same tasks.
Seeds and tasks are therefore crossed random effects. A missing episode is NaN.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, which is None for a single task."""

    mean: float
    interval: Interval | None


@dataclass(frozen=True)
class Difference(Estimate):
    """A mean paired difference, with the two-sided p-value against zero."""

    p: float


def estimate_mean(table: ArrayLike) -> Estimate:
    """The mean of a seeds-by-tasks table, with a t interval."""
    values = _observed(table)
    mean = float(np.nanmean(values))
    if values.shape[1] < 2:
        return Estimate(mean, None)
    variance, freedom = _variance_of_mean(values)
    margin = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return Estimate(mean, (mean - margin, mean + margin))


def estimate_rate(table: ArrayLike) -> Estimate:
    """The mean of a table of zeros and ones, with Wilson's interval at the effective size.

    Unlike a t interval it stays within [0, 1], and has a width when every episode succeeds.
    """
    values = _observed(table)
    rate = float(np.nanmean(values))
    tasks = values.shape[1]
    if tasks < 2:
        return Estimate(rate, None)
    variance, freedom = _variance_of_mean(values)
    episodes = int(np.isfinite(values).sum())
    size = min(rate * (1 - rate) / variance, episodes) if variance else tasks
    spread = float(stdtrit(freedom, 0.975)) ** 2 / size
    centre = (rate + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return Estimate(rate, (max(centre - margin, 0.0), min(centre + margin, 1.0)))


def paired_test(first: ArrayLike, second: ArrayLike) -> Difference:
    """Test ``first - second``, two tables of the same seeds and tasks."""
    values = _observed(np.subtract(first, second, dtype=float))
    estimate = estimate_mean(values)
    if estimate.interval is None:
        return Difference(estimate.mean, None, 1.0)
    variance, freedom = _variance_of_mean(values)
    p = 2 * float(stdtr(freedom, -abs(estimate.mean) / math.sqrt(variance))) if variance else 0.0
    # A t test overstates a few like differences. No exact sign test could give less than this.
    differing_tasks = int(np.count_nonzero(np.nanmean(values, axis=0)))
    return Difference(estimate.mean, estimate.interval, min(max(p, 2 * 0.5**differing_tasks), 1.0))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    corrected = [0.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min((len(p_values) - rank) * p_values[index], 1.0))
        corrected[index] = highest
    return corrected


def _observed(table: ArrayLike) -> NDArray[np.float64]:
    values = np.atleast_2d(np.asarray(table, dtype=np.float64))
    seen = np.isfinite(values)
    kept: NDArray[np.float64] = values[seen.any(axis=1)][:, seen.any(axis=0)]
    return kept


def _variance_of_mean(values: NDArray[np.float64]) -> tuple[float, float]:
    """The variance of the grand mean, and its degrees of freedom after Satterthwaite."""
    seeds, tasks = values.shape
    by_seed = np.nanmean(values, axis=1, keepdims=True)
    by_task = np.nanmean(values, axis=0, keepdims=True)
    from_tasks = float(by_task.var(ddof=1)) / tasks
    if seeds == 1:
        return from_tasks, tasks - 1
    episodes = int(np.isfinite(values).sum())
    residuals = values - by_seed - by_task + np.nanmean(values)
    noise = float(np.nansum(residuals**2)) / max(episodes - seeds - tasks + 1, 1) / episodes
    # Both sets of means hold the noise, which counts once. Neither effect can be negative.
    from_seeds = max(float(by_seed.var(ddof=1)) / seeds, noise)
    from_tasks = max(from_tasks - noise, 0.0)
    variance = from_seeds + from_tasks
    if variance < 1e-24:
        return 0.0, tasks - 1
    return variance, variance**2 / (from_seeds**2 / (seeds - 1) + from_tasks**2 / (tasks - 1))
