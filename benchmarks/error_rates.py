"""How often the intervals and tests are wrong, in simulation: python -m benchmarks.error_rates"""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from jc_envs._util.terminal import print_table
from jc_envs.experiments import estimate_rate, paired_test

RUNS = 2000
SIZES = (2, 134), (3, 30), (3, 134), (6, 134)


def simulate(
    rates: tuple[float, ...],
    seeds: int,
    tasks: int,
    spread: float,
    runs: int,
    hardness: float = 0,
    preference: float = 0,
) -> NDArray[np.float64]:
    """Wins by run, policy, seed and task. Each policy has one of the `rates`.

    Args:
        spread: The standard deviation of a seed's own rate around the policy's.
        hardness: That of a task's difficulty for all policies, in probits.
        preference: That of a task's difficulty for one policy. Neither changes the rates.
    """
    chance = np.random.default_rng(0)
    of_seeds = chance.normal(np.reshape(rates, (-1, 1, 1)), spread, (runs, len(rates), seeds, 1))
    probits = ndtri(of_seeds.clip(0, 1)) * np.sqrt(1 + hardness**2 + preference**2)
    probits = probits + chance.normal(0, hardness, (runs, 1, 1, tasks))
    probits = probits + chance.normal(0, preference, (runs, len(rates), 1, tasks))
    return (chance.random(probits.shape) < ndtr(probits)).astype(float)


def error_rates(
    seeds: int, tasks: int, spread: float, runs: int, hardness: float = 0, preference: float = 0
) -> dict[str, float]:
    """In percent: at a rate of 60%, and for 75% against 50%."""
    tables = simulate((0.6, 0.6, 0.75, 0.5), seeds, tasks, spread, runs, hardness, preference)
    low, high = np.array([estimate_rate(run[0]).interval for run in tables]).T
    false_alarms = [paired_test(run[0], run[1]).p < 0.05 for run in tables]
    found = [paired_test(run[2], run[3]).p < 0.05 for run in tables]
    return {
        "coverage": 100 * float(np.mean((low <= 0.6) & (high >= 0.6))),
        "false alarms": 100 * float(np.mean(false_alarms)),
        "found": 100 * float(np.mean(found)),
    }


def main() -> None:
    rows = []
    for (seeds, tasks), spread in itertools.product(SIZES, (0, 0.05, 0.1, 0.2)):
        alike = error_rates(seeds, tasks, spread, RUNS)
        unlike = error_rates(seeds, tasks, spread, RUNS, hardness=1, preference=1)
        figures = [f"{alike[name]:.1f} / {unlike[name]:.1f}" for name in alike]
        rows.append([str(seeds), str(tasks), f"{100 * spread:.0f}", *figures])
    title = f"{RUNS:,} simulated runs each. Tasks are alike / each policy has its own hard tasks"
    header = ["seeds", "tasks", "spread", "coverage %", "false alarms %", "found %"]
    print_table(title, header, rows, left=0)


if __name__ == "__main__":
    main()
