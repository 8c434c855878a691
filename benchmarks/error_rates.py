"""How often the intervals and tests are wrong, in simulation: python -m benchmarks.error_rates"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from jc_envs._util.terminal import print_table
from jc_envs.experiments.results.statistics import Table, estimate_rate, paired_test


def simulate(
    rates: tuple[float, ...], seeds: int, tasks: int, spread: float, runs: int, hardness: float = 0
) -> Iterator[list[Table]]:
    """For each run, a table of wins for each rate, on shared tasks.

    Args:
        spread: The standard deviation of a seed's own rate around the policy's.
        hardness: That of the tasks' difficulty, in probits. It leaves the rates as they are.
    """
    chance = np.random.default_rng(0)
    for _ in range(runs):
        own = chance.normal(np.reshape(rates, (-1, 1, 1)), spread, (len(rates), seeds, 1))
        probits = ndtri(own.clip(0, 1)) * np.hypot(1, hardness) + chance.normal(0, hardness, tasks)
        yield list((chance.random(probits.shape) < ndtr(probits)).astype(float))


def error_rates(
    seeds: int, tasks: int, spread: float, runs: int, hardness: float = 0
) -> dict[str, float]:
    """At a rate of 60%, in percent. `width` is that which nine intervals in ten stay under."""
    intervals, false_alarms, found = [], [], []
    for one, other, good, poor in simulate(
        (0.6, 0.6, 0.75, 0.5), seeds, tasks, spread, runs, hardness
    ):
        intervals.append(estimate_rate(one).interval)
        false_alarms.append(paired_test(one, other).p < 0.05)
        found.append(paired_test(good, poor).p < 0.05)
    low, high = np.array(intervals).T
    return {
        "coverage": 100 * np.mean((low <= 0.6) & (high >= 0.6)),
        "width": 100 * np.quantile(high - low, 0.9),
        "false alarms": 100 * np.mean(false_alarms),
        "75 against 50 found": 100 * np.mean(found),
    }


if __name__ == "__main__":
    cases = [
        *itertools.product((2, 3), (30, 134), (0, 0.05, 0.1, 0.2)),
        (5, 134, 0.1),
        (5, 134, 0.2),
    ]
    measured = [error_rates(*case, runs=2000) for case in cases]
    print_table(
        "2,000 simulated runs each",
        ["seeds", "tasks", "spread", *measured[0]],
        [
            [*map(str, case), *(f"{value:.1f}" for value in figures.values())]
            for case, figures in zip(cases, measured, strict=True)
        ],
    )
