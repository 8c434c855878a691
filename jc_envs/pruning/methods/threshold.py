"""The simplest rule that explains a learned selector's few calls on the published conditions."""

from jc_envs.registry import Part

from ..probe import Probe
from . import ReadyPruner

# The generator's distractors end at 0.72, its support spans 0.76 to 0.94, and its proxy has 0.995.
LOW, HIGH = 0.74, 0.99


def threshold(probe: Probe, k: int) -> int:
    inside = [i for i in probe.positions if LOW < probe.relevance[i] < HIGH]
    kept = probe.subset(inside)
    for position in probe.dearest_first(inside):
        if kept.bit_count() > 1 and probe.test(kept ^ 1 << position):
            kept ^= 1 << position
    return kept


PARTS = (
    Part(
        "threshold",
        f"a baseline: takes relevance from {LOW} to {HIGH} on trust, then drops dearest first",
        ReadyPruner(threshold),
        caveat="The threshold rule is fitted to the gap in the published tasks' relevance. It is a "
        "baseline, and of no use elsewhere.",
    ),
)
