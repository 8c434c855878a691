"""Intervals and paired tests for a table of seeds by tasks.

A seed builds one memory, so its episodes are not independent, and every seed meets the same tasks.
Seeds and tasks are therefore crossed random effects. A missing episode is NaN.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import stdtrit

Interval = tuple[float, float]
SMALLEST_P = 1e-15


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, which is None for a single task."""

    mean: float
    interval: Interval | None
    tasks: int


@dataclass(frozen=True)
class Difference(Estimate):
    """A mean paired difference, with the two-sided p-value against zero."""

    p: float


def estimate_mean(table: ArrayLike) -> Estimate:
    """The mean of a seeds-by-tasks table, with a t interval."""
    values = _observed(table)
    mean = float(np.nanmean(values))
    if values.shape[1] < 2:
        return Estimate(mean, None, 1)
    error = _error_of_mean(values)
    margin = error.critical(0.05) * math.sqrt(error.variance)
    return Estimate(mean, (mean - margin, mean + margin), error.tasks)


def estimate_rate(table: ArrayLike) -> Estimate:
    """The mean of a table of zeros and ones, with Wilson's interval at the effective size.

    Unlike a t interval it stays within [0, 1], and has a width when every episode succeeds.
    """
    values = _observed(table)
    rate = float(np.nanmean(values))
    tasks = values.shape[1]
    if tasks < 2:
        return Estimate(rate, None, 1)
    error = _error_of_mean(values)
    episodes = int(np.isfinite(values).sum())
    size = min(rate * (1 - rate) / error.variance, episodes) if error.variance else tasks
    spread = error.critical(0.05) ** 2 / size
    centre = (rate + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return Estimate(rate, (max(centre - margin, 0.0), min(centre + margin, 1.0)), tasks)


def paired_test(first: ArrayLike, second: ArrayLike) -> Difference:
    """Test ``first - second``, two tables of the same seeds and tasks."""
    values = _observed(np.subtract(first, second, dtype=float))
    estimate = estimate_mean(values)
    if estimate.interval is None:
        return Difference(estimate.mean, None, 1, 1.0)
    p = _error_of_mean(values).p_value(estimate.mean)
    # A t test overstates a few like differences. No exact sign test could give less than this.
    differing_tasks = int(np.count_nonzero(np.nanmean(values, axis=0)))
    p = min(max(p, 2 * 0.5**differing_tasks), 1.0)
    return Difference(estimate.mean, estimate.interval, estimate.tasks, p)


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


@dataclass(frozen=True)
class _Error:
    """The variance of a mean, of which `seed_share` was estimated from the seeds alone.

    The critical value is Cochran and Cox's: the t values of the seeds and of the tasks, weighted by
    their shares. Satterthwaite's rule calls equal policies different in up to 13% of two-seed runs.
    """

    variance: float
    seed_share: float
    seeds: int
    tasks: int

    def critical(self, p: float) -> float:
        of_seeds, of_tasks = (-stdtrit(max(n - 1, 1), p / 2) for n in (self.seeds, self.tasks))
        return float(self.seed_share * of_seeds + (1 - self.seed_share) * of_tasks)

    def p_value(self, mean: float) -> float:
        t = abs(mean) / math.sqrt(self.variance) if self.variance else math.inf
        if t <= self.critical(1 - 1e-9):
            return 1.0
        if t >= self.critical(SMALLEST_P):
            return SMALLEST_P
        return math.exp(brentq(lambda x: self.critical(math.exp(x)) - t, math.log(SMALLEST_P), 0))


def _error_of_mean(values: NDArray[np.float64]) -> _Error:
    seeds, tasks = values.shape
    by_seed = np.nanmean(values, axis=1, keepdims=True)
    by_task = np.nanmean(values, axis=0, keepdims=True)
    from_tasks = float(by_task.var(ddof=1)) / tasks
    from_seeds = noise = 0.0
    if seeds > 1:
        episodes = int(np.isfinite(values).sum())
        residuals = values - by_seed - by_task + np.nanmean(values)
        noise = float(np.nansum(residuals**2)) / max(episodes - seeds - tasks + 1, 1) / episodes
        from_seeds = float(by_seed.var(ddof=1)) / seeds
    # Both sets of means hold the noise, which counts once. Neither effect can be negative.
    variance = noise + max(from_seeds - noise, 0.0) + max(from_tasks - noise, 0.0)
    if variance < 1e-24:
        return _Error(0.0, 0.0, seeds, tasks)
    return _Error(variance, from_seeds / variance, seeds, tasks)
