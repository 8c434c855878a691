"""A store that never holds more tokens than its capacity."""

import heapq
import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

from .._util.words import count_tokens
from ..errors import UsageError
from ..model import Model
from ..records import Record
from .naming import KeeperChoice

_Rank = tuple[float, int, str]
"""A record's priority, the time at which it got it, and its id. The lowest is evicted first."""


class BoundedStore:
    """Records within a capacity. Give it a record, and it tells you what to evict.

    Args:
        capacity: The most tokens that it holds. A token is a word or a punctuation mark.
        keeper: Who decides: a rule such as ``"fifo"``, the file of a trained keeper, a
            ``function(record, store)``, or a subclass of `Keeper`.
        seed: The source of a keeper's chance.
        model: The language model of the keeper ``"model"``.

    Attributes:
        used: The tokens that it holds now.
        arrivals: How many records `add` has been given.
    """

    def __init__(
        self,
        capacity: float,
        keeper: Any = "fifo",
        *,
        seed: int = 0,
        model: Model | None = None,
        **supplies: Any,
    ) -> None:
        if check_capacity(capacity) < 1:
            raise UsageError(
                f"The capacity is {capacity!r}. A store does not know how long its stream will "
                "be, so give a number of tokens."
            )
        self.capacity = capacity
        self.used: float = 0
        self.arrivals = 0
        self._keeper = KeeperChoice.of(keeper).make(seed=seed, model=model, **supplies)
        self._records: dict[str, Record] = {}
        self._ranks: dict[str, _Rank] = {}
        self._heap: list[_Rank] = []  # It also holds outdated ranks, which `_lowest` clears.
        self._clock = 0

    @property
    def records(self) -> tuple[Record, ...]:
        """What it holds, the oldest first."""
        return tuple(self._records.values())

    def __len__(self) -> int:
        return len(self._records)

    def __contains__(self, id: object) -> bool:
        return id in self._records

    def __getitem__(self, id: str) -> Record:
        return self._records[id]

    def add(self, record: Record | str) -> list[Record]:
        """Offer a record, and get those that the keeper gives up. It may be among them itself.

        A plain text gets its number of arrival as its id. A record with the default cost is
        measured in tokens, and one that is larger than the capacity is never stored.
        """
        if isinstance(record, str):
            record = Record(str(self.arrivals), record)
        if record.cost == len(record.text):
            record = Record(record.id, record.text, count_tokens(record.text), record.relevance)
        if record.id in self._records:
            raise UsageError(f"The store already has a record {record.id!r}. Give each its own id.")
        self.arrivals += 1
        return self._keeper.decide(record, self)

    def use(self, ids: Iterable[str]) -> None:
        """Say that these records were used, which is what ``lru`` and ``lfu`` go by."""
        for id in [ids] if isinstance(ids, str) else ids:
            if id in self._records:
                self._keeper.on_use(self._records[id], self)

    def put(self, record: Record, priority: float) -> list[Record]:
        """Store a record in place of ones of no higher priority, and return what is given up.

        If those do not make enough room, they all stay and the record itself is given up.
        """
        lacking = self.used + record.cost - self.capacity
        lower: list[_Rank] = []
        while lacking > 0 and (lowest := self._lowest()) and lowest[0] <= priority:
            lower.append(heapq.heappop(self._heap))
            lacking -= self._records[lowest[2]].cost
        if lacking > 0:
            for rank in lower:
                heapq.heappush(self._heap, rank)
            return [record]
        evicted = [self.remove(id) for _, _, id in lower]
        self._records[record.id] = record
        self.used += record.cost
        self.set_priority(record.id, priority)
        return evicted

    def remove(self, id: str) -> Record:
        """Take a record out, and return it."""
        record = self._records.pop(id)
        del self._ranks[id]
        self.used -= record.cost
        return record

    def priority(self, id: str) -> float:
        """A stored record's priority."""
        return self._ranks[id][0]

    def set_priority(self, id: str, priority: float) -> None:
        """Change a stored record's priority. Among its equals, it then counts as the newest."""
        self._clock += 1
        self._ranks[id] = rank = (priority, self._clock, id)
        heapq.heappush(self._heap, rank)
        if len(self._heap) > 4 * len(self._ranks):
            self._heap = sorted(self._ranks.values())

    def lowest_priority(self) -> float | None:
        """The priority of the record that would go first, or None if the store is empty."""
        lowest = self._lowest()
        return lowest[0] if lowest else None

    def _lowest(self) -> _Rank | None:
        while self._heap and self._ranks.get(self._heap[0][2]) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0] if self._heap else None


def check_capacity(capacity: Any) -> float:
    """Refuse what is neither a share nor a number of tokens."""
    if isinstance(capacity, bool) or not (
        isinstance(capacity, Real) and 0 < float(capacity) < math.inf
    ):
        raise UsageError(
            f"The capacity is {capacity!r}. Give a share of the stream's tokens, such as 0.25, or "
            "a number of tokens, such as 2000."
        )
    return float(capacity)


def capacity_in_tokens(capacity: float, records: Sequence[Record]) -> int:
    """The room for a stream. A capacity under 1 is a share of the stream's tokens."""
    if capacity >= 1:
        return int(capacity)
    # Rounded first, because 0.29 * 100 falls just short of 29.
    return int(round(capacity * sum(record.cost for record in records), 6))


def check_some_record_fits(capacity: float, streams: Iterable[Sequence[Record]]) -> None:
    """Refuse a capacity at which every keeper would keep nothing of any stream."""
    nearest: tuple[float, int, float] | None = None
    for records in filter(None, streams):
        room, smallest = capacity_in_tokens(capacity, records), min(r.cost for r in records)
        if smallest <= room:
            return
        lacking = (smallest - room, room, smallest)
        nearest = min(nearest or lacking, lacking)
    if nearest:
        raise UsageError(
            f"No record fits the capacity {capacity:g}: it gives room for {nearest[1]:,} tokens, "
            f"and the smallest record has {nearest[2]:,g}. Give a larger capacity. One under 1 is "
            "a share of the stream's tokens, and any other is a number of tokens."
        )
