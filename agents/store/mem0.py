"""A live Mem0 store: the open-source ``Memory``, or the hosted service's ``MemoryClient``."""

from itertools import count
from typing import Any, NoReturn

from jc_envs import UsageError

from .changes import Change
from .live import MAX_ITEMS, Connection

PAGE_SIZE = 100
_FROM_THE_TEXT = ("hash", "text_lemmatized")
_SET_BY_AN_UPDATE = (*_FROM_THE_TEXT, "updated_at")
_OWN_FIELDS = ("user_id", "agent_id", "run_id", "role", "created_at", "updated_at")


class Mem0Connection(Connection):
    """A part is one memory's payload in the vector store, and its key is the memory's id.

    Mem0's own ``get_all`` reads one user, and its ``add`` gives a new id and new dates. So
    reading and restoring go to its vector store.
    """

    kind, called = "mem0", "a Mem0 store"

    def __init__(self, memory: Any) -> None:
        self._memory, self._vectors = memory, memory.vector_store

    def export(self, user: str | None) -> list[Any]:
        # Its vector stores have a limit but no offset, so the limit grows until it is not reached.
        filters, limit = None if user is None else {"user_id": user}, PAGE_SIZE
        while len(rows := _rows(self._vectors.list(filters=filters, top_k=limit))) >= limit:
            if limit > MAX_ITEMS:
                break
            limit *= 4
        return [_as_item(str(row.id), row.payload) for row in rows]

    def changes(self, before: list[Any], after: list[Any], beside: list[Any]) -> list[Change]:
        left = {item["id"]: item for item in after}
        changes = []
        for item in before:
            edited = left.get(item["id"])
            if edited != item:
                payload = self.read(item["id"])
                new = edited and payload | edited["metadata"] | {"data": edited["memory"]}
                changes.append(Change(item["id"], payload, new))
        return changes

    def read(self, key: str) -> Any:
        found = self._vectors.get(vector_id=key)
        return dict(found.payload) if found else None

    def holds(self, key: str, value: Any) -> bool:
        return _less(self.read(key), _SET_BY_AN_UPDATE) == _less(value, _SET_BY_AN_UPDATE)

    def write(self, key: str, value: Any) -> None:
        """``delete`` and ``update`` also keep Mem0's history and its index of entities."""
        if value is None:
            if self.read(key):
                self._memory.delete(key)
            return
        vector = self._memory.embedding_model.embed(value["data"], "add")
        if not self.read(key):
            self._vectors.insert(vectors=[vector], ids=[key], payloads=[value])
            self._memory.db.add_history(key, None, value["data"], "ADD")
        elif not self.holds(key, value):
            metadata = _as_item(key, value)["metadata"]
            self._memory.update(key, value["data"], metadata=metadata)
        derived = {name: new for name, new in self.read(key).items() if name in _FROM_THE_TEXT}
        # An update sets the date to now, and a rewritten fact would then pass for the latest.
        self._vectors.update(vector_id=key, vector=vector, payload=value | derived)


class HostedMem0Connection(Connection):
    """The hosted service is only read, since it cannot bring a deleted memory back."""

    kind, called = "mem0", "a hosted Mem0 store"

    def __init__(self, client: Any) -> None:
        self._client = client

    def export(self, user: str | None) -> list[Any]:
        if user is None:
            raise UsageError("A hosted Mem0 store is read for one user at a time. Add --user.")
        items = []
        for number in count(1):
            page = self._client.get_all(filters={"user_id": user}, page=number, page_size=PAGE_SIZE)
            items += page["results"]
            if not page["next"]:
                break
        return items

    def changes(self, before: list[Any], after: list[Any], beside: list[Any]) -> list[Change]:
        self._refuse()

    def read(self, key: str) -> Any:
        self._refuse()

    def write(self, key: str, value: Any) -> None:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise UsageError(
            "The hosted Mem0 service cannot restore a deleted memory, so a plan for it could not "
            "be undone. Carry out its edits with the client's delete and update."
        )


def _rows(listed: Any) -> list[Any]:
    """Some vector stores give the rows, and others the rows and then a cursor."""
    is_nested = listed and isinstance(listed[0], (list, tuple))
    return list(listed[0] if is_nested else listed or ())


def _as_item(id: str, payload: dict[str, Any]) -> dict[str, Any]:
    """A memory as ``get_all`` gives it."""
    own = {name: payload[name] for name in _OWN_FIELDS if name in payload}
    metadata = _less(payload, ("data", "id", *_FROM_THE_TEXT, *_OWN_FIELDS))
    return {"id": id, "memory": payload["data"], "metadata": metadata, **own}


def _less(payload: dict[str, Any] | None, names: tuple[str, ...]) -> dict[str, Any] | None:
    return payload and {name: value for name, value in payload.items() if name not in names}
