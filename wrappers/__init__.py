"""Wrappers that add memory to an env, prune it, or turn those choices into an RL task."""

from .jointcore_pruning import JointCorePruning
from .memory_observation import MemoryObservation
from .mode_selection import ModeSelection
from .pruning import Selection, prune
from .record_selection import RecordSelection

__all__ = [
    "JointCorePruning",
    "MemoryObservation",
    "ModeSelection",
    "RecordSelection",
    "Selection",
    "prune",
]
