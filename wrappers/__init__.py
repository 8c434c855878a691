"""Wrappers that add memory to an env, prune it, or turn those choices into an RL task."""

from .chat import Chat
from .episode import Played, play_episode
from .jointcore_pruning import JointCorePruning
from .memory_observation import MemoryObservation
from .mode_selection import ModeSelection
from .record_selection import RecordSelection

__all__ = [
    "Chat",
    "JointCorePruning",
    "MemoryObservation",
    "ModeSelection",
    "Played",
    "RecordSelection",
    "play_episode",
]
