"""Intervals and paired tests for a table of seeds by tasks.

A seed builds one memory, so its episodes are not independent, and every seed meets the same tasks.
Seeds and tasks are therefore crossed random effects. docs/statistics.md has the method and its
error rates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from jc_envs import UsageError

Interval = tuple[float, float]
Table = NDArray[np.float64]

SMALLEST_P = 1e-15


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


@dataclass(frozen=True)
class _Error:
    """The variance of a table's mean, in the parts that its seeds and its tasks account for."""

    from_seeds: float
    from_tasks: float
    seeds: int
    tasks: int

    @property
    def variance(self) -> float:
        return self.from_seeds + self.from_tasks

    def critical(self, p: float) -> float:
        """How many standard errors a two-sided test at the level `p` asks for.

        This is Cochran and Cox's rule: each part brings the t quantile of its own degrees of
        freedom. Pooling the degrees of freedom first, as Satterthwaite does, raises up to 12% of
        false alarms with two seeds, because two seeds often agree by chance.
        """
        of_tasks = -float(stdtrit(self.tasks - 1, p / 2))
        if not self.from_seeds:
            return of_tasks
        of_seeds = -float(stdtrit(self.seeds - 1, p / 2))
        return (self.from_seeds * of_seeds + self.from_tasks * of_tasks) / self.variance

    def p_value(self, mean: float) -> float:
        """The lowest level at which the test tells `mean` from zero, found by bisection."""
        if not self.variance:
            return SMALLEST_P if mean else 1.0
        distance = abs(mean) / math.sqrt(self.variance)
        low, high = SMALLEST_P, 1.0
        for _ in range(50):
            middle = math.sqrt(low * high)
            if self.critical(middle) > distance:
                low = middle
            else:
                high = middle
        return high


def estimate_mean(table: ArrayLike) -> Estimate:
    """The mean of a seeds-by-tasks table of any figure, with a t interval."""
    values = _observed(_table(table))
    mean, (seeds, tasks) = float(np.nanmean(values)), values.shape
    if tasks < 2:
        return Estimate(mean, None, tasks, seeds)
    error = _error_of_mean(values)
    margin = error.critical(0.05) * math.sqrt(error.variance)
    return Estimate(mean, (mean - margin, mean + margin), tasks, seeds)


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
    error = _error_of_mean(values)
    # Near 0 and 1 the few exceptions cannot show that seeds add certainty. Half a task on which
    # all seeds go the other way draws the size towards the number of tasks there.
    error = replace(error, from_tasks=error.from_tasks + 0.5 / tasks**2)
    size = (rate * (1 - rate) + 0.5 / tasks) / error.variance
    spread = error.critical(0.05) ** 2 / size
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
    differences = _observed(ours - theirs)
    found = estimate_mean(differences)
    p = 1.0
    if found.interval is not None:
        # A t test overstates a few like differences. No exact sign test could give less than this.
        least = 2 * 0.5 ** int(np.count_nonzero(np.nanmean(differences, axis=0)))
        p = min(max(_error_of_mean(differences).p_value(found.mean), least), 1.0)
    return Difference(found.mean, found.interval, found.tasks, found.seeds, p)


def over_tasks(table: Table) -> Table:
    """Each task's mean over its seeds, as a table of one row.

    Where seeds build nothing, they only repeat each task, and the tasks are the sample.
    """
    played = np.count_nonzero(~np.isnan(table), axis=0)
    means: Table = np.nansum(table, axis=0) / np.where(played, played, np.nan)
    return means[np.newaxis]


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


def _error_of_mean(values: Table) -> _Error:
    """From the mean squares of seeds, tasks and the residual, each divided by the episodes."""
    seeds, tasks = values.shape
    by_task = np.nanmean(values, axis=0)
    of_tasks = _without_dust(float(by_task.var(ddof=1)) / tasks)
    if seeds == 1:
        return _Error(0.0, of_tasks, seeds, tasks)
    episodes = int(np.count_nonzero(~np.isnan(values)))
    by_seed = np.nanmean(values - by_task, axis=1, keepdims=True)
    of_seeds = _without_dust(float(by_seed.var(ddof=1)) / seeds)
    squares = float(np.nansum((values - by_task - by_seed) ** 2))
    residual = _without_dust(squares / max(episodes - seeds - tasks + 1, 1) / episodes)
    # Neither effect can be negative, so no mean square is taken below the residual one. Both hold
    # the residual, which must count once, so each gives up half of it.
    from_seeds = max(of_seeds, residual) - residual / 2
    from_tasks = max(of_tasks, residual) - residual / 2
    return _Error(from_seeds, from_tasks, seeds, tasks)


def _without_dust(variance: float) -> float:
    """Zero for what is only the rounding of equal numbers."""
    return variance if variance > 1e-24 else 0.0
