"""Whose a record is. Records of different owners are never compared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from jc_envs import UsageError

from ..store import StoredRecord
from ..store.shapes.fields import scope_of

_OWNERS = """account actor agent app author character client company contact customer employee
    member org organisation organization owner patient person player profile project repo speaker
    student team tenant user workspace"""
_OWNER_FIELDS = (
    "uid",
    *(owner + ending for owner in _OWNERS.split() for ending in ("", "_id", "_name", "_email")),
)
_SESSION_FIELDS = ("session", "session_id", "thread_id", "conversation_id", "chat_id")


def by_owner(records: Sequence[StoredRecord], field: str | None) -> list[list[StoredRecord]]:
    """The records of each owner. `field` is a further field that names one."""
    if field and not any(field in each.scope or _values(each, [field]) for each in records):
        raise UsageError(f"--scope names {field!r}, and no record has that field.")
    names = (*_OWNER_FIELDS, field) if field else _OWNER_FIELDS
    groups = defaultdict[object, list[StoredRecord]](list)
    for record in records:
        groups[record.owner, _values(record, names)].append(record)
    return list(groups.values())


def are_of_separate_sessions(first: StoredRecord, second: StoredRecord) -> bool:
    """Whether an agent may be shown only one of the two.

    Mem0 searches within a run. Other sessions share their memory if they name one owner.
    """
    names_owner = first.scope or _values(first, _OWNER_FIELDS)
    fields = ("run_id",) if names_owner else ("run_id", *_SESSION_FIELDS)
    return _values(first, fields) != _values(second, fields)


def _values(record: StoredRecord, names: Iterable[str]) -> tuple[object, ...]:
    if not isinstance(record.original, dict):
        return ()
    return tuple(scope_of(record.original, names).items())
