"""Every pair of policies, on the same tasks and seeds."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .model import Comparison, Interval, PolicyResult
from .outcomes import Values
from .statistics import Estimate, estimate_mean, estimate_rate, holm, over_tasks, paired_test

QUALITIES = ("success", "score")
COMPARED = (*QUALITIES, "model_calls", "memory_cost")
_SHARES = (*QUALITIES, "evidence_kept")


def compare_pairs(
    policies: Mapping[str, PolicyResult], tables: Mapping[str, Mapping[str, Values]]
) -> list[Comparison]:
    """Test each pair of `policies` on each figure in their `tables`, which are by label and figure.

    Holm's correction runs over one figure's pairs. The pairs with a bound are corrected apart from
    the others, so that showing a bound changes no verdict.
    """
    found = []
    for name in (*COMPARED, "evidence_kept"):
        tests = [
            _compare(name, (policy, baseline), policies, tables)
            for baseline, policy in itertools.combinations(policies, 2)
            if np.isfinite(tables[policy][name] - tables[baseline][name]).any()
        ]
        with_bound = [policies[t.policy].bound or policies[t.baseline].bound for t in tests]
        _correct(test for test, bound in zip(tests, with_bound, strict=True) if bound)
        _correct(test for test, bound in zip(tests, with_bound, strict=True) if not bound)
        found += tests
    return found


def why_untested(first: PolicyResult, second: PolicyResult) -> str | None:
    """Why a difference gets no p-value, or None if it does.

    A memory that was built once may have been lucky, however many tasks show its lead.
    """
    if (first.remembers or second.remembers) and len(first.by_seed.keys() & second.by_seed) < 2:
        return "there is one seed"
    if first.one_build or second.one_build:
        return "one saved file is one build of a memory"
    return None


def _compare(
    name: str,
    pair: tuple[str, str],
    policies: Mapping[str, PolicyResult],
    tables: Mapping[str, Mapping[str, Values]],
) -> Comparison:
    policy, baseline = pair
    differences = tables[policy][name] - tables[baseline][name]
    by_seed = any(policies[label].builds_by_seed for label in pair)
    sample = differences if by_seed else over_tasks(differences)
    test = paired_test(sample, np.zeros_like(sample))
    return Comparison(
        metric=name,
        policy=policy,
        baseline=baseline,
        difference=test.mean,
        difference_ci=bounded(test, -1.0) if name in _SHARES else test.interval,
        p=None if why_untested(policies[policy], policies[baseline]) else test.p,
        p_holm=None,
    )


def _correct(family: Iterable[Comparison]) -> None:
    tests = list(family)
    for test, p_holm in zip(tests, corrected([test.p for test in tests]), strict=True):
        test.p_holm = p_holm


def corrected(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction over those that there are."""
    known = iter(holm([p for p in p_values if p is not None]))
    return [None if p is None else next(known) for p in p_values]


def interval(name: str, values: Values) -> Interval | None:
    """The 95% interval of a figure's mean, within what that figure can be."""
    if not np.isfinite(values).any():
        return None
    if name in ("success", "evidence_kept"):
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
