"""Actors, memories, learned policies and model clients."""

import importlib
from typing import Any

_HOMES = {
    "CaseBasedActor": ".model_free",
    "LanguageModelActor": ".language_actor",
    "load_memory": ".memories",
    "load_model": ".models",
    "make_memory": ".memories",
    "prune_memory": ".memory_pruning",
    "train_selector": ".selector",
    "trajectory_text": ".transcript",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
