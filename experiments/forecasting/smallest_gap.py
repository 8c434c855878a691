"""The smallest gap in success that a run's paired test can be expected to find."""

import numpy as np

from ..results.statistics import estimate_mean, over_tasks

POWER = 0.8
DISAGREEMENT = 1 / 3
"""The share of episodes that one policy wins and the other loses."""
REPEATED = 0.25
"""The share of tasks whose outcomes are the same under every seed."""
SEED_SPREAD = 0.01
"""The standard deviation of the gap between the memories of one seed."""
SIMULATED_RUNS = 400
FEWEST_TASKS = 6
"""On fewer tasks, not even a win on every one has p < 0.05."""
_MOST_SIMULATED_SEEDS, _MOST_SIMULATED_TASKS = 20, 2000


def smallest_gap(seeds: int, tasks: int, *, seeds_build_memories: bool) -> float | None:
    """The gap, as a share, that is found in `POWER` of the runs. None if none is.

    It simulates runs of two equal policies. In each, a gap would have been found if it had lifted
    the lower end of the interval above zero.
    """
    if tasks < FEWEST_TASKS:
        return None
    chance = np.random.default_rng(0)
    shape = min(seeds, _MOST_SIMULATED_SEEDS), min(tasks, _MOST_SIMULATED_TASKS)
    odds = [DISAGREEMENT / 2, 1 - DISAGREEMENT, DISAGREEMENT / 2]
    needed = []
    for _ in range(SIMULATED_RUNS):
        differences = chance.choice([-1.0, 0.0, 1.0], shape, p=odds)
        differences = np.where(chance.random(shape[1]) < REPEATED, differences[0], differences)
        if seeds_build_memories:
            differences += chance.normal(0, SEED_SPREAD, (shape[0], 1))
        else:
            differences = over_tasks(differences)
        interval = estimate_mean(differences).interval
        assert interval is not None
        needed.append(-interval[0])
    gap = max(float(np.quantile(needed, POWER)), FEWEST_TASKS / tasks)
    return gap if gap < 1 else None
