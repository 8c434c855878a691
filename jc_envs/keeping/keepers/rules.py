"""The fixed rules that a trained keeper has to beat."""

import math
import random
from collections import Counter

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
    summary = "keeps the records that bring the most words that no stored record has"

    def __init__(self) -> None:
        self._records_with: Counter[str] = Counter()

    def decide(self, record: Record, store: BoundedStore) -> list[Record]:
        words = read_wording(record.text).words
        given_up = store.put(record, sum(not self._records_with[word] for word in words))
        self._records_with.update(words)
        for each in given_up:
            self._records_with.subtract(read_wording(each.text).words)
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
