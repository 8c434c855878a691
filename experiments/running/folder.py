"""Guards on an output folder: one process at a time, and one set of settings."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jc_envs import UsageError


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make the folder and lock it. The system frees the lock when the process ends in any way."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Give a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UsageError(
            f"Another process is working in {folder}. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def differences(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> list[str]:
    """Each setting that differs, in words. Both are compared as JSON would store them."""
    old, new = (dict(_leaves(json.loads(json.dumps(side)))) for side in (stored, asked))
    return [
        f"{key} was {old.get(key, 'not set')} and is now {new.get(key, 'not set')}"
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]


def refuse_changes(stored: Mapping[str, Any], asked: Mapping[str, Any], folder: Path) -> None:
    """Refuse to go on with a run whose results the new settings would alter."""
    if changed := differences(stored, asked):
        raise UsageError(
            f"{folder} holds a run with other settings: {'; '.join(changed)}. "
            "Go back to those, or choose another --out."
        )


def _leaves(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            whole = isinstance(value, float) and value.is_integer()
            yield prefix + key, repr(int(value) if whole else value)
