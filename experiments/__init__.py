"""The runner, its store, statistics, reports and studies."""

import importlib
from typing import Any

_HOMES = {
    "Explanation": ".explaining",
    "ModelStage": ".studies.model_stage",
    "compare": ".comparison",
    "explain": ".explaining",
    "tabulate_runs": ".report",
    "train_mode": ".mode_training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
