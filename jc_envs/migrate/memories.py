"""Saved memories. Their one format has gained keys, which an earlier release's file lacks."""

from collections.abc import Callable, Mapping
from typing import Any

FORMAT = 1
UPGRADES: Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}


def with_later_keys(stored: dict[str, Any]) -> dict[str, Any]:
    # 0.1 showed trajectories whole, and neither it nor 0.2 listed the tasks that it had met.
    settings = {"trajectory_length": 0, **stored["settings"]}
    return {"met_tasks": [], **stored, "settings": settings}
