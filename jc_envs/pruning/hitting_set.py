"""Branch and bound for a hitting set under a cost limit. Sets are ints, with a bit per item."""

from collections.abc import Iterator, Sequence

from .probe import members

# The problem is NP-hard, and an erratic decider poses hard cases. Steps repeat; seconds do not.
MAX_STEPS = 200_000


def cheap_hitting_set(sets: Sequence[int], costs: Sequence[float], limit: float) -> int | None:
    """Items that meet every set and cost less than `limit` together, or None if there are none.

    Raises:
        TimeoutError: If `MAX_STEPS` do not settle it.
    """

    def branches(
        chosen: int, left: float, unmet: list[int]
    ) -> Iterator[tuple[int, float, list[int]]]:
        ruled_out = 0
        narrowest = members(min(unmet, key=int.bit_count), range(len(costs)))
        for item in sorted(narrowest, key=costs.__getitem__):
            if costs[item] >= left:
                return
            bit = 1 << item
            rest = [each & ~ruled_out for each in unmet if not each & bit]
            yield chosen | bit, left - costs[item], rest
            ruled_out |= bit

    stack = [iter([(0, limit, list(sets))] if limit > 0 else [])]
    steps = 0
    while stack:
        branch = next(stack[-1], None)
        if branch is None:
            stack.pop()
            continue
        chosen, _, unmet = branch
        if not unmet:
            return chosen
        steps += len(unmet)
        if steps > MAX_STEPS:
            raise TimeoutError
        stack.append(branches(*branch))
    return None
