"""A memory as the audited agent retrieves from it."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jc_envs import Record, UsageError

from ..retrieval import Index, make_index
from .asking import View, without
from .memory_file import Entry, StoredRecord
from .memory_judges import call

MAX_PAGES = 50
_SMALL_VIEW = 100
_USAGE = "search(question, records), and returns the records to show, in order"


class Store:
    """Shows what `retrieve` returns, else the `top_k` most similar records, else all of them.

    Attributes:
        places: Each id's index in `records`.
        ignores_removals: Whether `retrieve` returned a record that it was not given.
    """

    def __init__(
        self,
        entries: Sequence[Entry],
        retrieve: Callable[..., Any] | None,
        top_k: int | None,
        relevance: str,
        deleted: Collection[str] = (),
    ) -> None:
        self.records: View = tuple(StoredRecord(e, e.cost, e.score or 0.0) for e in entries)
        self.ignores_removals = False
        self._retrieve, self._top_k, self._relevance = retrieve, top_k, relevance
        self.places = {record.id: place for place, record in enumerate(self.records)}
        self._deleted = deleted
        self._indexes: dict[str, Index] = {}
        self._indexing = threading.Lock()
        self._found: dict[tuple[str, frozenset[int]], View] = {}
        self._rankings: dict[str, NDArray[np.int32]] = {}

    def shown(self, question: str, removed: Iterable[StoredRecord] = ()) -> View:
        """What the agent sees once `removed` have been deleted, so that others move up."""
        gone = frozenset(self.places[record.id] for record in removed)
        if self._retrieve:
            if (question, gone) not in self._found:
                self._found[question, gone] = self._retrieved(question, gone)[: self._top_k]
            return self._found[question, gone]
        if self._top_k is None:
            return tuple(self._less(gone)) if gone else self.records
        best = self._ranking(question)[: self._top_k + len(gone)].tolist()
        return tuple(self.records[place] for place in best if place not in gone)[: self._top_k]

    def holding(self, entries: Sequence[Entry]) -> "Store":
        """The same retrieval, over other records."""
        return Store(entries, self._retrieve, self._top_k, self._relevance, self.places)

    def pages(self, question: str) -> Iterator[View]:
        """What is shown, then what would be shown without that, and so on."""
        seen: list[StoredRecord] = []
        for _ in range(MAX_PAGES):
            if not (page := self.shown(question, seen)):
                return
            yield page
            seen += page

    def rank(self, question: str, record: StoredRecord) -> int | None:
        """The record's place in retrieval, from 1, or None if `MAX_PAGES` pages lack it."""
        if not self._retrieve and self._top_k:
            return int(np.argmax(self._ranking(question) == self.places[record.id])) + 1
        ids = (each.id for page in self.pages(question) for each in page)
        return next((rank for rank, id in enumerate(ids, 1) if id == record.id), None)

    def by_words(self, query: str, view: View) -> View:
        """The view with the records first that are most like `query`. It only orders a search."""
        if len(view) <= _SMALL_VIEW:
            scores = _indexed(view, "lexical").similarities(query)
        else:
            scores = self._index("lexical").similarities(query)
            if len(view) < len(self.records) or self._retrieve or self._top_k:
                scores = scores[[self.places[record.id] for record in view]]
        return tuple(map(view.__getitem__, np.argsort(-scores, kind="stable").tolist()))

    def nearest(self, query: str, count: int, besides: View) -> View:
        """Those of the `count` records most like `query` that are not among `besides`."""
        best = np.argsort(-self._index("lexical").similarities(query), kind="stable")[:count]
        return without((self.records[place] for place in best), besides)

    def _less(self, gone: frozenset[int]) -> list[StoredRecord]:
        left = list(self.records)
        for place in sorted(gone, reverse=True):
            del left[place]
        return left

    def _ranking(self, question: str) -> NDArray[np.int32]:
        if question not in self._rankings:
            scores = self._index(self._relevance).similarities(question)
            self._rankings[question] = np.argsort(-scores, kind="stable").astype(np.int32)
        return self._rankings[question]

    def _index(self, kind: str) -> Index:
        with self._indexing:
            if kind not in self._indexes:
                self._indexes[kind] = _indexed(self.records, kind)
            return self._indexes[kind]

    def _retrieved(self, question: str, gone: frozenset[int]) -> View:
        assert self._retrieve is not None
        found = call(self._retrieve, _USAGE, question, self._less(gone))
        if isinstance(found, (str, dict)) or not isinstance(found, Iterable):
            raise UsageError(f"--retrieve returned {found!r:.80}. It is called as {_USAGE}.")
        places = dict.fromkeys(map(self._place, call(list, _USAGE, found)))
        self.ignores_removals |= not gone.isdisjoint(places)
        return tuple(self.records[p] for p in places if p is not None and p not in gone)

    def _place(self, found: Any) -> int | None:
        """None for a record that the cleaning deleted, and that a live store still holds."""
        id = found.id if isinstance(found, Record) else found
        if isinstance(id, str) and id in self._deleted and id not in self.places:
            return None
        place = self.places.get(id, -1) if isinstance(id, str) else -1
        if place < 0 or (isinstance(found, Record) and found.text != self.records[place].text):
            raise UsageError(
                f"--retrieve returned {found!r:.120}, which is not among the records that it was "
                "given. Return some of those, or their ids."
            )
        return place


def _indexed(records: View, kind: str) -> Index:
    index = make_index(kind)
    for record in records:
        index.add(record.text)
    return index
