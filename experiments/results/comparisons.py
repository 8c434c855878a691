"""Every pair of policies, on the same tasks and seeds."""

import itertools
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from .model import Comparison, Interval
from .outcomes import Values
from .statistics import Estimate, estimate_mean, estimate_rate, holm, paired_test

QUALITIES = ("success", "score")
COMPARED = (*QUALITIES, "model_calls", "memory_cost")


def compare_pairs(
    tables: Mapping[str, Mapping[str, Values]], memories: Collection[str]
) -> list[Comparison]:
    """Holm's correction runs over one figure's pairs.

    Args:
        tables: By label and figure.
        memories: The labels that build a memory. With one seed, a difference may be that seed's
            luck, however many tasks show it, so it gets no p-value.
    """
    found = []
    for name in COMPARED:
        tests, p_values = {}, []
        for baseline, policy in itertools.combinations(tables, 2):
            first, second = tables[policy][name], tables[baseline][name]
            if np.isfinite(first - second).any():
                test = tests[policy, baseline] = paired_test(first, second)
                built_once = test.seeds == 1 and (policy in memories or baseline in memories)
                p_values.append(None if built_once else test.p)
        found += [
            Comparison(
                metric=name,
                policy=policy,
                baseline=baseline,
                difference=test.mean,
                difference_ci=bounded(test, -1.0) if name in QUALITIES else test.interval,
                p=p,
                p_holm=p_holm,
            )
            for ((policy, baseline), test), p, p_holm in zip(
                tests.items(), p_values, corrected(p_values), strict=True
            )
        ]
    return found


def corrected(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction over those that there are."""
    known = iter(holm([p for p in p_values if p is not None]))
    return [None if p is None else next(known) for p in p_values]


def interval(name: str, values: Values) -> Interval | None:
    """The 95% interval of a figure's mean, within what that figure can be."""
    if name == "success":
        return estimate_rate(values).interval
    estimate = estimate_mean(values)
    if name == "score":
        return bounded(estimate, 0.0)
    return estimate.interval and (max(estimate.interval[0], 0.0), estimate.interval[1])


def bounded(estimate: Estimate, lowest: float) -> Interval | None:
    """The interval of a figure that lies between `lowest` and 1.

    Tasks that all agree show no variance, and yet others may differ: the interval then spans the
    share of tasks that a sample of this size could have missed.
    """
    if estimate.interval is None:
        return None
    low, high = estimate.interval
    if low == high:
        unseen = 1 - 0.025 ** (1 / estimate.tasks)
        low, high = low - unseen * (low - lowest), high + unseen * (1 - high)
    return max(low, lowest), min(high, 1.0)
