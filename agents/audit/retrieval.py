"""What the audited agent is shown for a question, from the records that are in its scope."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jc_envs import Record, UsageError

from ..retrieval import Index, make_index
from ..store import StoredRecord, mask
from .functions import call
from .views import View, without

MAX_PAGES = 50
_SMALL_VIEW = 100
_USAGE = "search(question, records), and returns the records to show, in order"


@dataclass
class Retriever:
    """The user's `function`, or else the `top_k` most similar records, or else all of them.

    Attributes:
        store_ids: The ids of the whole store, any of which a live index may return.
        strayed: Whether `function` has returned a record that it was not given.
    """

    function: Callable[..., Any] | None
    top_k: int | None
    relevance: str
    store_ids: Collection[str]
    strayed: bool = False


class Retrieval:
    """A retriever at work on some records.

    Attributes:
        places: Each id's index in `records`.
    """

    def __init__(self, records: View, retriever: Retriever) -> None:
        self.records = records
        self.places = {record.id: place for place, record in enumerate(records)}
        self._retriever = retriever
        self._parents = {parent for record in records for parent in record.parents}
        self._indexes: dict[str, Index] = {}
        self._indexing = threading.Lock()
        self._found: dict[tuple[str, frozenset[int]], View] = {}
        self._rankings: dict[str, NDArray[np.int32]] = {}

    def shown(self, question: str, removed: Iterable[StoredRecord] = ()) -> View:
        """What the agent sees once `removed` have been deleted, so that others move up."""
        gone = frozenset(self.places[record.id] for record in removed)
        view = self._retrieved(question, gone)
        parents = [self.records[place] for place in gone if self.records[place].id in self._parents]
        return tuple(_less_parents(record, parents) for record in view) if parents else view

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
        if not self._retriever.function and self._retriever.top_k:
            return int(np.argmax(self._ranking(question) == self.places[record.id])) + 1
        ids = (each.id for page in self.pages(question) for each in page)
        return next((rank for rank, id in enumerate(ids, 1) if id == record.id), None)

    def by_words(self, query: str, view: View) -> View:
        """The view with the records first that are most like `query`. It only orders a search."""
        if len(view) <= _SMALL_VIEW:
            scores = _indexed(view, "lexical").similarities(query)
        else:
            scores = self._index("lexical").similarities(query)
            is_ranked = self._retriever.function or self._retriever.top_k
            if len(view) < len(self.records) or is_ranked:
                scores = scores[[self.places[record.id] for record in view]]
        return tuple(map(view.__getitem__, np.argsort(-scores, kind="stable").tolist()))

    def nearest(self, query: str, count: int, besides: View) -> View:
        """Those of the `count` records most like `query` that are not among `besides`."""
        best = np.argsort(-self._index("lexical").similarities(query), kind="stable")[:count]
        return without((self.records[place] for place in best), besides)

    def within_reach(self, question: str, records: View) -> View:
        """Those of `records` that the search may show although they were not retrieved.

        A user's retriever may keep to one namespace, and then the search must keep to it too.
        """
        if not self._retriever.function or not any(record.scope for record in records):
            return records
        owners = {record.owner for record in self.shown(question)}
        return tuple(record for record in records if not record.scope or record.owner in owners)

    def _retrieved(self, question: str, gone: frozenset[int]) -> View:
        function, top_k = self._retriever.function, self._retriever.top_k
        if function:
            if (question, gone) not in self._found:
                self._found[question, gone] = self._ask(function, question, gone)[:top_k]
            return self._found[question, gone]
        if top_k is None or not self.records:
            return tuple(self._less(gone)) if gone else self.records
        best = self._ranking(question)[: top_k + len(gone)].tolist()
        return tuple(self.records[place] for place in best if place not in gone)[:top_k]

    def _less(self, gone: frozenset[int]) -> list[StoredRecord]:
        left = list(self.records)
        for place in sorted(gone, reverse=True):
            del left[place]
        return left

    def _ranking(self, question: str) -> NDArray[np.int32]:
        if question not in self._rankings:
            scores = self._index(self._retriever.relevance).similarities(question)
            self._rankings[question] = np.argsort(-scores, kind="stable").astype(np.int32)
        return self._rankings[question]

    def _index(self, kind: str) -> Index:
        with self._indexing:
            if kind not in self._indexes:
                self._indexes[kind] = _indexed(self.records, kind)
            return self._indexes[kind]

    def _ask(self, function: Callable[..., Any], question: str, gone: frozenset[int]) -> View:
        found = call(function, _USAGE, question, self._less(gone))
        if isinstance(found, (str, dict)) or not isinstance(found, Iterable):
            raise UsageError(
                f"--retrieve returned {mask(repr(found)):.80}. It is called as {_USAGE}."
            )
        places = dict.fromkeys(map(self._place, found))
        if None in places or not gone.isdisjoint(places):
            self._retriever.strayed = True
        return tuple(self.records[p] for p in places if p is not None and p not in gone)

    def _place(self, found: Any) -> int | None:
        """None for a record that a live store still holds, but that is deleted or another's."""
        id = found.id if isinstance(found, Record) else found
        if isinstance(id, str) and id in self._retriever.store_ids and id not in self.places:
            return None
        place = self.places.get(id, -1) if isinstance(id, str) else -1
        if place < 0 or (isinstance(found, Record) and found.text != self.records[place].text):
            raise UsageError(
                f"--retrieve returned {mask(repr(found)):.120}, which is not among the records "
                "that it was given. Return some of those, or their ids."
            )
        return place


def _less_parents(record: StoredRecord, removed: Iterable[StoredRecord]) -> StoredRecord:
    """A sub-bullet as it reads once these bullets above it are gone."""
    for parent in removed:
        if parent.id in record.parents:
            text = record.text.replace(f"{parent.body}\n", "", 1)
            parents = tuple(id for id in record.parents if id != parent.id)
            record = replace(record, text=text, cost=len(text), parents=parents)
    return record


def _indexed(records: View, kind: str) -> Index:
    index = make_index(kind)
    for record in records:
        index.add(record.text)
    return index
