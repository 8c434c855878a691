"""The fixed rules that a trained keeper has to beat."""

import math
import random

from ...records import Record
from ..keeper import Keeper
from ..store import BoundedStore
from ..wording import read_wording


class Fifo(Keeper):
    name = "fifo"
    summary = "keeps the newest records"

    def priority(self, record: Record, store: BoundedStore) -> float:
        return 0.0


class Random(Keeper):
    name = "random"
    summary = "keeps records by chance, old and new alike"

    def __init__(self, seed: int) -> None:
        self._chance = random.Random(seed)

    def priority(self, record: Record, store: BoundedStore) -> float:
        return self._chance.random()


class Longest(Keeper):
    name = "longest"
    summary = "keeps the longest records"

    def priority(self, record: Record, store: BoundedStore) -> float:
        return record.cost


class Novel(Keeper):
    name = "novel"
    summary = "keeps the records whose words are least like those of any stored record"

    def __init__(self) -> None:
        self._stored: dict[str, frozenset[str]] = {}

    def decide(self, record: Record, store: BoundedStore) -> list[Record]:
        words = read_wording(record.text).words
        overlaps = (len(words & other) / (len(words) or 1) for other in self._stored.values())
        given_up = store.put(record, 1 - max(overlaps, default=0))
        self._stored[record.id] = words
        for each in given_up:
            del self._stored[each.id]
        return given_up


class FirstPerson(Keeper):
    name = "first-person"
    summary = "keeps the user's turns that say I, me and my most for their size"

    def priority(self, record: Record, store: BoundedStore) -> float:
        wording = read_wording(record.text)
        if wording.speaker == "assistant":
            return -1.0
        return wording.kinds["first_person"] / max(record.cost, 1)


class Lru(Fifo):
    name = "lru"
    summary = "keeps the records that were used or added most recently"

    def on_use(self, record: Record, store: BoundedStore) -> None:
        store.set_priority(record.id, 0.0)


class Lfu(Keeper):
    name = "lfu"
    summary = "keeps the records that were used most often, and then the newest"

    def decide(self, record: Record, store: BoundedStore) -> list[Record]:
        # A new record always gets in, or a store of used records would never change again.
        given_up = store.put(record, math.inf)
        if record.id in store:
            store.set_priority(record.id, 0.0)
        return given_up

    def on_use(self, record: Record, store: BoundedStore) -> None:
        store.set_priority(record.id, store.priority(record.id) + 1)
