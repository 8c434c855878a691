"""Released names, kept importable from here."""

from .audit.memory_pruning import Check, MemoryReport, prune_memory

__all__ = ["Check", "MemoryReport", "prune_memory"]
