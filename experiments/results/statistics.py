"""Intervals and paired tests for a table of seeds by tasks.

A seed builds one memory, so its episodes are not independent, and every seed meets the same tasks.
Seeds and tasks are therefore crossed random effects. Two or three seeds say little about the
variance between seeds, so it is moderated towards a prior. docs/statistics.md has the error rates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, stdtr, stdtrit

from jc_envs import UsageError

Interval = tuple[float, float]
Table = NDArray[np.float64]

SMALLEST_P = 1e-15
PRIOR_SEEDS = 2
PRIOR_SPREAD = 0.1
"""The standard deviation between seeds, as a share of that between episodes, √(p(1−p))."""
PLAINLY_DIFFERENT = 0.02
"""The prior fades once seeds as far apart as those seen would be rarer than this under it."""


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval.

    Attributes:
        interval: None for a single task. With one seed, it holds for that seed's memory alone.
        tasks: The tasks with an episode.
        seeds: The seeds with an episode.
    """

    mean: float
    interval: Interval | None
    tasks: int
    seeds: int = 1


@dataclass(frozen=True)
class Difference(Estimate):
    """A mean paired difference, with `p`, the two-sided p-value against zero."""

    p: float = 1.0


def estimate_mean(table: ArrayLike) -> Estimate:
    """The mean of a seeds-by-tasks table of any figure, with a t interval."""
    values = _observed(_table(table))
    return _t_test(values, float(np.nanvar(values)))


def estimate_rate(table: ArrayLike) -> Estimate:
    """The mean of wins or scores, with a 95% interval that allows for both seeds and tasks.

    It is Wilson's interval at the effective sample size, so it stays within [0, 1], and has a
    width when every episode succeeds.

    Args:
        table: A row for each seed and a column for each task, as lists or an array. A cell is from
            0 to 1, or NaN or None for a missing episode, which is left out.
    """
    values = _observed(_table(table))
    if np.nanmin(values) < 0 or np.nanmax(values) > 1:
        raise UsageError(
            f"The table runs from {np.nanmin(values):g} to {np.nanmax(values):g}. "
            "Give wins or scores from 0 to 1."
        )
    rate, (seeds, tasks) = float(np.nanmean(values)), values.shape
    if tasks < 2:
        return Estimate(rate, None, tasks, seeds)
    variance, freedom = _error_of_mean(values, float(np.nanvar(values)))
    # Near 0 and 1 the few exceptions cannot show that seeds add certainty. Half a task on which
    # all seeds go the other way draws the size towards the number of tasks there.
    size = (rate * (1 - rate) + 0.5 / tasks) / (variance + 0.5 / tasks**2)
    spread = float(stdtrit(freedom, 0.975)) ** 2 / size
    centre = (rate + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    low, high = min(centre - margin, rate), max(centre + margin, rate)
    return Estimate(rate, (max(low, 0.0), min(high, 1.0)), tasks, seeds)


def paired_test(first: ArrayLike, second: ArrayLike) -> Difference:
    """The mean of ``first - second``, with its 95% interval and p-value.

    With one seed it is a test over tasks, which compares those two memories and not the policies
    that built them.

    Args:
        first: A row for each seed and a column for each task: wins, scores or costs. A cell that
            is NaN or None in either table is left out of both.
        second: The same seeds and tasks, in the same order.
    """
    ours, theirs = _table(first), _table(second)
    if ours.shape != theirs.shape:
        raise UsageError(
            f"The tables have {ours.shape} and {theirs.shape} seeds by tasks. Give both the same "
            "seeds and tasks, with NaN for a missing episode."
        )
    values, paired = _observed(ours - theirs), ~np.isnan(ours - theirs)
    return _t_test(values, float(ours[paired].var() + theirs[paired].var()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    corrected = [0.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min((len(p_values) - rank) * p_values[index], 1.0))
        corrected[index] = highest
    return corrected


def _table(cells: ArrayLike) -> Table:
    try:
        table = np.atleast_2d(np.asarray(cells, dtype=np.float64))
        if table.ndim == 2 and not np.isinf(table).any():
            return table
    except (TypeError, ValueError):
        pass
    raise UsageError(
        f"{cells!r:.80} is no table of finite numbers. Give a row for each seed and a column for "
        "each task, with NaN for a missing episode."
    )


def _observed(table: Table) -> Table:
    seen = ~np.isnan(table)
    if not seen.any():
        raise UsageError("There is no episode to go by. Give a number for at least one task.")
    kept: Table = table[seen.any(axis=1)][:, seen.any(axis=0)]
    return kept


def _t_test(values: Table, episode_variance: float) -> Difference:
    mean, (seeds, tasks) = float(np.nanmean(values)), values.shape
    if tasks < 2:
        return Difference(mean, None, tasks, seeds)
    variance, freedom = _error_of_mean(values, episode_variance)
    error = math.sqrt(variance)
    margin = float(stdtrit(freedom, 0.975)) * error
    p = 2 * float(stdtr(freedom, -abs(mean) / error)) if error else 0.0
    # A t test overstates a few like differences. No exact sign test could give less than this.
    least = 2 * 0.5 ** int(np.count_nonzero(np.nanmean(values, axis=0)))
    p = min(max(p, least, SMALLEST_P), 1.0)
    return Difference(mean, (mean - margin, mean + margin), tasks, seeds, p)


def _error_of_mean(values: Table, episode_variance: float) -> tuple[float, float]:
    """The variance of the table's mean, and its degrees of freedom by Welch's rule of 1947."""
    seeds, tasks = values.shape
    by_task = np.nanmean(values, axis=0)
    from_tasks = float(by_task.var(ddof=1)) / tasks
    from_seeds, seed_freedom = 0.0, 0.0
    if seeds > 1:
        episodes = int((~np.isnan(values)).sum())
        by_seed = np.nanmean(values, axis=1, keepdims=True)
        residuals = values - by_seed - by_task + np.nanmean(values)
        noise = float(np.nansum(residuals**2)) / max(episodes - seeds - tasks + 1, 1) / episodes
        # Seeds cannot differ by more than they do on single tasks, and often repeat each other.
        on_a_task = float(np.nansum((values - by_task) ** 2)) / max(episodes - tasks, 1)
        prior = min(PRIOR_SPREAD**2 * episode_variance, on_a_task)
        seen = float(by_seed.var(ddof=1)) / seeds
        moderated, seed_freedom = _moderated(seen, seeds - 1, noise + prior / seeds)
        # Both sets of means hold the noise, which counts once. Neither effect can be negative.
        from_tasks, from_seeds = max(from_tasks, noise), max(moderated - noise, 0.0)
    variance = from_tasks + from_seeds
    if variance < 1e-24:
        return 0.0, tasks - 1
    shares = (from_tasks / variance) ** 2 / (tasks + 1)
    shares += (from_seeds / variance) ** 2 / (seed_freedom + 2)
    return variance, 1 / shares - 2


def _moderated(seen: float, freedom: int, expected: float) -> tuple[float, float]:
    """A variance pooled with the prior's pseudo-seeds, and the degrees of freedom of the pool."""
    as_far_apart = float(chdtrc(freedom, freedom * seen / expected)) if expected else 0.0
    weight = PRIOR_SEEDS * min(as_far_apart / PLAINLY_DIFFERENT, 1.0)
    return (freedom * seen + weight * expected) / (freedom + weight), freedom + weight
