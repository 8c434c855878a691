"""Replies on disk, one small file each.

A file appears whole or not at all, so readers need no lock, a killed process damages nothing,
and the folder may be on network storage.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import lock_descriptor, unlock_descriptor

from jc_envs import UsageError
from jc_envs._util.files import write_text

from .backend import PROMPT_CUT_BY_SERVER, Reply

FORMAT = Reply.model_fields["format"].default


def decode_reply(text: str, source: object) -> Reply:
    """Read a stored reply. A damaged one raises a plain ValueError."""
    stored = json.loads(text)
    if isinstance(stored, dict) and stored.get("format", FORMAT) != FORMAT:
        raise UsageError(
            f"A reply in {source} has format {stored['format']!r}, and this version reads format "
            f"{FORMAT}. Upgrade jc-envs, or give another folder with --cache-dir."
        )
    return Reply.model_validate(stored)


def stored_reply(folder: Path, key: str) -> Reply | None:
    return _read(folder / key[:2] / f"{key}.json")


def cached_reply(folder: Path, key: str, ask: Callable[[], Reply]) -> Reply:
    """The stored reply, or else a new one. Of all who want a key at once, one asks."""
    path = folder / key[:2] / f"{key}.json"
    if reply := _read(path):
        return reply
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_suffix(".lock")
    with locked(lock):
        if not (reply := _read(path)):
            reply = ask()
            # It answers another prompt than ours, and must not outlive the server's repair.
            if PROMPT_CUT_BY_SERVER in reply.events:
                return reply
            write_text(path, reply.stored())
    # Whoever still waits for the lock will find the reply.
    with suppress(OSError):
        lock.unlink()
    return reply


@contextmanager
def locked(path: Path, mode: str = "ab") -> Iterator[IO[bytes]]:
    """`FileLock` makes so many system calls that it slows 32 threads by a fifth."""
    with path.open(mode, buffering=0) as file:
        lock_descriptor(file.fileno())
        try:
            yield file
        finally:
            unlock_descriptor(file.fileno())


def _read(path: Path) -> Reply | None:
    try:
        return decode_reply(path.read_text(encoding="utf-8"), path)
    except UsageError:
        raise
    except (FileNotFoundError, ValueError):  # A power cut can leave a file empty.
        return None
