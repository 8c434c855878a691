"""The searches for a cheap sufficient subset. Each returns the subset to keep.

One that runs out of budget is stopped by the probe, which remembers the best set so far.
"""

from collections import deque
from collections.abc import Sequence
from itertools import compress

from jc_envs.registry import Part

from ..hitting_set import cheap_hitting_set
from ..probe import BudgetSpent, Probe, members
from . import ReadyPruner


def leave_one_out(probe: Probe, k: int) -> int:
    """Judge each record alone, against the full memory. The result may be insufficient."""
    can_go = probe.test_each(probe.full ^ 1 << position for position in probe.positions)
    return probe.full ^ probe.subset(compress(probe.positions, can_go))


def one_by_one(probe: Probe, k: int) -> int:
    kept = probe.full
    for position in probe.dearest_first(probe.positions):
        if probe.test(kept ^ 1 << position):
            kept ^= 1 << position
    return kept


def jointcore(probe: Probe, k: int) -> int:
    top, rest = probe.by_relevance[:k], probe.by_relevance[k:]
    return _drop_groups(probe, _least_relevant_first(probe, rest) + probe.dearest_first(top))


def jointcore_legacy(probe: Probe, k: int) -> int:
    return _drop_groups(probe, _least_relevant_first(probe, probe.positions))


def _least_relevant_first(probe: Probe, positions: Sequence[int]) -> list[int]:
    return sorted(positions, key=probe.relevance.__getitem__)


def _drop_groups(probe: Probe, order: list[int]) -> int:
    """The paper's search: drop a whole group if the decision allows, and otherwise halve it."""
    kept = probe.full
    queue = deque([order] if order else [])
    while queue:
        group = queue.popleft()
        without = kept ^ probe.subset(group)
        if probe.test(without):
            kept = without
        elif len(group) > 1:
            queue += group[: len(group) // 2], group[len(group) // 2 :]
    return kept


def ddmin(probe: Probe, k: int) -> int:
    """Zeller and Hildebrandt's delta debugging, with its cache. It also tries the empty set."""
    kept, parts = probe.full, 2
    while kept:
        positions = members(kept, probe.positions)
        size = len(positions)
        parts = min(parts, size)
        chunks = [
            probe.subset(positions[size * part // parts : size * (part + 1) // parts])
            for part in range(parts)
        ]
        trials = [(chunk, 2) for chunk in chunks if chunk != kept]
        trials += [(kept ^ chunk, max(parts - 1, 2)) for chunk in chunks]
        for subset, next_parts in trials:
            if subset not in probe.answers and probe.test(subset):
                kept, parts = subset, next_parts
                break
        else:
            if parts == size:
                break
            parts *= 2
    return kept


def gallop(probe: Probe, k: int) -> int:
    return _shrink(probe, probe.full, max(k, 1))


def _shrink(probe: Probe, kept: int, k: int) -> int:
    """Take a sufficient set down to one from which no record can go."""
    inside = set(members(kept, probe.positions))
    candidates = [position for position in probe.by_relevance if position in inside]
    needed = 0

    def enough(count: int) -> bool:
        return probe.test_if_open(needed | probe.subset(candidates[:count]))

    # Throughout, the needed records and the candidates together were found sufficient.
    while len(candidates) > k:
        too_few, count = 0, k
        while count < len(candidates) and not enough(count):
            too_few, count = count, 2 * count
        count = min(count, len(candidates))
        while too_few and count - too_few > 1:
            middle = (too_few + count) // 2
            too_few, count = (too_few, middle) if enough(middle) else (middle, count)
        del candidates[count:]
        if too_few:
            needed |= 1 << candidates.pop()
    kept = needed | probe.subset(candidates)
    for position in probe.dearest_first(candidates):
        if probe.test_if_open(kept ^ 1 << position):
            kept ^= 1 << position
    return kept


def cheapest(probe: Probe, k: int) -> int:
    """Gallop, then look for other sufficient sets while a cheaper one can exist.

    If more memory never hurts, a sufficient set has a record outside every failed subset. So
    there is no cheaper set once no cheaper choice of records meets all their complements.
    """
    found = [gallop(probe, k)]
    while True:
        # The margin keeps rounding from passing off a known set as a cheaper one.
        limit = probe.cost(probe.best) * (1 - 1e-9)
        affordable = probe.subset(i for i in probe.positions if probe.costs[i] < limit)
        complements = [affordable & ~failure for failure in probe.failures]
        try:
            hope = cheap_hitting_set(complements, probe.costs, limit)
        except TimeoutError:
            raise BudgetSpent from None
        if hope is None:
            return probe.best
        # Ask about as many records as possible around that hope, but no known set in whole.
        trial = affordable
        for known in found:
            if known & trial == known:
                trial ^= 1 << probe.dearest_first(members(known & ~hope, probe.positions))[0]
        if probe.test(trial):
            found.append(_shrink(probe, trial, max(k, 1)))


PARTS = tuple(
    Part(search.__name__.replace("_", "-"), about, ReadyPruner(search))
    for search, about in (
        (leave_one_out, "keeps each record whose removal alone changes the decision"),
        (one_by_one, "drops one record at a time, dearest first, while the decision stays"),
        (jointcore, "drops whole groups, and halves those that cannot go; the top k come last"),
        (jointcore_legacy, "the same search, in order of relevance alone"),
        (ddmin, "classic delta debugging, blind to cost and relevance"),
        (gallop, "tries the k, 2k, 4k… most relevant records, then bisects"),
        (cheapest, "gallop, then looks for other sets for as long as a cheaper one can exist"),
    )
)
