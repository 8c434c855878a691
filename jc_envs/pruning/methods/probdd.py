"""Probabilistic delta debugging, by the rules of its paper (Wang et al., FSE 2021)."""

from jc_envs.registry import Part

from ..probe import Probe
from . import ReadyPruner


def probdd(probe: Probe, k: int, sigma: float = 0.1) -> int:
    """Drop the group that promises most. If it cannot go, its members are likelier needed."""
    kept = probe.full
    chance = dict.fromkeys(probe.positions, sigma)
    while chance:
        group: list[int] = []
        none_needed = 1.0
        for position in sorted(chance, key=chance.__getitem__):
            grown = none_needed * (1 - chance[position])
            # A tie grows the group, also where rounding hides it.
            if (len(group) + 1) * grown < len(group) * none_needed * (1 - 1e-9):
                break
            group.append(position)
            none_needed = grown
        without = kept ^ probe.subset(group)
        if probe.test(without):
            kept = without
        for position in group:
            if kept == without or len(group) == 1:
                del chance[position]
            else:
                chance[position] /= 1 - none_needed
    return kept


PARTS = (
    Part("probdd", "delta debugging by each record's chance of being needed", ReadyPruner(probdd)),
)
