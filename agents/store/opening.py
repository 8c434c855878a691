"""From what a user names as their memory to a `Store`."""

from pathlib import Path
from typing import Any

from .file import FileStore
from .store import Store


def open_store(source: Any, text_field: str | None = None, user: str | None = None) -> Store:
    """Read a store. With `user`, only the records of that user are read."""
    store = (
        source if isinstance(source, Store) else FileStore(Path(source).expanduser(), text_field)
    )
    return store if user is None else store.of_user(user)
