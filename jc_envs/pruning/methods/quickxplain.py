"""QuickXplain (Junker, AAAI 2004), which prefers the more relevant records."""

from jc_envs.registry import Part

from ..probe import Probe
from . import ReadyPruner


def quickxplain(probe: Probe, k: int) -> int:
    def needed(held: int, ranked: list[int], ask: bool) -> int:
        """What `ranked` must add to `held`. The two together were found sufficient."""
        if ask and probe.test(held):
            return 0
        if len(ranked) < 2:
            return probe.subset(ranked)
        better, worse = ranked[: len(ranked) // 2], ranked[len(ranked) // 2 :]
        from_worse = needed(held | probe.subset(better), worse, True)
        return from_worse | needed(held | from_worse, better, bool(from_worse))

    return needed(0, probe.by_relevance, True)


PARTS = (
    Part(
        "quickxplain", "halves the ranking, and finds what each half adds", ReadyPruner(quickxplain)
    ),
)
