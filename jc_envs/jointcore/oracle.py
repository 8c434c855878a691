"""The ground truth of one task."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations

from jc_envs.records import Record

from .rules import OTHER_ACTION, Rule, alternatives


class Oracle:
    """Knows which records a task's decision rests on. No observation holds it.

    Records that are not the task's own, or whose text was changed, count for nothing.

    Attributes:
        holds: Whether the condition holds on the full memory. If not, the empty set is sufficient.
        decision: The right action.
    """

    def __init__(
        self, rule: Rule, records: Sequence[Record], support: Sequence[int], holds: bool
    ) -> None:
        self.holds = holds
        self._fallback = OTHER_ACTION[rule.action]
        self.decision = rule.action if holds else self._fallback
        self._records = records
        self._ways = alternatives(rule.family, support) if holds else [((), 0)]

    def decide(self, records: Iterable[Record]) -> str:
        """The action that the rule gives on these records."""
        return self.decision if self.sufficient(records) else self._fallback

    def sufficient(self, records: Iterable[Record]) -> bool:
        """Whether they give the same action as the full memory."""
        shown = {record.text for record in records}
        return any(
            sum(self._records[i].text in shown for i in group) >= needed
            for group, needed in self._ways
        )

    def is_minimum(self, records: Iterable[Record]) -> bool:
        """Whether they are a minimal sufficient set, and no other is cheaper."""
        kept = tuple(records)
        return _cost(kept) == _cost(self.cheapest) and any(
            len(kept) == len(minimal) and {r.text for r in kept} == {r.text for r in minimal}
            for minimal in self.minimal_sets
        )

    @cached_property
    def minimal_sets(self) -> tuple[tuple[Record, ...], ...]:
        """Every sufficient set from which no record can go, each in the memory's order."""
        sets = (each for group, n in self._ways for each in combinations(sorted(group), n))
        return tuple(tuple(self._records[i] for i in each) for each in sorted(sets))

    @cached_property
    def cheapest(self) -> tuple[Record, ...]:
        """The first minimal set of least cost."""
        return min(self.minimal_sets, key=_cost)


def _cost(records: Iterable[Record]) -> float:
    return math.fsum(record.cost for record in records)
