"""A store as `apply` sees it: parts, such as files or items, that can be read and replaced."""

import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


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

    def clean_up(self, key: str) -> None:  # noqa: B027
        """Delete whatever a write of this part left behind when it was killed."""


class Files(Parts):
    """A key is a file's absolute path, and a value is its text."""

    def read(self, key: str) -> str | None:
        path = Path(key)
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else None

    def write(self, key: str, value: str) -> None:
        path = Path(key).resolve()  # A link stays a link.
        scratch = _scratch_for(path)
        try:
            scratch.touch(0o600)
            with scratch.open("wb") as file:
                file.write(value.encode())
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(path, scratch)
            # Only root may give a file away, and Windows has no such owners.
            with suppress(PermissionError, AttributeError):
                os.chown(scratch, path.stat().st_uid, path.stat().st_gid)
            scratch.replace(path)
        finally:
            self.clean_up(key)

    def clean_up(self, key: str) -> None:
        _scratch_for(Path(key).resolve()).unlink(missing_ok=True)


def _scratch_for(path: Path) -> Path:
    """Always the same name, so that the next run finds one that a kill has left."""
    return path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.partial")
