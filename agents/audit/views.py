"""A view: the records that an agent is shown, in order."""

import hashlib
import threading
from collections.abc import Iterable

from ..store import StoredRecord

View = tuple[StoredRecord, ...]
_latest = threading.local()


def fingerprint(view: View) -> str:
    """Changes with anything that an agent can see of the view."""
    # One step asks for the same view's several times, and a view may be the whole store.
    if getattr(_latest, "view", None) is not view:
        joined = b"".join([record.fingerprint for record in view])
        _latest.view = view
        _latest.fingerprint = hashlib.blake2b(joined, digest_size=16).hexdigest()
    return str(_latest.fingerprint)


def without(view: Iterable[StoredRecord], gone: Iterable[StoredRecord]) -> View:
    ids = {record.id for record in gone}
    return tuple([record for record in view if record.id not in ids])


def ids_of(records: Iterable[StoredRecord]) -> list[str]:
    return [record.id for record in records]
