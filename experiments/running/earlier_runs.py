"""Reading the settings of a run that predates some of ours."""

from typing import Any

from jc_envs.agents.language.actor import ActorSettings
from jc_envs.agents.memories import MEMORIES, MemorySettings
from jc_envs.agents.models import ModelSettings
from jc_envs.registry import envs

from ..planning.config import PruningSettings
from ..planning.identity import named_keys


def completed(key: str, stored: Any) -> Any:
    """An entry of a run's `meta`, in which a setting that is newer has its default."""
    if key == "policies":
        for identity in stored.values():
            _fill(identity, "pruning", PruningSettings().model_dump())
            if identity.get("memory", "").partition(":")[0] in MEMORIES:
                _fill(identity, "settings", MemorySettings().model_dump())
    elif key == "settings":
        fixed = ModelSettings().model_dump(exclude=set(ModelSettings.FREE_TO_CHANGE))
        _fill(stored, "model_settings", fixed)
        _fill(stored, "actor_settings", ActorSettings().model_dump())
        if stored.get("env") in envs():
            stored["env_source"] = None  # Format 1 kept a hash of Gymnasium's source here.
    elif key == "request":
        stored.setdefault("named", sorted(named_keys(stored["config"])))
    return stored


def _fill(holder: dict[str, Any], section: str, defaults: dict[str, Any]) -> None:
    if section in holder:
        holder[section] = defaults | holder[section]
