"""What the memories on other libraries' stores share: counted embeddings, and a rebuilt store."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from jc_envs import Model, Origin, Recall, Record, Task

from ..retrieval import make_embedder
from .published import PublishedMemory
from .settings import MemorySettings


class LibraryMemory(PublishedMemory):
    """The store is in RAM and belongs to this instance, so no seed or resume shares it.

    What was put there is also in our provenance, from which a loaded memory fills a new store.
    """

    def __init__(self, model: Model | None, settings: MemorySettings, seed: int) -> None:
        super().__init__(model, settings, seed)
        self._embed = make_embedder(settings.retrieval, model)
        self._vectors: dict[str, list[float]] = {}
        self._store: Any = None
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_store": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def recall(self, task: Task) -> Recall:
        if not (self._keys() and task.text.strip()):
            return Recall(())
        # Each recall pays for its own query, whichever thread asked first.
        query = self._embed([task.text])[0].tolist()
        with self._lock:
            store = self._opened()
            self._vectors, kept = {task.text: query, task.text.strip(): query}, self._vectors
            try:
                found = self._search(store, task.text, len(self._hidden))
            finally:
                self._vectors = kept
        shown = [record for record in found if record.id not in self._hidden]
        return Recall(tuple(shown[: self._count()]))

    def close(self) -> None:
        self._store = None

    def _enter_new_run(self, *, learns: bool) -> None:
        super()._enter_new_run(learns=learns)
        # Otherwise whichever task recalled first would pay for these.
        self._vectors_of(list(self._keys().values()))

    def _opened(self) -> Any:
        if self._store is None:
            keys = self._keys()
            self._store = self._open(keys, len(self._vectors_of([*keys.values()] or [""])[0]))
        return self._store

    def _vectors_of(self, texts: Sequence[str]) -> list[list[float]]:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._embed(new).tolist(), strict=True))
        return [self._vectors[text] for text in texts]

    def _keys(self) -> dict[str, str]:
        """The text under which each stored id is found."""
        return {id: tasks[0] for id, tasks in self._abstractions.tasks.items()}

    def _keep(self, origin: Origin, key: str) -> None:
        self._lineage.add(origin)
        self._abstractions.tasks[origin.id] = (key,)

    @abstractmethod
    def _count(self) -> int:
        """The most records shown."""

    @abstractmethod
    def _open(self, keys: dict[str, str], dimensions: int) -> Any:
        """A new store that holds these ids."""

    @abstractmethod
    def _search(self, store: Any, query: str, extra: int) -> list[Record]:
        """The best records, and `extra` more."""
