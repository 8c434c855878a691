"""A limit on calls that all copies of a model share, in whichever process."""

import atexit
import os
import uuid
from pathlib import Path

from filelock import FileLock

from jc_envs import UsageError
from jc_envs.errors import CallLimitError


class CallBudget:
    """Counts calls as the length of a file in `folder`, which goes when its maker exits."""

    def __init__(self, limit: int, folder: Path) -> None:
        self._limit = limit
        self._tally = folder / "budgets" / uuid.uuid4().hex
        self._lock = self._tally.with_suffix(".lock")
        self._tally.parent.mkdir(parents=True, exist_ok=True)
        self._tally.touch()
        for path in (self._tally, self._lock):
            atexit.register(path.unlink, missing_ok=True)

    def spend(self) -> None:
        """Take one call, or raise `CallLimitError`."""
        if not self._tally.exists():
            raise UsageError(
                f"This worker cannot see {self._tally}, where calls are counted for --max-calls. "
                "Give a --cache-dir that all machines share."
            )
        with FileLock(self._lock).acquire(poll_interval=0.002), self._tally.open("ab") as tally:
            if tally.seek(0, os.SEEK_END) >= self._limit:
                raise CallLimitError(
                    f"the {self._limit:,} model calls that --max-calls allows are spent."
                )
            tally.write(b".")
