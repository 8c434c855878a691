"""The figures of a run: `summary.json`. It holds no time and no path."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jc_envs.usage import PURPOSES

from ..running.store import Row, RunStore
from .notes import write_notes
from .statistics import Estimate, Interval, estimate_mean, estimate_rate, holm, paired_test

FORMAT = 1
_SHARES = ("success", "score")
COMPARED = (*_SHARES, "model_calls", "memory_cost")
MEANS = (
    "model_calls",
    "acting_calls",
    "synthesis_calls",
    "selection_calls",
    "memory_cost",
    "unpruned_memory_cost",
    "prompt_tokens",
    "reply_tokens",
    "steps",
    "invalid_actions",
)
_PRUNING = ("sufficient", "minimum", "saving", "selection_calls", "queries", "memory_cost")
_SEARCH_AND_ORACLE = {"queries", "asked_memory_cost", "condition_holds", "sufficient", "minimum"}
_RETRIED = ("attempts", "success_within_attempts", "first_attempt_model_calls")
_FIELDS = {*COMPARED, *MEANS, *_PRUNING, *_SEARCH_AND_ORACLE, *_RETRIED} | {
    f"{purpose}_{kind}_tokens" for purpose in PURPOSES for kind in ("prompt", "reply")
}


@dataclass(slots=True)
class Outcome:
    """One task under one policy and seed: the first attempt's result, and all attempts' cost."""

    first: Row
    values: dict[str, float] = field(default_factory=dict)

    def __getitem__(self, name: str) -> float:
        return self.values.get(name, 0.0)


def totals(figures: dict[str, float]) -> dict[str, float]:
    """The figures, with calls and tokens added up over their purposes."""
    sums = {
        "model_calls": "calls",
        "prompt_tokens": "prompt_tokens",
        "reply_tokens": "reply_tokens",
    }
    return figures | {
        name: sum(figures.get(f"{purpose}_{kind}", 0.0) for purpose in PURPOSES)
        for name, kind in sums.items()
    }


def outcomes(rows: Iterable[Row]) -> Iterable[Outcome]:
    """Join each task's attempts. The rows come in the store's order."""
    for _, group in itertools.groupby(rows, lambda row: (row.seed, row.batch, row.position)):
        attempts = list(group)
        first = attempts[0]
        values: dict[str, float] = defaultdict(float)
        for row in attempts:
            for name, amount in totals({**row.figures, "steps": row.steps}).items():
                if row is first or name not in _SEARCH_AND_ORACLE - {"asked_memory_cost"}:
                    values[name] += amount
        full = values["unpruned_memory_cost"]
        values |= {
            "success": float(first.success),
            "score": first.score,
            "saving": 1 - values["memory_cost"] / full if full else 0.0,
            "attempts": len(attempts),
            "success_within_attempts": float(attempts[-1].success),
            "first_attempt_model_calls": totals(first.figures)["model_calls"],
        }
        yield Outcome(first, dict(values))


def summarize(stores: Sequence[RunStore]) -> dict[str, Any]:
    """The summary of one run, or of runs that differ only in their policies and seeds."""
    about = stores[0].meta("about")
    sources: dict[str, list[RunStore]] = defaultdict(list)
    for store in stores:
        for label in store.meta("policies"):
            sources[label].append(store)
    seeds = sorted({s for store in stores for own in store.meta("seeds").values() for s in own})
    policies, tables = {}, {}
    for label, holders in sources.items():
        held_out = [o for store in holders for o in outcomes(store.rows(label, "test"))]
        held_out.sort(key=lambda outcome: outcome.first.seed)
        tables[label] = {
            name: table(held_out, name, seeds, about["eval_tasks"]) for name in COMPARED
        }
        expected = about["eval_tasks"] * sum(len(store.meta("seeds")[label]) for store in holders)
        identity = holders[0].meta("policies")[label]
        policies[label] = {
            "memory": identity.get("memory"),
            "pruner": identity.get("pruner"),
            **_headline(held_out, tables[label]),
            "errors": sum(len(store.crashes(label)) for store in holders),
            "missing": expected - len(held_out),
            **_details(held_out),
            **_training(holders, label, seeds, about["eval_tasks"], held_out),
        }
    summary = {"format": FORMAT, "about": about, "seeds": seeds, "policies": policies}
    summary["comparisons"] = _comparisons(tables)
    summary["notes"] = write_notes(about, policies, stores)
    return dict(rounded(summary))


def table(found: Iterable[Outcome], name: str, seeds: list[int], tasks: int) -> NDArray[np.float64]:
    """One figure by seed and task, with NaN where an episode is missing."""
    values = np.full((len(seeds), tasks), np.nan)
    row = {seed: index for index, seed in enumerate(seeds)}
    for outcome in found:
        values[row[outcome.first.seed], outcome.first.position] = outcome[name]
    return values


def _mean(found: Sequence[Outcome], name: str) -> float | None:
    return math.fsum(outcome[name] for outcome in found) / len(found) if found else None


def _means_by(
    found: Iterable[Outcome], key: Callable[[Outcome], Any], names: Sequence[str]
) -> dict[str, dict[str, Any]]:
    groups = defaultdict(list)
    for outcome in found:
        groups[key(outcome)].append(outcome)
    return {
        str(value): {"episodes": len(group), **{name: _mean(group, name) for name in names}}
        for value, group in sorted(groups.items())
    }


def _headline(held_out: list[Outcome], tables: dict[str, NDArray[np.float64]]) -> dict[str, Any]:
    def interval(name: str) -> Interval | None:
        if not held_out:
            return None
        if name == "success":
            return estimate_rate(tables[name]).interval
        estimate = estimate_mean(tables[name])
        if name == "score":
            return bounded(estimate, 0.0)
        return estimate.interval and (max(estimate.interval[0], 0.0), estimate.interval[1])

    return {
        "success": _mean(held_out, "success"),
        "success_ci": interval("success"),
        "score": _mean(held_out, "score"),
        "score_ci": interval("score"),
        "episodes": len(held_out),
        **{name: _mean(held_out, name) for name in MEANS},
        "model_calls_ci": interval("model_calls"),
        "memory_cost_ci": interval("memory_cost"),
    }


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


def _details(held_out: list[Outcome]) -> dict[str, Any]:
    names = {name for outcome in held_out for name in outcome.first.figures}
    details: dict[str, Any] = {}
    if any(outcome["attempts"] > 1 for outcome in held_out):
        details |= {name: _mean(held_out, name) for name in _RETRIED}
    if "asked_memory_cost" in names:
        details |= {name: _mean(held_out, name) for name in ("queries", "asked_memory_cost")}
    if "condition_holds" in names:
        # Where the condition fails the empty memory is enough, which flatters every search.
        holds = [outcome for outcome in held_out if outcome["condition_holds"]]
        details["pruning"] = _means_by(
            held_out,
            lambda outcome: "condition_holds" if outcome["condition_holds"] else "condition_fails",
            ("success", *_PRUNING),
        )
        details["pruning_by_type"] = _means_by(holds, lambda o: o.first.task_type, _PRUNING)
    events: Counter[str] = Counter()
    for outcome in held_out:
        events.update(_events(outcome.values))
    return details | {
        "tokens": {
            purpose: {k: _mean(held_out, f"{purpose}_{k}_tokens") for k in ("prompt", "reply")}
            for purpose in PURPOSES
        },
        "events": dict(sorted(events.items())),
        "modes": _mode_shares(Counter(outcome.first.mode for outcome in held_out)),
        "by_seed": _means_by(held_out, lambda outcome: outcome.first.seed, COMPARED),
        "by_type": _means_by(held_out, lambda outcome: outcome.first.task_type, COMPARED),
    }


def _events(figures: dict[str, float]) -> dict[str, int]:
    """The counts that have no field of their own, such as cut prompts."""
    return {name: int(times) for name, times in figures.items() if times and name not in _FIELDS}


def _mode_shares(modes: Counter[str | None]) -> dict[str, float]:
    return {mode: modes[mode] / modes.total() for mode in sorted(filter(None, modes))}


def _training(
    stores: list[RunStore], label: str, seeds: list[int], tasks: int, held_out: list[Outcome]
) -> dict[str, Any]:
    """Success on each round's own tasks, on the held-out ones between rounds, and what it cost."""
    wins: dict[int, list[float]] = defaultdict(list)
    modes: dict[int, Counter[str | None]] = defaultdict(Counter)
    curve: dict[int, list[Outcome]] = defaultdict(list)
    events: Counter[str] = Counter()
    playing = learning = 0.0
    for store in stores:
        for outcome in outcomes(store.rows(label, "train")):
            wins[outcome.first.round].append(outcome["success"])
            modes[outcome.first.round][outcome.first.mode] += 1
            playing += outcome["model_calls"]
            events.update(_events(outcome.values))
        for outcome in outcomes(store.rows(label, "curve")):
            curve[outcome.first.round].append(outcome)
        for seed in store.meta("seeds")[label]:
            for counts in store.learning_counts(label, seed):
                learning += totals(counts)["model_calls"]
                events.update(_events(counts))
    if curve and held_out:
        curve[held_out[0].first.round] = held_out
    memories = sum(len(store.meta("seeds")[label]) for store in stores)
    rates = {round: estimate_rate(table(curve[round], "success", seeds, tasks)) for round in curve}
    return {
        "training_calls_per_seed": (playing + learning) / memories,
        "learning_calls_per_seed": learning / memories,
        "training_events": dict(sorted(events.items())),
        "rounds": [
            {
                "round": round,
                "episodes": len(wins[round]),
                "success": sum(wins[round]) / len(wins[round]),
                "modes": _mode_shares(modes[round]),
            }
            for round in sorted(wins)
        ],
        "curve": [
            {"round": round, "success": rates[round].mean, "success_ci": rates[round].interval}
            for round in sorted(rates)
        ],
    }


def _comparisons(tables: dict[str, dict[str, NDArray[np.float64]]]) -> list[dict[str, Any]]:
    """Every pair of policies on every figure. Holm's correction runs over one figure's pairs."""
    found = []
    for name in COMPARED:
        tests = {
            (policy, baseline): paired_test(tables[policy][name], tables[baseline][name])
            for baseline, policy in itertools.combinations(tables, 2)
            if np.isfinite(tables[policy][name] - tables[baseline][name]).any()
        }
        corrected = holm([test.p for test in tests.values()])
        found += [
            {
                "metric": name,
                "policy": policy,
                "baseline": baseline,
                "difference": test.mean,
                "difference_ci": bounded(test, -1.0) if name in _SHARES else test.interval,
                "p": test.p,
                "p_holm": p_holm,
            }
            for ((policy, baseline), test), p_holm in zip(tests.items(), corrected, strict=True)
        ]
    return found


def rounded(value: Any) -> Any:
    """Ten digits, so that the last bits of a sum do not tell two machines apart."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [rounded(item) for item in value]
    return float(f"{value:.10g}") + 0.0 if isinstance(value, float) else value
