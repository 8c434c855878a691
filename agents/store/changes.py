"""A store as `apply` sees it: parts, such as files or items, that can be read and replaced."""

import os
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jc_envs._util.files import replacing


class Change(NamedTuple):
    """One part before and after a plan, as JSON values. None is a part that is not there."""

    key: str
    before: Any
    after: Any


class Parts(ABC):
    """Reads and writes a store's parts. Each write is atomic, and may safely be repeated."""

    @abstractmethod
    def read(self, key: str) -> Any:
        """The part as it is now."""

    @abstractmethod
    def write(self, key: str, value: Any) -> None:
        """Replace the part. None deletes it."""

    def holds(self, key: str, value: Any) -> bool:
        """Whether the part is `value` now, apart from what the store changes by itself."""
        return bool(self.read(key) == value)


class Files(Parts):
    """A key is a file's absolute path, and a value is its text."""

    def read(self, key: str) -> str | None:
        path = Path(key)
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else None

    def write(self, key: str, value: str) -> None:
        path = Path(key).resolve()  # A link stays a link.
        with replacing(path) as scratch:
            scratch.touch(0o600)
            with scratch.open("wb") as file:
                file.write(value.encode())
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(path, scratch)
            # Only root may give a file away, and Windows has no such owners.
            with suppress(PermissionError, AttributeError):
                os.chown(scratch, path.stat().st_uid, path.stat().st_gid)
