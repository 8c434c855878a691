"""Wrappers that add memory to an env, prune it, or turn those choices into an RL task."""

from .chat import Chat
from .episode import Played, play_episode
from .jointcore_pruning import JointCorePruning
from .keep_env import KeepEnv
from .keeping import Keeping
from .manage_env import ManageEnv
from .memory_observation import MemoryObservation
from .mode_selection import ModeSelection
from .record_selection import RecordSelection

__all__ = [
    "Chat",
    "JointCorePruning",
    "KeepEnv",
    "Keeping",
    "ManageEnv",
    "MemoryObservation",
    "ModeSelection",
    "Played",
    "RecordSelection",
    "play_episode",
]
