"""The JointCore paper's statistics. The unit is the task, which all methods share."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from jc_envs.experiments.results.statistics import holm

BOOTSTRAP_SAMPLES = 2000
PERMUTATIONS = 9999

Outcomes = Mapping[str, Mapping[str, Sequence[float]]]
"""A value for each task, by method and by measure. A yes/no measure holds bools."""


def estimate(values: Sequence[float]) -> dict[str, Any]:
    """The mean, with a 95% percentile interval from resampling the tasks."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return {"mean": mean, "interval": None}
    low, high = stats.bootstrap(
        (np.asarray(values, dtype=float),),
        np.mean,
        n_resamples=BOOTSTRAP_SAMPLES,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return {"mean": mean, "interval": [float(low), float(high)]}


def estimates(outcomes: Outcomes) -> dict[str, dict[str, Any]]:
    return {
        method: {measure: estimate(values) for measure, values in measures.items()}
        for method, measures in outcomes.items()
    }


def compare_methods(outcomes: Outcomes, measures: Sequence[str]) -> list[dict[str, Any]]:
    """Each later method less each earlier one, with Holm's correction over all these tests."""
    found: list[dict[str, Any]] = [
        {"method": later, "against": earlier, "measure": measure}
        | _paired_test(outcomes[later][measure], outcomes[earlier][measure])
        for earlier, later in itertools.combinations(outcomes, 2)
        for measure in measures
    ]
    corrected = holm([test["p"] for test in found])
    return [test | {"p_holm": p} for test, p in zip(found, corrected, strict=True)]


def _paired_test(first: Sequence[float], second: Sequence[float]) -> dict[str, Any]:
    differences = np.subtract(first, second, dtype=float)
    differing = differences[differences != 0]
    yes_or_no = isinstance(first[0], bool)
    if len(differing) < 2:
        p = 1.0
    elif yes_or_no:
        # McNemar's exact test: are the tasks where only one method succeeds split evenly?
        p = stats.binomtest(int((differing > 0).sum()), len(differing)).pvalue
    else:
        p = float(
            stats.permutation_test(
                (differing,),
                np.mean,
                permutation_type="samples",
                n_resamples=PERMUTATIONS,
                random_state=np.random.default_rng(0),
            ).pvalue
        )
    test = "mcnemar" if yes_or_no else "permutation"
    return {**estimate(differences.tolist()), "test": test, "p": float(p)}
