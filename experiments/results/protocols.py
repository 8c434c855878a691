"""The metrics of the protocols online, transfer, replay and repair, from the phases they store."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .comparisons import bounded
from .model import CurvePoint, Measure
from .outcomes import Outcome, Values
from .policy_figures import Fields, PolicyEpisodes
from .statistics import estimate_mean, paired_test

MOST_PLACES = 200


def protocol_figures(played: PolicyEpisodes, baseline: Sequence[Outcome]) -> Fields:
    """A policy's `protocol` and `stream`. `baseline` is the held-out outcomes with no memory."""
    found: Fields = {"protocol": _measures(played, baseline)}
    if played.about.protocol != "repair" and not played.about.train_env:
        found["stream"] = _stream_curve(played)
    return found


def _stream_curve(played: PolicyEpisodes) -> list[CurvePoint]:
    """The cumulative means along the stream. At its end they are the policy's."""
    places = sorted({outcome.first.round for outcome in played.held_out})
    drawn = np.unique(np.linspace(0, len(places) - 1, MOST_PLACES).round().astype(int))
    turns = [Outcome(o.first, {"place": o.first.round}) for o in played.held_out]
    place = played.table(turns, "place")

    def up_to(at: int) -> dict[str, Values]:
        return {name: np.where(place <= at, played.tables[name], np.nan) for name in played.plotted}

    return [played.curve_point(places[index], up_to(places[index])) for index in drawn]


def _measures(played: PolicyEpisodes, baseline: Sequence[Outcome]) -> dict[str, Measure]:
    """What the stored phases allow, in score. That is success where tasks are won or lost."""
    phases, seeds = played.phases, played.seeds

    def scores(found: Sequence[Outcome], name: str = "score") -> Values:
        return played.table(found, name)

    first, plain = scores(phases["test"]), scores(baseline)
    misled, repaired = scores(phases["misled"]), scores(phases["repaired"])
    flipped = sum(scores(phases[name], "flipped") > 0 for name in ("test", "misled", "repaired"))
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
