"""What a keeper is, and how a user's own function becomes one."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..records import Record
from ..registry import name_of

if TYPE_CHECKING:
    from .store import BoundedStore


class Keeper:
    """Decides what one store keeps. It sees each record as it arrives, and never a question.

    Most keepers only write `priority`. Each store gets a keeper of its own, so it may have state.
    Its constructor is given ``seed`` and ``model`` if it names them.
    """

    def priority(self, record: Record, store: "BoundedStore") -> float:
        """How much an arriving record is worth keeping. The lowest goes first, then the oldest."""
        raise NotImplementedError

    def decide(self, record: Record, store: "BoundedStore") -> list[Record]:
        """Change the store for an arriving record, and return the records that are given up."""
        return store.put(record, self.priority(record, store))

    def on_use(self, record: Record, store: "BoundedStore") -> None:
        """Hear that a stored record was used."""


class FunctionKeeper(Keeper):
    """A user's ``function(record, store)``, which returns a priority or what to evict."""

    def __init__(self, function: Callable[..., Any], settings: Mapping[str, Any] = {}) -> None:
        self._function = partial(function, **settings)
        self._name = name_of(function)

    def decide(self, record: Record, store: "BoundedStore") -> list[Record]:
        if record.cost > store.capacity:
            return [record]
        answer = self._function(record, store)
        if isinstance(answer, Real) and not math.isnan(answer):
            return store.put(record, float(answer))
        evicted = self._named_by(answer, record, store)
        tokens = store.used + record.cost - sum(each.cost for each in evicted)
        if tokens > store.capacity:
            raise UsageError(
                f"The keeper {self._name} overfills the store: with {record.id!r} it would hold "
                f"{tokens:,g} tokens, and the capacity is {store.capacity:,g}. Return enough "
                "records to evict, or return a number as the record's priority."
            )
        for each in evicted:
            if each is not record:
                store.remove(each.id)
        if record not in evicted:
            store.put(record, 0.0)
        return evicted

    def _named_by(self, answer: Any, record: Record, store: "BoundedStore") -> list[Record]:
        if answer is None:
            return []
        if isinstance(answer, str | Record):
            answer = [answer]
        if not isinstance(answer, Iterable):
            raise UsageError(
                f"The keeper {self._name} returned {answer!r:.80}. Return a number as the "
                "record's priority, or a list of the records to evict."
            )
        ids = [each.id if isinstance(each, Record) else each for each in answer]
        for id in ids:
            if not isinstance(id, str) or (id != record.id and id not in store):
                raise UsageError(
                    f"The keeper {self._name} evicts {id!r:.80}, which is not in the store. "
                    "Return records of store.records, or the arriving one."
                )
        return [record if id == record.id else store[id] for id in dict.fromkeys(ids)]
