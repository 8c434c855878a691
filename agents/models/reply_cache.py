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
    return _read(folder.joinpath(key[:2], f"{key}.json"))


def cached_reply(folder: Path, key: str, ask: Callable[[], Reply]) -> Reply:
    """The stored reply, or else a new one. Of all who want a key at once, one asks."""
    path = folder.joinpath(key[:2], f"{key}.json")
    if stored := _read(path):
        return stored
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    # The lock is also the draft, since making a file is the dearest part of a call.
    draft = path.with_suffix(".lock")
    with locked(draft, "a+b") as file:
        file.seek(0)
        if drafted := _decode(file.read(), draft):
            return drafted
        reply = (stored := _read(path)) or ask()
        if not stored:
            # It answers another prompt than ours, and must not outlive the server's repair.
            if PROMPT_CUT_BY_SERVER in reply.events:
                return reply
            file.truncate(0)
            file.write(reply.stored().encode())
    # Windows moves no file that a waiting worker has open. The draft then goes on serving.
    with suppress(OSError):
        if stored:
            draft.unlink()
        else:
            draft.replace(path)
    return reply


@contextmanager
def locked(path: Path, mode: str) -> Iterator[IO[bytes]]:
    """`FileLock` makes so many system calls that it slows 32 threads by a fifth."""
    with path.open(mode, buffering=0) as file:
        lock_descriptor(file.fileno())
        try:
            yield file
        finally:
            unlock_descriptor(file.fileno())


def _read(path: Path) -> Reply | None:
    try:
        return _decode(path.read_bytes(), path)
    except FileNotFoundError:
        return None


def _decode(stored: bytes, path: Path) -> Reply | None:
    try:
        return decode_reply(stored.decode(), path) if stored else None
    except UsageError:
        raise
    except ValueError:  # A power cut can leave a part of a file.
        return None
