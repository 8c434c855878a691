"""Memories across tasks, and the baselines that they are compared with."""

from .base import StoredMemory
from .catalog import MEMORIES, is_memory, load_memory, make_memory
from .settings import MODES, MemorySettings

__all__ = [
    "MEMORIES",
    "MODES",
    "MemorySettings",
    "StoredMemory",
    "is_memory",
    "load_memory",
    "make_memory",
]
