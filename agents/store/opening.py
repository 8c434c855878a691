"""From what a user names as their memory to a `Store`."""

import inspect
import os
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs.registry import PLUG_IN, load_plug_in

from .file import FileStore
from .folder import FolderStore
from .langgraph import LangGraphConnection
from .live import Connection, ListConnection, LiveStore
from .mem0 import HostedMem0Connection, Mem0Connection
from .store import Store


def open_store(source: Any, text_field: str | None = None, user: str | None = None) -> Store:
    """Read a store. With `user`, only the records of that user are read.

    Args:
        source: A file, a folder, a list, a Mem0 or LangGraph store, or ``py:module.attr`` that
            names such an object or a function that returns one.
    """
    if isinstance(source, Store):
        store = source
    elif is_on_disk(source):
        path = Path(source).expanduser()
        store = FolderStore(path) if path.is_dir() else FileStore(path, text_field)
    else:
        store = LiveStore(
            connect(source), source if isinstance(source, str) else "", text_field, user
        )
    if user is not None:
        store = store.of_user(user)
        store.address = store.address.model_copy(update={"user": user})
    return store


def is_on_disk(source: Any) -> bool:
    return isinstance(source, (str, os.PathLike)) and not str(source).startswith(PLUG_IN)


def connect(source: Any) -> Connection:
    """Tell the kind of a live store by its methods, so that no library needs to be imported."""
    found = load_plug_in(source)
    if inspect.isfunction(found):
        found = found()
    if isinstance(found, Connection):
        return found
    if isinstance(found, (list, tuple)):
        return ListConnection(found)
    if hasattr(found, "list_namespaces"):
        return LangGraphConnection(found)
    if hasattr(found, "get_all") and not inspect.iscoroutinefunction(found.get_all):
        is_hosted = not hasattr(found, "vector_store")
        return HostedMem0Connection(found) if is_hosted else Mem0Connection(found)
    raise UsageError(
        f"A {type(found).__name__} is no store that can be read. Give a file, a folder, a list, "
        "a LangGraph store, or Mem0's Memory or MemoryClient (not their async forms)."
    )
