"""Locking a job's folder, and holding the job to the settings that it began with."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import UsageError


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make the folder and lock it. The system frees the lock when the process ends in any way."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Give a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(
            f"Another process is working in {folder}. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


def differences(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> list[str]:
    """Each setting that differs, in words. Both are compared as JSON would store them."""
    old, new = (dict(_leaves(json.loads(json.dumps(side)))) for side in (stored, asked))
    return [
        f"{key} was {old.get(key, 'not set')} and is now {new.get(key, 'not set')}"
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]


def refuse_changes(
    stored: Mapping[str, Any],
    asked: Mapping[str, Any],
    place: Path,
    what: str = "a run",
    named: Collection[str] | None = None,
) -> None:
    """Refuse to go on with work whose results the new settings would alter.

    With `named`, the settings that the user gave, any other that the work predates is let pass.
    """
    if named is not None:
        asked = _without_new(asked, stored, named)
    if changed := differences(stored, asked):
        raise UsageError(
            f"{place} holds {what} with other settings: {'; '.join(changed)}. "
            "Go back to those, or choose another --out."
        )


def _without_new(asked: Any, stored: Any, named: Collection[str]) -> Any:
    if not (isinstance(asked, Mapping) and isinstance(stored, Mapping)):
        return asked
    kept = (key for key in asked if key in stored or key in named)
    return {key: _without_new(asked[key], stored.get(key), named) for key in kept}


def _leaves(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            whole = isinstance(value, float) and value.is_integer()
            yield prefix + key, repr(int(value) if whole else value)
