"""Wrappers that add memory to an env, prune it, or turn those choices into an RL task."""

import importlib
from typing import Any

_HOMES = {
    "JointCorePruning": ".jointcore_pruning",
    "MemoryObservation": ".memory_observation",
    "ModeSelection": ".mode_selection",
    "RecordSelection": ".record_selection",
    "Selection": ".pruning",
    "prune": ".pruning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
