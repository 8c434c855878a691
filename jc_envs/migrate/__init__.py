"""Reading what earlier releases stored. No other part of the package knows an older format.

Each kind of stored data has one module in this package. The module has `FORMAT`, the format that
is written today, and `UPGRADES`, which maps each older format to a function that turns its values
into those of the next format. The modules work on plain JSON values.
"""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import UsageError


def migrate(kind: str, stored: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Return stored values in today's format, or refuse those of a later release.

    Args:
        kind: The name of a module in this package, such as ``"runs"``.
        stored: The values, with their version under ``"format"``.
        path: The file that they came from, for messages.
    """
    reader = importlib.import_module(f".{kind}", __name__)
    values = dict(stored)
    check_format(path, values["format"], reader.FORMAT)
    for older in range(values["format"], reader.FORMAT):
        values = {**reader.UPGRADES[older](values), "format": older + 1}
    return values


def check_format(path: Path, found: int, newest: int) -> None:
    """Refuse a file that a later release wrote."""
    if found > newest:
        raise UsageError(
            f"{path} has format {found}, which is newer than this jc-envs reads ({newest}). "
            "Upgrade jc-envs."
        )
