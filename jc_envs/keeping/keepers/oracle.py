"""The keeper that knows the questions' gold."""

from collections.abc import Sequence

from ...records import Record
from ..gold import Evidence, Gold
from ..keeper import Keeper
from ..store import BoundedStore


class OracleKeeper(Keeper):
    """Plans greedily, so where many questions share a stream, a better plan may exist."""

    name = "oracle"
    summary = "knows the gold, and keeps that of the questions that need the least room"
    bound = True

    def __init__(self, gold: Gold, stream: Sequence[Record]) -> None:
        self._gold = gold
        self._costs = {record.id: record.cost for record in stream}
        self._planned: set[str] | None = None

    def decide(self, record: Record, store: BoundedStore) -> list[Record]:
        if self._planned is None:
            self._planned = self._plan(store.capacity)
        return store.put(record, 0.0) if record.id in self._planned else [record]

    def _plan(self, room: float) -> set[str]:
        planned: set[str] = set()
        answerable = [self._cheapest(each) for each in self._gold.questions if all(each)]
        for ids in sorted(answerable, key=self._shared_cost):
            cost = sum(self._costs[id] for id in ids - planned)
            if cost <= room:
                planned |= ids
                room -= cost
        return planned

    def _cheapest(self, evidence: Evidence) -> set[str]:
        return {min(sorted(piece), key=self._costs.__getitem__) for piece in evidence}

    def _shared_cost(self, ids: set[str]) -> float:
        """Questions that need the same record share its cost."""
        return sum(self._costs[id] / len(self._gold.needed_by[id]) for id in sorted(ids))
