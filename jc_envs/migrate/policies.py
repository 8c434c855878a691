"""The description in a trained policy's file."""

from typing import Any

FORMAT = 3


def _name_the_activation(values: dict[str, Any]) -> dict[str, Any]:
    return {**values, "activation": "tanh"}


def _leave_met_tasks_unknown(values: dict[str, Any]) -> dict[str, Any]:
    return {**values, "met_tasks": None}


UPGRADES = {1: _name_the_activation, 2: _leave_met_tasks_unknown}
