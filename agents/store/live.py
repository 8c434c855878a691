"""A store that is a Python object: its items are read by the rules of a JSON file."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jc_envs import Record, UsageError

from .changes import Change, Parts
from .file import FileStore
from .plan import Address, Edit
from .record import StoredRecord
from .store import Store

MAX_ITEMS = 100_000
"""More than a file may hold, since a live store has the records of all its users."""


class Connection(Parts):
    """The way to one kind of Python object.

    Attributes:
        kind: Its name in a plan.
        called: Its name in a sentence.
        in_order: Whether `export` gives the items in the order in which they were written.
    """

    kind: str
    called: str
    in_order = False

    @abstractmethod
    def export(self, user: str | None) -> list[Any]:
        """All items, or at least all of this user's, as JSON values."""

    @abstractmethod
    def changes(self, before: list[Any], after: list[Any], beside: list[Any]) -> list[Change]:
        """What turns one export into the other. `beside` are the items that the edits name too."""


class LiveStore(Store):
    """The items of a live store at the time when it was read."""

    def __init__(
        self, connection: Connection, where: str, text_field: str | None, user: str | None
    ) -> None:
        self._connection, self._items = connection, connection.export(user)
        if user is not None and not self._items:
            raise UsageError(f"No record of {connection.called} belongs to the user {user!r}.")
        if len(self._items) > MAX_ITEMS:
            raise UsageError(
                f"Cannot read {connection.called} with more than {MAX_ITEMS:,} records, which is "
                "the limit. Read one user's records at a time, with --user."
            )
        text = json.dumps(self._items, default=str, ensure_ascii=False)
        self._export = FileStore(Path(), text_field, text, export_of=connection.called)
        address = Address(kind=connection.kind, where=where, text_field=text_field)
        read_as = self._export.read_as.replace("JSON", connection.called, 1)
        in_order = connection.in_order and self._export.in_order
        super().__init__(_without_file(self._export.records), address, read_as, (), in_order)

    def after(self, edits: Sequence[Edit]) -> tuple[StoredRecord, ...]:
        return _without_file([each for each in self._export.after(edits) if each.id in self.by_id])

    def changes(self, edits: Sequence[Edit]) -> list[Change]:
        others = {id for edit in edits for id in edit.others if id in self.by_id}
        beside = [self.by_id[id].original for id in sorted(others)]
        return self._connection.changes(self._items, json.loads(self._export.edited(edits)), beside)


def _without_file(records: Sequence[StoredRecord]) -> tuple[StoredRecord, ...]:
    return tuple(replace(record, file=None) for record in records)


class ListConnection(Connection):
    """A list of texts, dicts or `Record`s. It is one part, and is changed in place."""

    kind, called, in_order = "list", "a Python list", True

    def __init__(self, items: Sequence[Any]) -> None:
        self._items = items

    def export(self, user: str | None = None) -> list[Any]:
        return [
            {"id": item.id, "text": item.text} if isinstance(item, Record) else item
            for item in self._items
        ]

    def changes(self, before: list[Any], after: list[Any], beside: list[Any]) -> list[Change]:
        if not isinstance(self._items, list) or self.read("list") != self._items:
            raise UsageError(
                "Only a list of texts, or of dicts of JSON values, can be changed and then "
                "restored exactly. Convert the items, or carry out the plan's edits yourself."
            )
        return [Change("list", self.read("list"), after)]

    def read(self, key: str) -> Any:
        return json.loads(json.dumps(self.export(), default=str))

    def write(self, key: str, value: Any) -> None:
        assert isinstance(self._items, list)
        self._items[:] = value
