"""A live LangGraph store."""

import json
from datetime import datetime
from typing import Any

from jc_envs import UsageError

from .changes import Change
from .live import Connection
from .record import belongs_to
from .shapes.fields import scope_of

PAGE_SIZE = 500
_DATES = ("created_at", "updated_at")


class LangGraphConnection(Connection):
    """A part is one item, and its key is its namespace and key as JSON."""

    kind, called = "langgraph", "a LangGraph store"

    def __init__(self, store: Any) -> None:
        self._store = store

    def export(self, user: str | None) -> list[Any]:
        items: dict[str, dict[str, Any]] = {}
        offset = 0
        # A server may give fewer items than were asked for, so only an empty page is the last.
        while page := self._store.search((), limit=PAGE_SIZE, offset=offset, refresh_ttl=False):
            wanted = (item for item in map(_as_data, page) if user is None or _is_of(user, item))
            items |= {_key(item): item for item in wanted}
            offset += len(page)
        return sorted(items.values(), key=_updated)

    def changes(self, before: list[Any], after: list[Any], beside: list[Any]) -> list[Change]:
        """The items `beside` are listed unchanged, so that an undo writes them again too.

        A database stamps a restored item with the present time. If the fact that superseded it
        kept its older stamp, the stale fact would pass for the newer one.
        """
        left, named = {_key(item): item for item in after}, set(map(_key, beside))
        changes = []
        for item in before:
            key, stored = _key(item), json.loads(json.dumps(item, default=str))
            if left.get(key) != stored or key in named:
                if stored != item:
                    raise UsageError(
                        f"The item {item['key']!r} holds values that are not JSON, so it could "
                        "not be restored. Change it yourself, and set its edit to review."
                    )
                changes.append(Change(key, item, left.get(key)))
        return changes

    def read(self, key: str) -> Any:
        item = self._get(key)
        return None if item is None else _as_data(item)

    def holds(self, key: str, value: Any) -> bool:
        now = self.read(key)
        return bool(now is value or (now and value and now["value"] == value["value"]))

    def write(self, key: str, value: Any) -> None:
        namespace, name = json.loads(key)
        if value is None:
            self._store.delete(tuple(namespace), name)
            return
        self._store.put(tuple(namespace), name, value["value"])
        # A store in memory hands out the item itself, so its dates can be put back.
        item = self._get(key)
        for field in _DATES:
            setattr(item, field, datetime.fromisoformat(value[field]))

    def _get(self, key: str) -> Any:
        namespace, name = json.loads(key)
        return self._store.get(tuple(namespace), name, refresh_ttl=False)


def _as_data(item: Any) -> dict[str, Any]:
    fields = item.dict()
    return {name: fields[name] for name in ("namespace", "key", "value", *_DATES)}


def _is_of(user: str, item: dict[str, Any]) -> bool:
    return belongs_to(scope_of(item), user)


def _key(item: dict[str, Any]) -> str:
    return json.dumps([item["namespace"], item["key"]])


def _updated(item: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(item["updated_at"])
