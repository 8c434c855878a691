"""The metrics of the protocols online, transfer, replay and repair, from the phases they store."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .comparisons import bounded, interval
from .model import CurvePoint, Measure
from .outcomes import Outcome, Values, table
from .statistics import estimate_mean, paired_test

Phases = Mapping[str, Sequence[Outcome]]
MOST_PLACES = 200


def curve_point(at: int, tables: Mapping[str, Values]) -> CurvePoint:
    """From a table of success, and perhaps one of score."""
    fields: dict[str, Any] = {}
    for name, values in tables.items():
        fields[name], fields[f"{name}_ci"] = float(np.nanmean(values)), interval(name, values)
    return CurvePoint(round=at, **fields)


def stream_curve(
    held_out: Sequence[Outcome], tables: Mapping[str, Values], seeds: list[int], tasks: int
) -> list[CurvePoint]:
    """The cumulative means of `tables` along the stream. At its end they are the policy's."""
    turns = [Outcome(outcome.first, {"place": outcome.first.round}) for outcome in held_out]
    places = table(turns, "place", seeds, tasks)
    known = np.unique(places[np.isfinite(places)])
    drawn = np.unique(known[np.linspace(0, len(known) - 1, MOST_PLACES).round().astype(int)])
    return [
        curve_point(int(at), {n: np.where(places <= at, own, np.nan) for n, own in tables.items()})
        for at in drawn
    ]


def protocol_measures(
    phases: Phases, baseline: Sequence[Outcome], seeds: list[int], tasks: int
) -> dict[str, Measure]:
    """What the stored phases allow. All are in score, which is success where tasks are won or lost.

    Args:
        baseline: The held-out outcomes with no memory, or none.
    """

    def scores(found: Sequence[Outcome], name: str = "score") -> Values:
        return table(found, name, seeds, tasks)

    first, plain = scores(phases["test"]), scores(baseline)
    misled, repaired = scores(phases["misled"]), scores(phases["repaired"])
    flipped = sum(scores(phases[own], "flipped") > 0 for own in ("test", "misled", "repaired"))
    # A difference is tested as in the table of pairs, so that the two never disagree.
    tables = {
        "gain": (first, plain),
        "forward_transfer": (scores(phases["ahead"]), plain),
        "forgetting": (_forgetting(phases["replay"], first, seeds), None),
        "misled": (misled, None),
        "repaired": (repaired, None),
        "repair": (repaired, misled),
        "repair_on_flipped": (np.where(flipped, repaired, np.nan), misled),
    }
    found = {}
    for name, (values, less) in tables.items():
        if episodes := int(np.isfinite(values if less is None else values - less).sum()):
            estimate = estimate_mean(values) if less is None else paired_test(values, less)
            ci = bounded(estimate, 0.0 if less is None else -1.0)
            found[name] = Measure(mean=estimate.mean, ci=ci, episodes=episodes)
    return found


def _forgetting(replayed: Sequence[Outcome], first: Values, seeds: list[int]) -> Values:
    """A table whose mean is ``max(0, (first - later) / first)``, averaged by task, then by stage.

    A task can be replayed at several stages, which weigh it differently. Its cell holds its whole
    influence on the mean, so that the interval counts it as one task.
    """
    stages: dict[tuple[int, int], dict[tuple[int, int], float]] = defaultdict(dict)
    for outcome in replayed:
        row = outcome.first
        cell = seeds.index(row.seed), row.position
        if first[cell] > 0:
            stages[row.seed, row.round][cell] = max(0.0, 1 - row.score / first[cell])
    weights, lost = np.zeros_like(first), np.zeros_like(first)
    for losses in stages.values():
        for cell, loss in losses.items():
            weights[cell] += 1 / len(losses) / len(stages)
            lost[cell] += loss / len(losses) / len(stages)
    influence = np.count_nonzero(weights) * (lost - weights * lost.sum())
    return np.where(weights > 0, lost.sum() + influence, np.nan)
