"""LangGraph's ``InMemoryStore`` with semantic search. It calls no language model."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from jc_envs import Episode, Origin, Record
from jc_envs.errors import require

from .base import shown_ids
from .library import LibraryMemory
from .published import PublishedSettings

_NAMESPACE = ("memories",)


class LangGraphSettings(PublishedSettings):
    """The settings of ``langgraph``.

    Attributes:
        shown: The `limit` of a search.
    """

    shown: int = Field(default=10, ge=1)


class LangGraph(LibraryMemory):
    name = "langgraph"
    summary = "LangGraph's store: episodes or ingested records, found by their embeddings."
    needs_model = False
    settings_class = LangGraphSettings
    settings: LangGraphSettings

    def ingest(self, records: Sequence[Record]) -> None:
        """Store each record under its own id and text."""
        self._put([(Origin(r.id, "record", r.text), r.text) for r in records])

    def _update(self, episodes: Sequence[Episode]) -> None:
        self._put(
            [
                (Origin(e.id, "trajectory", self._text_of(e), (), shown_ids(e), e.round), e.task)
                for e in episodes
            ]
        )

    def _check(self) -> None:
        super()._check()
        require("langgraph.store.memory", "langgraph")

    def _put(self, items: Sequence[tuple[Origin, str]]) -> None:
        self._vectors_of([key for _, key in items])
        for origin, key in items:
            self._keep(origin, key)
            if self._store is not None:
                self._store.put(_NAMESPACE, origin.id, {"key": key})

    def _count(self) -> int:
        return self.settings.shown

    def _open(self, keys: dict[str, str], dimensions: int) -> Any:
        index = {"dims": dimensions, "embed": self._vectors_of, "fields": ["key"]}
        store = require("langgraph.store.memory", "langgraph").InMemoryStore(index=index)
        for id, key in keys.items():
            store.put(_NAMESPACE, id, {"key": key})
        return store

    def _search(self, store: Any, query: str, extra: int) -> list[Record]:
        found = store.search(_NAMESPACE, query=query, limit=self.settings.shown + extra)
        origins = self._lineage.origins
        return [Record(i.key, origins[i.key].text, relevance=i.score or 0.0) for i in found]
