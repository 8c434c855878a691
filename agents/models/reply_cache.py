"""Replies on disk, one small file each.

A file appears whole or not at all, so readers need no lock, a killed process damages nothing,
and the folder may be on network storage.

    KEY                     a model that its name and revision identify
    weights/WEIGHTS/KEY     one of which more is known: its provider, or what its server states
    runs/MODEL/RUN/KEY      replies that only their own run may use
"""

import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from filelock import lock_descriptor, unlock_descriptor

from jc_envs import UsageError
from jc_envs._util.seeding import stable_seed

from .backend import EMPTY_REPLY, Reply, ReplySource
from .settings import ModelSettings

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


class ReplyCache:
    """One model's replies. They are shared between runs only if its weights are known."""

    def __init__(self, source: ReplySource, settings: ModelSettings) -> None:
        self._source = source
        self._root = settings.cache_folder
        self._runs = self._root / "runs" / _folder_name(*source.identity.values())
        self._trusted = settings.trust_cache
        self._unnamed_run = uuid.uuid4().hex

    def reply(self, key: str, run: str | None, ask: Callable[[], Reply]) -> Reply:
        """The stored reply, or else a new one. Of all who want a key at once, one asks."""
        own = self._own_file(key, run)
        if self._source.remote and (stored := _read(own)):
            return stored
        if not self._source.weights_known:
            return _read_or_ask(own, ask)
        for folder in self._vouched_folders:
            if (stored := _read(_file(folder, key))) and self._may_share(stored):
                return stored

        def ask_once() -> Reply:
            if stored := _read(own):  # Another thread of this run got it meanwhile.
                return stored
            reply = ask()
            if not self._may_share(reply):
                self.keep_for_run(key, run, reply)
            return reply

        return _read_or_ask(_file(self._shared_folder, key), ask_once, self._may_share)

    def own_reply(self, key: str, run: str | None) -> Reply | None:
        return _read(self._own_file(key, run))

    def keep_for_run(self, key: str, run: str | None, reply: Reply) -> None:
        _read_or_ask(self._own_file(key, run), lambda: reply)

    def _own_file(self, key: str, run: str | None) -> Path:
        return _file(self._runs / (run or self._unnamed_run), key)

    def _may_share(self, reply: Reply) -> bool:
        """A server's empty reply may come from a bad spell."""
        return not (self._source.remote and EMPTY_REPLY in reply.events)

    @cached_property
    def _shared_folder(self) -> Path:
        weights = self._source.weights
        return self._root / "weights" / _folder_name(weights) if weights else self._root

    @cached_property
    def _vouched_folders(self) -> list[Path]:
        """Where replies lie that only the user's word ties to these weights, the latest first."""
        folders = []
        if self._trusted or self._source.identity.get("revision"):
            folders.append(self._root)
        if self._trusted:
            runs = sorted(self._runs.glob("*"), key=lambda run: -run.stat().st_mtime_ns)
            folders += [*runs, *sorted(self._root.glob("weights/*"))]
        return list(dict.fromkeys([self._shared_folder, *folders])) if folders else []


def _folder_name(*parts: str) -> str:
    return f"{stable_seed(*parts):016x}"


def _file(folder: Path, key: str) -> Path:
    return folder.joinpath(key[:2], f"{key}.json")


def _read_or_ask(
    path: Path, ask: Callable[[], Reply], belongs: Callable[[Reply], bool] = lambda reply: True
) -> Reply:
    """The reply at `path`, or else a new one, which is stored there if it `belongs` there."""
    if (stored := _read(path)) and belongs(stored):
        return stored
    if not path.parent.is_dir():
        # A reply may repeat a secret from its prompt.
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    # The lock is also the draft, since making a file is the dearest part of a call.
    draft = path.with_suffix(".lock")
    with locked(draft, "a+b") as file:
        file.seek(0)
        if (drafted := _decode(file.read(), draft)) and belongs(drafted):
            return drafted
        if (stored := _read(path)) and belongs(stored):
            reply = stored
        else:
            reply = ask()
            if not belongs(reply):
                return reply
            file.truncate(0)
            file.write(reply.stored().encode())
    # Windows moves no file that a waiting worker has open. The draft then goes on serving.
    with suppress(OSError):
        if reply is stored:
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
